package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shellstreaming/internal/queue/hub/wire"
)

func TestHubRestartsInTheMiddleOfAJob(t *testing.T) {
	t.Parallel()
	box := New(t)
	const options = "--dir queues --lease 60s"
	pid := hubStart(box, options)
	source := box.Start(`ss-source | ss-route -o ss:work`)
	jobs := []*Job{
		source,
		box.Start(`ss-route -i ss:work | ss-shell -- cat | ss-route -o ss:done`),
		box.Start(`ss-route -i ss:work | ss-shell -- cat | ss-route -o ss:done`),
		box.Start(`ss-route -i ss:done --ordered | ss-window --size 7000 | ss-sink -r out`),
	}
	for round := range 6 {
		source.Send(box.Output(fmt.Sprintf("seq %d %d", round*50000+1, (round+1)*50000)))
		hubAwait(box, hubAsk, "done", "results", func(q wire.QueueStatus) bool { return q.In.Records > 0 })
		if round%3 == 2 {
			box.Expect(0, "ss-hub stop")
		} else {
			hubKill(box, pid)
		}
		pid = hubStart(box, options)
	}
	source.CloseStdin()
	queueExpectAll(jobs...)
	box.Expect(0, `seq 300000 | cmp - out`)

	hubKill(box, pid)
	hubStart(box, options)
	hubSays(t, box.Expect(0, `ss-route -i ss:done | ss-sink`), "already ended")
}

func TestHubKeepsOpenWindowsAcrossARestart(t *testing.T) {
	t.Parallel()
	box := New(t)
	pid := hubStart(box, "--dir queues --lease 2s")
	const reader = `ss-route -i ss:q | ss-window --size 10 | ss-shell -- paste -sd, | ss-sink -r out`
	box.Expect(0, `seq 25 | ss-source | ss-route --sources 2 -o ss:q`)
	first := box.Start(reader)
	hubAwait(box, hubAsk, "q", "all acknowledged", func(q wire.QueueStatus) bool { return q.Out.Records == 25 })
	hubKill(box, pid)
	box.KillAll()
	first.Wait()
	hubStart(box, "--dir queues --lease 2s")
	box.Expect(0, `seq 26 45 | ss-source | ss-route --sources 2 -o ss:q; `+reader+`; seq 45 | xargs -n 10 | tr ' ' , | cmp - out`)
}

func TestHubMaxDisk(t *testing.T) {
	t.Parallel()
	box := New(t)
	hubStart(box, "--dir queues --max-disk 8M")
	box.Expect(0, `seq -f %0255g 130000 >in`)
	writer := box.Start(`ss-source in | ss-route -o ss:q`)
	writer.AwaitStderr("reached its limit")
	box.Expect(0, `[ $(du -sb queues | cut -f1) -le $((8 << 20)) ]`)
	hubSays(t, box.Expect(1, `SS_HUB=$SS_HUB.2 ss-hub -d --dir queues`), "in use by another hub")
	// One command holds all of it unacknowledged: four times the limit.
	box.Expect(0, `ss-route -i ss:q | ss-shell --stream -- cksum | ss-sink -r | cmp - <(cksum <in)`)
	writer.Expect(0)
	box.Await(`[ $(du -sb queues | cut -f1) -le $((3 << 20)) ]`)
}

func TestHubReportsWhatItsFolderHasLost(t *testing.T) {
	t.Parallel()
	segments := func(box *Sandbox) []string {
		names, err := filepath.Glob(box.Path("queues/batches/*.seg"))
		box.check(err)
		return names
	}
	for says, harm := range map[string]func(*Sandbox){
		"without its books": func(box *Sandbox) { box.Expect(0, "rm -r queues/books") },
		"batches are lost":  func(box *Sandbox) { box.Expect(0, "rm -r queues/batches") },
		"cannot read a batch back": func(box *Sandbox) {
			data, err := os.ReadFile(segments(box)[0])
			box.check(err)
			box.check(os.WriteFile(segments(box)[0], []byte(strings.Replace(string(data), "\n500\n", "\n005\n", 1)), 0o600))
		},
		"": func(box *Sandbox) {
			box.Append("queues/batches/"+filepath.Base(segments(box)[0]), "a write that was torn")
		},
	} {
		box := New(t)
		pid := hubStart(box, "--dir queues")
		box.Expect(0, `seq 1000 | ss-source --batch 100 | ss-route -o ss:q`)
		hubKill(box, pid)
		harm(box)
		hubStart(box, "--dir queues")
		if says == "" {
			box.Expect(0, `ss-route -i ss:q | ss-sink -r | cmp - <(seq 1000)`)
			continue
		}
		hubSays(t, box.Expect(3, `ss-route -i ss:q | ss-sink -r`), says, "ss-hub rm q")
		hubSays(t, box.Expect(0, `ss-hub status`), "q has failed")
		box.Expect(0, `ss-hub rm q && echo new | ss-source | ss-route -o ss:q && ss-route -i ss:q | ss-sink -r | grep -qx new`)
	}
}

// The sample was left by a hub that was killed. It has a queue that waits,
// and one that has ended with a dead batch.
func TestHubOpensAFolderOfVersion1(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Expect(0, `cp -r "$ROOT/internal/queue/hub/testdata/v1" queues`)
	hubStart(box, "--dir queues")
	for script, want := range map[string]string{
		`ss-route -i ss:waiting | ss-sink -r | paste -sd,`:  "1,2,3,4,5\n",
		`ss-route -i ss:bad.dead | ss-sink -r`:              "poison\n",
		`ss-hub status --json | grep -o '"dead":1' | wc -l`: "1\n",
	} {
		if got := box.Output(script); got != want {
			t.Errorf("%s: %q", script, got)
		}
	}
}
