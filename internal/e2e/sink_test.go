package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestSinkWritesWhenInputPauses(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`ss-source | ss-split --copy -o 'exec:ss-sink all' -o 'exec:ss-sink -r "each/{line}"' --if 'line > 1' | ss-sink | cat`)
	for _, n := range []string{"2", "3"} {
		job.Send(n + "\n")
		job.AwaitStdout(`{"line":"` + n + `"}` + "\n")
		box.Await("grep -q " + n + " all && grep -q " + n + " each/" + n)
	}
	job.CloseStdin()
	job.Expect(0)
}

func TestSinkShowsControlsOnATerminal(t *testing.T) {
	t.Parallel()
	Needs(t, "script")
	box := New(t)
	box.Write("in", "\x1b[2J\a\u009b\r\u202e\té\n")
	for sink, want := range map[string]string{
		"ss-sink -r":          `\x1b[2J\x07\u009b\x0d\u202e` + "\té",
		"ss-sink -r /dev/tty": `\x1b[2J\x07\u009b\x0d\u202e` + "\té",
		"ss-sink":             `{"line":"\u001b[2J\u0007\u009b\r\u202e\té"}`,
	} {
		if got := box.Output(`script -qec 'ss-source in | ` + sink + `' /dev/null </dev/null`); strings.TrimSpace(got) != want {
			t.Errorf("%s showed %q, want %q", sink, got, want)
		}
	}
}

// sinkJob writes every kind of file that ss-sink can, in the current folder.
const sinkJob = `ss-source --format csv --state ../$NAME.state $SLOWLY ../in.csv |
	ss-split --copy -o 'exec:ss-sink -r raw.csv' -o 'exec:ss-sink --to csv "each/{k}.csv"' \
		-o 'exec:ss-window --size 700 | ss-sink "windows/{window_end}"' --if 'n % 3 != 0' --rejects bad |
	ss-sink --to tsv table.tsv`

func sinkRows(from, to int) string {
	var rows strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&rows, "%d,%d\n", n/100+n%3, n)
		if n%500 == 0 {
			rows.WriteString("x,bad\n")
		}
	}
	return rows.String()
}

func TestSinkResumes(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("in.csv", "k,n\n"+sinkRows(0, 6000))
	in := func(name string) string { return "mkdir -p " + name + "; cd " + name + "; NAME=" + name + "; " }
	for _, size := range []int64{8000, 20000, 30000} {
		job := box.Start(in("killed") + "SLOWLY='--rate 5000'; " + sinkJob)
		job.Await("output", func() bool {
			info, err := os.Stat(box.Path("killed/raw.csv"))
			return err == nil && info.Size() > size
		})
		box.KillAll()
		job.Wait()
	}
	box.Expect(0, in("killed")+sinkJob)
	box.Append("in.csv", sinkRows(6000, 6100))
	box.Expect(0, in("killed")+sinkJob)
	box.Expect(0, in("calm")+sinkJob)
	box.Expect(0, `diff -r -x '.*' calm killed && grep -v bad in.csv | cmp - killed/raw.csv`)
}

func TestSinkLeavesWhatOthersWrote(t *testing.T) {
	t.Parallel()
	box := New(t)
	const source = "ss-source --state state in | "
	box.Write("in", "1\n")
	box.Write("out", "before")
	box.Expect(0, source+"ss-sink -r out")
	box.Append("out", "after\n")
	box.Append("in", "2\n")
	for sink, want := range map[string]string{
		"ss-sink -r out": "out has been written to by something else",
		"ss-sink out":    "ended in ss-sink --to text",
	} {
		if got := box.Run(source + sink); got.Status == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: status %d, %q; want a failure with %q", sink, got.Status, got.Stderr, want)
		}
	}
	box.Expect(0, source+"ss-sink -r -a out")
	if got := box.Read("out"); got != "before\n1\nafter\n2\n" {
		t.Errorf("out holds %q", got)
	}
}
