package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// A source that is killed leaves nothing in the queue that its restart would send again.
func TestStateCountsEachRecordOnceInAQueue(t *testing.T) {
	for name, stages := range map[string]string{
		"direct":   "",
		"commands": "ss-split --if 't >= 0' | ss-shell -j 2 --format same -- cat | ",
	} {
		t.Run(name, func(t *testing.T) {
			onQueues(t, "5s", func(t *testing.T, box *Sandbox) {
				box.Expect(0, "seq 0 5999 >in")
				counts := box.Start(`ss-route -i ${Q}q | ss-split --copy --if true -o 'exec:ss-sink -r seen' --if true |
					ss-window --time t --size 1000s | ss-shell -- wc -l | ss-sink -r`)
				source := "ss-source --columns t:int --state s $RATE in | " + stages + "ss-route -o ${Q}q"
				for _, lines := range []int{300, 1200, 2100} {
					job := box.Start("RATE='--rate 1500'; " + source)
					Eventually(t, "records to come through", func() bool { return strings.Count(box.Read("seen"), "\n") >= lines })
					job.Signal(syscall.SIGKILL)
					job.Wait()
				}
				box.Expect(0, source)
				if got, want := counts.Expect(0).Stdout, strings.Repeat("1000\n", 6); got != want {
					t.Errorf("the windows' counts are %q, not %q", got, want)
				}
				box.Expect(0, "cmp in seen")
			})
		})
	}
}

// Batches whose checkpoint is stored are the next run's to deliver, if this one could not.
func TestStateDeliversWhatAKilledWriterHeld(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Expect(0, "ss-hub -d --max-memory 1M 2>hub.log; seq 3000000 >in")
	const source = "ss-source --state s in | ss-route -o ss:q"
	// With no reader the hub fills, and the writer waits with a stored checkpoint half delivered.
	job := box.Start(source)
	box.Await("test $(cat s* | wc -c) -gt 1000000 && ss-hub status --json | grep -Eq '\"(batches|waiting)\": ?[1-9]'")
	job.Signal(syscall.SIGKILL)
	job.Wait()
	reader := box.Start("ss-route -i ss:q --ordered | ss-sink -r out")
	box.Expect(0, source)
	reader.Expect(0)
	box.Expect(0, "cmp in out")
}

// From cron into a queue that never ends, short windows and a last line with no end come once.
func TestStateRerunsAddOnlyWhatIsNewToAQueue(t *testing.T) {
	onQueues(t, "5s", func(t *testing.T, box *Sandbox) {
		reader := box.Start("ss-route -i ${Q}q | ss-sink -r")
		const run = `ss-source --state s log | ss-split --copy --if true -o 'exec:ss-window --size 3 | ss-shell -- paste -sd+ | ss-sink -r file' --if true |
			ss-window --size 3 | ss-shell -- paste -sd+ | ss-route --sources forever -o ${Q}q`
		for _, text := range []string{"1\n2\n3\n4\n", "", "", "5\n6\n7\n", "", "8\n"} {
			box.Append("log", text)
			box.Expect(0, run)
		}
		reader.AwaitStdout("8\n")
		if got, want := reader.Stdout(), "1+2+3\n4\n5+6+7\n8\n"; got != want {
			t.Errorf("the queue got %q, not %q", got, want)
		}
		// The file can be cut back, so its windows become whole.
		if got, want := box.Read("file"), "1+2+3\n4+5+6\n7+8\n"; got != want {
			t.Errorf("the file has %q, not %q", got, want)
		}
	})
}

// What a clock brings out, or a command that allows no checkpoint, reaches the queue though the log is silent.
func TestStateKeepsALiveQueuePrompt(t *testing.T) {
	t.Parallel()
	for i, stages := range []string{"ss-route", "ss-window --size 100 --timeout 300ms", "ss-shell --stream -- cat"} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Expect(0, "ss-hub -d 2>hub.log; touch log")
			box.Start("ss-source -f --state s log | " + stages + " | ss-route -o ss:q")
			reader := box.Start("ss-route -i ss:q | ss-sink -r")
			for _, line := range []string{"one\n", "two\n"} {
				box.Append("log", line)
				reader.AwaitStdout(line)
			}
		})
	}
}

// Stopping a followed log is a good end, so the command is not given its records again.
func TestStoppingAFollowedLogIsFinalForAStream(t *testing.T) {
	t.Parallel()
	box := New(t)
	for _, line := range []string{"one\n", "two\n"} {
		box.Append("log", line)
		job := box.Start("trap : TERM; ss-source -f --state s log | ss-shell --stream -c 'tee -a loaded | wc -l' | ss-sink -r out")
		box.Await("grep -q " + strings.TrimSpace(line) + " loaded")
		job.Signal(syscall.SIGTERM)
		job.Expect(0)
	}
	if got := box.Read("loaded") + box.Read("out"); got != "one\ntwo\n1\n1\n" {
		t.Errorf("the command's input and output are %q", got)
	}
}
