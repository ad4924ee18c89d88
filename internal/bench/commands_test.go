package bench

import (
	"fmt"
	"strings"
	"testing"

	"shellstreaming/internal/e2e"
)

// logSandbox has the web log in $LOG and, if lines is not 0, that many of its lines in the file "part".
func logSandbox(b *testing.B, lines int, programs ...string) *e2e.Sandbox {
	e2e.Needs(b, programs...)
	box := e2e.New(b)
	box.Setenv("LOG", accessLog(b))
	box.Setenv("PARALLEL_HOME", box.Dir)
	box.Expect(0, fmt.Sprintf(`head -n %d "$LOG" >part`, lines))
	return box
}

// BenchmarkRoutes measures what a pipe between two tools costs, with stages that do nothing else. On ten times the log,
// their start no longer counts.
func BenchmarkRoutes(b *testing.B) {
	const routes = ` | ss-route | ss-route | ss-route | ss-route | ss-sink -r`
	box, source := logSandbox(b, 0), `ss-source --format clf "$LOG"`
	contest{
		work: "four plain ss-route",
		ours: source + routes,
		peers: []peer{
			{"none", source + ` | ss-sink -r`, timeWithin(1.3)},
			{"no shared memory", `export SS_SHARED_MEMORY=off; ` + source + routes, timeRatio},
		},
	}.run(b, box)
	source += strings.Repeat(` "$LOG"`, 9)
	contest{
		work:  "four plain ss-route, 10x the input",
		ours:  source + routes,
		peers: []peer{{"none", source + ` | ss-sink -r`, timeRatio}},
	}.race(b, box)
}

func BenchmarkCat(b *testing.B) {
	contest{
		work: "cat, -j2",
		ours: `ss-source "$LOG" | ss-shell -j2 -- cat | ss-sink -r`,
		peers: []peer{
			{"parallel --pipepart --block -1", `parallel --pipepart --block -1 -k -j2 -a "$LOG" cat`, timeRatio},
			{"parallel --pipe", `parallel --pipe -k -j2 cat <"$LOG"`, faster(6)},
			{"cat | cat | cat", `cat "$LOG" | cat | cat`, timeWithin(1.4)},
		},
	}.run(b, logSandbox(b, 0, "parallel"))
}

func BenchmarkGrep(b *testing.B) {
	contest{
		work: "grep -F, -j2",
		ours: `ss-source "$LOG" | ss-shell -j2 -- grep -F POST | ss-sink -r`,
		peers: []peer{
			// This is what parallel's users take for a file. A stream leaves them only --pipe.
			{"parallel --pipepart --block -1", `parallel --pipepart --block -1 -k -j2 -a "$LOG" grep -F POST`, timeWithin(0.8)},
			{"parallel --pipe", `parallel --pipe -k -j2 grep -F POST <"$LOG"`, faster(8)},
			{"grep alone", `grep -F POST "$LOG" | cat`, timeRatio}, // grep stops at the first match if it writes to /dev/null
		},
	}.run(b, logSandbox(b, 0, "parallel"))
}

func BenchmarkSed(b *testing.B) {
	box := logSandbox(b, 200_000)
	box.Expect(0, `split -l 100000 part`)
	box.Write("fields.sed", `s/^([^ ]+) [^ ]+ [^ ]+ \[([^]]+)\] "([A-Z]+) ([^ ]+) [^"]*" ([0-9]+) .*/\5 \1 \4/`+"\n")
	contest{
		work: "CPU-bound sed -E, -j2",
		ours: `ss-source part | ss-shell -j2 -- sed -Ef fields.sed | ss-sink -r`,
		peers: []peer{
			{"sed alone", `sed -Ef fields.sed part`, faster(1.75)},
			// The most that this machine's two cores can give.
			{"two seds, a half each", `sed -Ef fields.sed xab >second & sed -Ef fields.sed xaa; wait; cat second`, noTarget("x as fast")},
		},
	}.run(b, box)
}

func BenchmarkSmallWindows(b *testing.B) {
	contest{
		work:  "2,000 windows of 5, -j2",
		ours:  `ss-source part | ss-window --size 5 | ss-shell -j2 -- cat | ss-sink -r`,
		peers: []peer{{"parallel -N5", `parallel --pipe -k -j2 -N5 cat <part`, faster(20)}},
	}.run(b, logSandbox(b, 10_000, "parallel"))
}

func BenchmarkEach(b *testing.B) {
	box := e2e.New(b)
	box.Expect(0, `seq 2000 >numbers`)
	contest{
		work:    "2,000 records, --each -j2",
		ours:    `ss-source numbers | ss-shell --each -j2 -- echo | ss-sink -r`,
		peers:   []peer{{"xargs -P2", `xargs -n1 -P2 echo <numbers`, timeWithin(1.2)}},
		peersAs: `sort -n`, // xargs keeps no order
	}.run(b, box)
}

func BenchmarkSlowStarter(b *testing.B) {
	box := logSandbox(b, 100_000, "python3")
	box.Write("filter.py", `import sys, time
time.sleep(0.5)
for line in sys.stdin:
    print(line.split()[6].upper())
`)
	contest{
		work:  "Python filter, --daemon",
		ours:  `ss-source part | ss-shell --daemon -- python3 filter.py | ss-sink -r`,
		peers: []peer{{"filter alone", `env -u PYTHONUNBUFFERED python3 filter.py <part`, timeWithin(1.5)}},
	}.run(b, box)
}
