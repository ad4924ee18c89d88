package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"
)

// randomText returns lines that often repeat. Some hold NULs, CRs and bytes that are not UTF-8, and the last may lack its end.
func randomText(r *rand.Rand) string {
	pieces := []string{"a", "b", "404", " ", "\t", "\r", "\x00", "é", "\xff", "10", "-3.5", strings.Repeat("long", 20)}
	lines := make([]string, 1+r.IntN(300))
	for i := range lines {
		for range r.IntN(6) {
			lines[i] += pieces[r.IntN(len(pieces))]
		}
	}
	var text strings.Builder
	// The largest size is several batches.
	for size := []int{0, 10, 5000, 3 << 20}[r.IntN(4)]; text.Len() < size; {
		text.WriteString(strings.Repeat(lines[r.IntN(len(lines))]+"\n", 1+r.IntN(3)))
	}
	if r.IntN(3) == 0 {
		return strings.TrimSuffix(text.String(), "\n")
	}
	return text.String()
}

func TestOneProcessGivesTheBytesOfTheCommandAlone(t *testing.T) {
	t.Parallel()
	commands := []string{
		`awk '{ print NR, $0 }'`, `awk '!seen[$0]++'`, `awk '{ n += length } END { print NR, n }'`, `sort`, `sort -rn`, `uniq`, `uniq -c`,
		`tac`, `tail -n 3`, `sed -n '2p;$p'`, `cksum`, `gzip -1n`, `tr -d '\n'`,
	}
	sources := []string{`ss-source in`, `ss-source <in`, `cat in | ss-source`}
	for seed := range uint64(3 * len(commands)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 1))
			box := New(t)
			box.Write("in", randomText(r))
			chain := []string{commands[int(seed)%len(commands)]}
			if r.IntN(3) == 0 {
				chain = append(chain, commands[r.IntN(len(commands))])
			}
			box.Expect(0, fmt.Sprintf(`cat in | %s >want && %s | ss-shell -- %s | ss-sink -r | cmp - want`,
				strings.Join(chain, " | "), sources[r.IntN(len(sources))], strings.Join(chain, " | ss-shell -- ")))
		})
	}
}

func TestOneProcessAnswersATrickleAtOnce(t *testing.T) {
	t.Parallel()
	Needs(t, "stdbuf", "python3", "perl")
	for _, command := range []string{
		`-- grep .`, `-c 'sed s/x/y/ | cut -c 1-9'`, `-- perl -pe 1`, `-- python3 -c 'import sys; [print(line, end="") for line in sys.stdin]'`,
	} {
		box := New(t)
		job := box.Start(`ss-source | ss-shell ` + command + ` | ss-sink -r`)
		// A flood that comes first changes nothing.
		job.Send(strings.Repeat(strings.Repeat("flood", 200)+"\n", 1000))
		for _, line := range []string{"one\n", "two\n"} {
			job.Send(line)
			job.AwaitStdout(line)
		}
		job.CloseStdin()
		job.Expect(0)
	}
}

func TestOneProcessBuffersWhatItMakesOfLargeFiles(t *testing.T) {
	t.Parallel()
	box := New(t)
	const flushes = ` | ss-shell -c 'cat >/dev/null; echo ${PYTHONUNBUFFERED-no}' | ss-sink -r;`
	shellWant(t, box.Expect(0, `unset PYTHONUNBUFFERED; seq 100000 >large; seq 10 >small; ss-source large`+flushes+`ss-source small`+flushes), "no\n1\n")
}

// Two followed files are days apart, and both are busy.
func TestLiveFilesKeepTheirOwnTimeBehindOneProcess(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	box := New(t)
	const ahead, behind = 1_700_500_000, 1_700_000_000
	box.Write("a", fmt.Sprintln(ahead))
	box.Write("b", fmt.Sprintln(behind))
	job := box.Start(`ss-source -f a b | ss-shell -- grep . | ss-window --time line --size 10s --lateness 0 | ss-sink -r`)
	n, last, paused := 0, time.Now(), false
	job.Await("a window to close", func() bool {
		n++
		box.Append("a", fmt.Sprintln(ahead+n))
		box.Append("b", fmt.Sprintln(behind+n))
		paused, last = time.Since(last) > 800*time.Millisecond, time.Now()
		return paused || strings.Contains(job.Stdout(), fmt.Sprintln(behind+25)) || job.Stderr() != ""
	})
	if paused {
		t.Skip("the machine paused for so long that the files may have gone quiet")
	}
	box.Signal("ss-source", syscall.SIGTERM)
	if r := job.Expect(0); r.Stderr != "" {
		t.Error(r)
	}
}

func TestTimeWaitsForASlowProcess(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	box := New(t)
	// The input is quiet for longer than a window, while the command is still at work on its second record.
	job := box.Start(`ss-source | ss-shell -c 'read -r a; echo $a; read -r b; sleep 3.5; echo $b; cat' |
		ss-window --time line --size 1s --lateness 0 | ss-shell -- wc -l | ss-sink -r`)
	job.Send("1700000000\n1700000000\n")
	job.AwaitStdout("\n")
	job.CloseStdin()
	shellWant(t, job.Expect(0), "2\n")
}

func TestTimeGoesOnBehindAProcessThatPolls(t *testing.T) {
	t.Parallel()
	Needs(t, "python3")
	box := New(t)
	box.Write("echo.py", "import os, select\nwhile select.select([0], [], []) and (text := os.read(0, 99)):\n    os.write(1, text)\n")
	job := box.Start(`ss-source | ss-shell -- python3 echo.py | ss-window --time line --size 1s --lateness 0 | ss-sink -r`)
	job.Send("1700000000\n")
	job.AwaitStdout("1700000000\n")
	job.CloseStdin()
	job.Expect(0)
}

func TestTimeWaitsForWhatMawkHoldsBack(t *testing.T) {
	t.Parallel()
	shellNeedsProc(t)
	Needs(t, "mawk")
	box := New(t)
	box.Write("log", strings.Repeat("1700000000\n", 1000))
	job := box.Start(`ss-source -f log | ss-shell -- mawk 1 | ss-window --time line --size 1s --lateness 0 | ss-shell -- wc -l | ss-sink -r`)
	job.AwaitStderr("-W interactive")
	box.Signal("ss-source", syscall.SIGTERM)
	if r := job.Expect(0); r.Stdout != "1000\n" {
		t.Error(r)
	}

	job = box.Start(`ss-source -f log | ss-shell -- mawk -W interactive 1 | ss-window --time line --size 1s --lateness 0 | ss-shell -- wc -l | ss-sink -r`)
	job.AwaitStdout("1000\n")
}
