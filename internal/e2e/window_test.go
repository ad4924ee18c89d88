package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestWindowClosesOnALiveStream(t *testing.T) {
	for _, options := range []string{
		"--size 200ms",
		"--size 100 --timeout 200ms",
		"--size 100 --slide 200ms",
		"--gap 200ms",
		"--time line --size 1s --lateness 0s --idle 200ms",
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			job := New(t).Start(`ss-source | ss-window ` + options + ` | ss-sink -r`)
			job.Send("1700000000\n")
			job.AwaitStdout("1700000000\n")
			job.CloseStdin()
			job.Expect(0)
		})
	}
}

func TestWindowClosesWhenAFollowedFileIsQuiet(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Write("log", "1700000000\n1700000001\n")
	job := box.Start(`ss-source -f log | ss-window --time line --size 1s --lateness 0s |
		ss-window --time line --size 2s --lateness 0s | ss-sink --to csv`)
	job.AwaitStdout("2023-11-14T22:13:20Z,2023-11-14T22:13:22Z,1700000001\n")
	box.Signal("ss-source", syscall.SIGTERM)
	job.Expect(0)
}

func TestWindowComesOutAfterASignal(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`ss-source | ss-window --size 2 | ss-shell -- paste -sd+ | ss-sink -r`)
	job.Send("1\n2\n3\n")
	job.AwaitStdout("1+2\n")
	box.Signal("ss-source", syscall.SIGTERM)
	if got := job.Expect(143).Stdout; got != "1+2\n3\n" {
		t.Errorf("got %q", got)
	}
}

func TestWindowIsKeptForTheRestart(t *testing.T) {
	t.Parallel()
	const rest = ` --state state log | ss-window --size 3 | ss-shell -- paste -sd+ | ss-sink -r out`
	box := New(t)
	box.Write("log", "1\n2\n3\n4\n")
	job := box.Start(`ss-source -f` + rest)
	box.Await(`grep -q 3 out`)
	box.Signal("ss-source", syscall.SIGTERM)
	job.Expect(0)
	for _, step := range [][2]string{{"", "1+2+3\n"}, {"5\n", "1+2+3\n4+5\n"}, {"6\n7\n", "1+2+3\n4+5+6\n7\n"}} {
		if step[0] != "" {
			box.Append("log", step[0])
			box.Expect(0, `ss-source`+rest)
		}
		if got := box.Read("out"); got != step[1] {
			t.Fatalf("after %q the file holds %q, want %q", step[0], got, step[1])
		}
	}
	other := box.Run(`ss-source` + strings.Replace(rest, "--size 3", "--size 4", 1))
	if other.Status == 0 || !strings.Contains(other.Stderr, "of ss-window --size 3, not of ss-window --size 4") {
		t.Errorf("another pipeline's state: status %d, %s", other.Status, other.Stderr)
	}
}

func TestWindowsSurviveAKill(t *testing.T) {
	for _, options := range []string{
		"--size 7 --slide 3 --key status",
		"--time time --size 10m --slide 5m --key status --sort bytes",
		"--time time --gap 5m --key method",
		"--time time --size 20 --timeout 7m",
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			rest := ` --format clf "$ROOT/examples/data/access.log" | ss-window ` + options + ` | ss-sink `
			box.Expect(0, `ss-source`+rest+`want`)
			job := box.Start(`ss-source --state state --rate 60` + rest + `got`)
			box.Await(`[ "$(wc -l <got)" -gt 50 ]`)
			box.KillAll()
			job.Wait()
			box.Expect(0, `ss-source --state state`+rest+`got && cmp got want`)
		})
	}
}

func TestWindowBehindWorkersThatOvertake(t *testing.T) {
	t.Parallel()
	box := New(t)
	// The first worker sleeps until the second has done all of its share.
	got := box.Output(`seq 1700002800 60 1700013599 | ss-source --batch 5 | ss-route -o a -o b &&
		ss-route -i 'exec:until [ -e b.done ]; do sleep 0.05; done; cat a' -i 'exec:cat b; touch b.done' |
		ss-window --time line --size 1h | ss-sink --to csv | tail -n +2 | cut -d, -f1 | uniq -c | awk '{print $1}' | xargs`)
	if strings.TrimSpace(got) != "60 60 60" {
		t.Errorf("the hours hold %q records", got)
	}
}

// Each input is larger than the memory allowed.
func TestWindowMemoryIsBounded(t *testing.T) {
	const records = 450_000
	input := fmt.Sprintf(`seq -f '%%06.0f %s' %d`, strings.Repeat("x", 640), records)
	for name, c := range map[string]struct{ options, want string }{
		"one window": {`--size 1000000`, input},
		"sorted":     {`--sort '$1:desc'`, strings.Replace(input, fmt.Sprint(records), fmt.Sprint(records, " -1 1"), 1)},
		"sessions":   {`--gap 1d --key '$1'`, input},
	} {
		t.Run(name, func(t *testing.T) {
			box := New(t)
			peaks := box.WatchMemory()
			box.Expect(0, input+` | ss-source | ss-window `+c.options+` | ss-sink -r | cmp - <(`+c.want+`)`)
			if peak := peaks()["ss-window"]; peak == 0 || peak > 256<<20 {
				t.Errorf("ss-window took %d MiB", peak>>20)
			}
		})
	}
}
