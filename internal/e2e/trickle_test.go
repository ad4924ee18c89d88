package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// trickle adds lines to the log of a job that copies its frames to the file "frames".
type trickle struct {
	box  *Sandbox
	job  *Job
	sent int
}

// checkpoints sends a new line, and waits for a checkpoint to pass, n times. All but the last are then stored.
func (tr *trickle) checkpoints(n int) {
	count := func() int { return strings.Count(tr.box.Read("frames"), `"checkpoint":true`) }
	for range n {
		before := count()
		tr.sent++
		tr.box.Append("log", fmt.Sprintln("late", tr.sent))
		tr.job.Await("a checkpoint", func() bool { return count() > before })
	}
}

// requireThrift waits until the job has dealt with its backlog, and then counts all that the tools write, to pipes too.
func (tr *trickle) requireThrift(t *testing.T) {
	const rounds, most = 5, 50_000
	written := func() (sum int64) {
		for _, p := range tr.box.Processes("") {
			if strings.HasPrefix(p.Name, "ss-") {
				sum += p.Written()
			}
		}
		return sum
	}
	tr.job.Await("the backlog's end", func() bool { return strings.Contains(tr.box.Read("frames"), "the last") })
	tr.checkpoints(3)
	before := written()
	tr.checkpoints(rounds)
	if each := (written() - before) / rounds; each > most {
		t.Errorf("%d bytes were written for each line", each)
	}
}

func TestTrickleWritesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	const (
		follow = `ss-source -f --state state log | `
		finish = `ss-source --state state log | `
	)
	const sink = ` | tee frames | ss-sink -r out`
	start := func(t *testing.T) *Sandbox {
		t.Parallel()
		box := New(t)
		box.Expect(0, `seq -f 'a line of the backlog, number %g' 10000 >log; echo the last >>log`)
		return box
	}
	for _, window := range []string{"--size 1000000", "--size 2 --key line", "--gap 1h --key line"} {
		t.Run(window, func(t *testing.T) {
			box := start(t)
			stages := `ss-window ` + window + sink
			(&trickle{box: box, job: box.Start(follow + stages)}).requireThrift(t)
			box.KillAll()
			box.Expect(0, finish+stages+` && cmp <(sort log) <(sort out)`)
		})
	}
	const reader = `ss-route -i ${Q}q | ss-window --size 1000000` + sink
	for name, backend := range map[string]queueBackend{
		"nats": queueBackends["nats"],
		"hub": func(_ *testing.T, box *Sandbox, lease string) string {
			hubStart(box, "--dir queues --lease "+lease)
			return "ss:"
		},
	} {
		t.Run(name, func(t *testing.T) {
			box := start(t)
			box.Setenv("Q", backend(t, box, "3s"))
			box.Start(follow + `ss-route -o ${Q}q`)
			(&trickle{box: box, job: box.Start(reader)}).requireThrift(t)
			box.KillAll()
			if name == "hub" {
				backend(t, box, "3s")
			}
			box.Expect(0, finish+`ss-route -o ${Q}q && `+reader+` && cmp log out`)
		})
	}
}

func TestTrickleBesideManyFiles(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Expect(0, `mkdir in; for i in {1..1000}; do echo $i >in/$i; done; echo the last >log`)
	const stages = ` --state state in/* log | ss-sink -r 'out/{line}'`
	// The sink's note goes straight to the source, where it shows in what the sink writes.
	job := box.Start(`ss-source -f` + strings.Replace(stages, "|", "| tee frames |", 1))
	(&trickle{box: box, job: job}).requireThrift(t)
	box.KillAll()
	box.Expect(0, `ss-source`+stages+` && cmp <(sort in/* log) <(sort out/*)`)
}
