package bench

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// A contest is one piece of work, done by our script and by each peer's.
type contest struct {
	work  string
	ours  string
	peers []peer
	// before is a script that runs, untimed, ahead of every run.
	before string
	// oursAs and peersAs are filters that bring the outputs to one form. They are not timed.
	oursAs, peersAs string
}

type peer struct {
	name, script string
	target       target
}

// A timing is a contestant's best run, and the time that all its runs took.
type timing struct {
	best, cpu, spent time.Duration
}

func (t *timing) add(r e2e.Result) {
	if t.best == 0 || r.Elapsed < t.best {
		t.best, t.cpu = r.Elapsed, r.CPU
	}
	t.spent += r.Elapsed
}

// over returns t's best time as a share of the other's.
func (t *timing) over(other timing) float64 { return t.best.Seconds() / other.best.Seconds() }

func (t *timing) String() string {
	return fmt.Sprintf("%.3f s (cpu %.3f)", t.best.Seconds(), t.cpu.Seconds())
}

// runs is how often to repeat a measurement.
func runs() int {
	if n, err := strconv.Atoi(os.Getenv("RUNS")); err == nil && n > 0 {
		return n
	}
	return 5
}

// run checks that all print the same, and then times them.
func (c contest) run(b *testing.B, box *e2e.Sandbox) {
	b.Helper()
	c.compare(b, box)
	c.race(b, box)
}

// all returns the contestants. The first is ours.
func (c contest) all() []peer { return append([]peer{{name: "ours", script: c.ours}}, c.peers...) }

// once runs a contestant's script into a file.
func (c contest) once(box *e2e.Sandbox, p peer, output string) e2e.Result {
	box.Timeout = 15 * time.Minute
	if c.before != "" {
		box.Expect(0, c.before)
	}
	return withServers(box, "{\n"+p.script+"\n} >"+output)
}

// withServers runs a script that must succeed, and adds to its CPU time what the sandbox's hubs used meanwhile.
func withServers(box *e2e.Sandbox, script string) e2e.Result {
	before := box.CPU()
	r := box.Expect(0, script)
	r.CPU += box.CPU() - before
	return r
}

// compare fails the benchmark unless all print the same.
func (c contest) compare(b *testing.B, box *e2e.Sandbox) {
	b.Helper()
	box.Expect(0, "mkdir -p printed")
	for i, p := range c.all() {
		file, filter := "printed/peer", c.peersAs
		if i == 0 {
			file, filter = "printed/ours", c.oursAs
		}
		c.once(box, p, file)
		if filter != "" {
			box.Expect(0, fmt.Sprintf("{\n%s\n} <%s >printed/new && mv printed/new %[2]s", filter, file))
		}
		if i == 0 {
			box.Expect(0, "test -s printed/ours")
		} else if r := box.Run("cmp printed/ours printed/peer"); r.Status != 0 {
			b.Fatalf("%s: we and %s disagree: %s%s%s", c.work, p.name, r.Stdout, r.Stderr,
				box.Run("diff printed/ours printed/peer | head -6").Stdout)
		}
	}
	box.Expect(0, "rm -r printed")
}

// race times the contestants in turn, with their output thrown away, and adds a row to the table for each peer.
func (c contest) race(b *testing.B, box *e2e.Sandbox) {
	b.Helper()
	all := c.all()
	timings := make([]timing, len(all))
	for range runs() {
		for i, p := range all {
			if timings[i].spent < 10*time.Second {
				timings[i].add(c.once(box, p, "/dev/null"))
			}
		}
	}
	for i, p := range c.peers {
		ours, theirs := &timings[0], &timings[i+1]
		ratio := theirs.best.Seconds() / ours.best.Seconds()
		if p.target.upper {
			ratio = 1 / ratio
		}
		report(b, row{c.work, ours.String(), p.name + " " + theirs.String(), ratio, p.target})
	}
}
