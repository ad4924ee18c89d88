package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// busyLog writes three errors to stdout, and then successes without a pause that would count as quiet.
// The time of its records goes on by $1 seconds with each.
const busyLog = `busy() {
	line() { printf 'h - - [%(%d/%b/%Y:%T)T +0000] "GET / HTTP/1.1" %d 1\n' "$1" "$2"; }
	t=1700000000
	line $t 500; line $t 501; line $t 502
	while sleep 0.05; do line $((t += $1)) 200; done
}
`

const onlyErrors = `ss-split --if 'status >= 500'`

func TestWindowClosesBehindAFilterThatDropsAll(t *testing.T) {
	const (
		follow = `: >log; busy 10 >>log & ss-source -f --format clf log | `
		// With the default lateness, only the times of the dropped records can close the window in time.
		byStamps = ` | ss-window --time time --size 2s`
		byClock  = byStamps + ` --lateness 0s`
	)
	for name, pipeline := range map[string]string{
		"ss-split":     follow + onlyErrors + byStamps,
		"a pipe":       `busy 10 | ss-source --format clf | ` + onlyErrors + byStamps,
		"one grep":     follow + `ss-shell --format same -- grep '" 50'` + byStamps,
		"several":      follow + `ss-shell -j 2 --format same -- grep '" 50'` + byStamps,
		"a new format": `busy 0 | ss-source | ss-shell --format clf -- grep '" 50'` + byClock,
		"handfuls":     `busy 0 | ss-source | ss-shell -j 2 --format clf -- grep '" 50'` + byClock,
		// The errors have the key null, which goes to the second of two outputs. The key 200 goes to the first.
		"a key": `busy 10 | ss-source --type 'time:time:%d/%b/%Y:%T' --pattern '\[(?P<time>\S+).*" (?:(?P<ok>200)|50.)' |
			ss-route --key ok -o /dev/null -o -` + byStamps,
		"a queue": `ss-hub -d >/dev/null; ` + follow + onlyErrors + ` -o ss:errors & ss-route -i ss:errors` + byStamps,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			job := New(t).Start(busyLog + pipeline + ` | ss-shell -- wc -l | ss-sink -r`)
			job.AwaitStdout("3\n")
		})
	}
}

func TestABacklogBehindAFilterMakesNothingLate(t *testing.T) {
	t.Parallel()
	box := New(t)
	// Both errors are of one second, and reading what lies between them takes three. No stamp tells the field at.
	box.Write("log", "1700000000 500\n"+strings.Repeat("1700000000 200\n", 300)+"1700000000 500\n")
	job := box.Start(fmt.Sprintf(`ss-source -f --rate 100 --columns at,status log | %s |
		ss-window --time at --size 1s --lateness 0s | ss-shell -- wc -l | ss-sink -r`, onlyErrors))
	job.AwaitStdout("2\n")
}
