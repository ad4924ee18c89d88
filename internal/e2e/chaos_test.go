package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// TestChaos runs random jobs, disturbs them at random, and holds each to its
// guarantee against answers that the test works out itself. A round's seed is in its name,
// and also decides whether its pipes are plain or share memory.
//
//	CHAOS_KILLS=1000   go on until that many processes were killed (default: one round of each job)
//	CHAOS_SEED=7       the first round's seed; alone, run just that round
func TestChaos(t *testing.T) {
	t.Parallel()
	want, _ := strconv.ParseInt(os.Getenv("CHAOS_KILLS"), 10, 64)
	first, err := strconv.ParseUint(os.Getenv("CHAOS_SEED"), 10, 64)
	rounds := uint64(len(chaosJobs))
	if err == nil && want == 0 {
		rounds = 1
	}
	var kills, sharedKills, sharedRounds atomic.Int64
	for seed := first; seed == first || kills.Load() < want && !t.Failed(); seed += rounds {
		t.Run("rounds", func(t *testing.T) {
			for s := seed; s < seed+rounds; s++ {
				// The way changes from each job to the next, and from each turn of a job to its next.
				turn, number := s/uint64(len(chaosJobs)), s%uint64(len(chaosJobs))
				job, way := chaosJobs[number], [...]string{"shared", "plain"}[(turn+number)%2]
				t.Run(fmt.Sprintf("CHAOS_SEED=%d,%s,%s", s, job.name, way), func(t *testing.T) {
					t.Parallel()
					c := &chaos{t: t, box: New(t), Rand: rand.New(rand.NewPCG(s, 0))}
					defer c.report() // before the cleanups end the jobs
					c.mayShare = way == "shared"
					c.wide = c.mayShare || c.IntN(3) == 0
					if !c.mayShare {
						c.box.Setenv("SS_SHARED_MEMORY", "off")
					}
					c.box.Expect(0, "mkdir disk") // for what the tools store
					check := job.plan(c)
					c.run()
					check()
					kills.Add(c.kills)
					sharedKills.Add(c.sharedKills)
					if c.shared {
						sharedRounds.Add(1)
					}
					if c.shared && !c.mayShare {
						t.Error("memory was shared")
					}
				})
			}
		})
	}
	t.Logf("%d kills; %d rounds shared memory, and %d kills hit a pipeline that did", kills.Load(), sharedRounds.Load(), sharedKills.Load())
	if sharedRounds.Load() == 0 && rounds > 1 {
		t.Error("no memory was shared")
	}
	if kills.Load() == 0 && rounds > 1 {
		t.Error("nothing was killed")
	}
}

// chaos is one round.
type chaos struct {
	*rand.Rand
	t   *testing.T
	box *Sandbox

	parts []*chaosPart
	// faults are the disturbances beyond signals to parts. Each says whether it killed a process.
	faults []func() (what string, killed bool)
	// change, if set, comes before each disturbance, and calm after the last.
	change, calm func()
	kills        int64
	diary        []string

	// wide says that the records are long, so that batches are large enough to go through shared memory.
	wide bool
	// mayShare says that the tools have not been told to keep to plain pipes.
	mayShare bool
	// shared says that some process was seen to share memory. sharedKills counts the kills in a part that did just then.
	shared      bool
	sharedKills int64
}

// padding returns the last column of record n in a wide round, and otherwise "". Its letters mean nothing to any job.
func (c *chaos) padding(n int) string {
	if !c.wide {
		return ""
	}
	return strings.Repeat(string(rune('l'+n%13)), 800)
}

// source returns an ss-source that reads so many records a second, with these columns if any. In a wide round it gathers
// some 240 records for a batch, so that even a third of one is worth sharing.
func (c *chaos) source(columns string, rate int) string {
	source := fmt.Sprint("ss-source --rate ", rate)
	if c.wide {
		source += fmt.Sprint(" --linger ", 240*time.Second/time.Duration(rate))
	}
	if columns != "" {
		source += " --columns " + columns
		if c.wide {
			source += ",padding"
		}
	}
	return source
}

// A chaosPart is a pipeline that is started again until it has finished.
type chaosPart struct {
	name, script string
	// spared parts are never signalled, and must not fail; servers never finish.
	spared, server bool

	job    *Job
	starts int
	// partial says that status 0 will not mean that it has finished: it got SIGTERM, or there is new input.
	partial  bool
	finished bool
}

// again makes p run once more from now on.
func (p *chaosPart) again() { p.partial, p.finished = true, false }

func (c *chaos) add(name, script string) *chaosPart {
	c.parts = append(c.parts, &chaosPart{name: name, script: script})
	c.note("%s: %s", name, script)
	return c.parts[len(c.parts)-1]
}

func (c *chaos) note(format string, args ...any) {
	c.diary = append(c.diary, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (c *chaos) report() {
	if !c.t.Failed() {
		return
	}
	for _, p := range c.parts {
		if p.job != nil && p.job.Running() {
			// The stacks that SIGQUIT prints show where a tool hangs.
			for _, tool := range c.tools(p) {
				_ = syscall.Kill(tool.Pid, syscall.SIGQUIT)
			}
			poll(5*time.Second, func() bool { return !p.job.Running() })
			c.note("%s still ran: %s", p.name, p.job.Stderr())
		}
	}
	c.t.Log("\n" + strings.Join(c.diary, "\n"))
}

func (c *chaos) between(least, most time.Duration) time.Duration {
	return least + time.Duration(c.Int64N(int64(most-least)))
}

func pick[T any](c *chaos, choices ...T) T { return choices[c.IntN(len(choices))] }

// run disturbs the parts for a while, and then lets them finish.
func (c *chaos) run() {
	for n := 0; n < 16; n++ {
		if c.change != nil {
			c.change()
		}
		if c.tend() {
			break
		}
		// These pauses are the random moments of the faults, not waits for anything.
		time.Sleep(c.between(10*time.Millisecond, 350*time.Millisecond))
		c.disturb()
	}
	c.note("calm")
	if c.calm != nil {
		c.calm()
	}
	Eventually(c.t, "the job to finish", c.tend)
}

// tend starts the parts that should run and do not, and reports whether all have finished.
func (c *chaos) tend() bool {
	for _, p := range c.parts {
		if p.finished || p.job != nil && p.job.Running() {
			continue
		}
		if p.job != nil {
			r := p.job.Wait()
			c.note("%s exited %d: %s", p.name, r.Status, strings.TrimSpace(abridge(r.Stderr)))
			// An ordered reader that was disturbed after it had taken its queue's end is told so when it is run again.
			p.finished = !p.server && (r.Status == 0 && !p.partial || p.starts > 1 && strings.Contains(r.Stderr, "had already ended"))
			if p.finished {
				continue
			}
			if p.spared || p.starts > 40 || strings.Contains(r.Stderr, "goroutine ") || strings.Contains(r.Stderr, "has failed:") {
				c.t.Fatalf("%s has failed for good", p.name)
			}
		}
		p.starts, p.partial = p.starts+1, false
		p.job = c.box.Start("trap : TERM\n" + p.script)
		p.job.CloseStdin()
	}
	return !slices.ContainsFunc(c.parts, func(p *chaosPart) bool { return !p.finished && !p.server })
}

// tools returns those of a part's processes that are ours.
func (c *chaos) tools(p *chaosPart) []Process {
	return slices.DeleteFunc(c.box.Processes(""), func(proc Process) bool {
		group, _ := syscall.Getpgid(proc.Pid)
		return group != p.job.Pid() || !strings.HasPrefix(proc.Name, "ss-")
	})
}

func (c *chaos) disturb() {
	c.shared = c.shared || slices.ContainsFunc(c.box.Processes(""), Process.SharesMemory)
	if len(c.faults) > 0 && c.IntN(5) == 0 {
		what, killed := pick(c, c.faults...)()
		c.note("%s", what)
		if killed {
			c.kills++
		}
		return
	}
	targets := slices.DeleteFunc(slices.Clone(c.parts), func(p *chaosPart) bool { return p.spared || !p.job.Running() })
	if len(targets) == 0 {
		return
	}
	p := pick(c, targets...)
	if c.mayShare && !p.server && c.IntN(3) > 0 {
		// A pipeline shares memory only after its first few batches, and by chance alone most blows would come sooner.
		poll(400*time.Millisecond, func() bool { return !p.job.Running() || slices.ContainsFunc(c.tools(p), Process.SharesMemory) })
	}
	tools := c.tools(p)
	if len(tools) == 0 {
		return
	}
	victim := pick(c, tools...)
	if c.IntN(3) == 0 {
		victim = Process{Pid: -p.job.Pid(), Name: "all"}
	}
	sig := pick(c, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP)
	shared := slices.ContainsFunc(tools, Process.SharesMemory)
	c.shared = c.shared || shared
	c.note("%v: %s of %s (shared memory: %t)", sig, victim.Name, p.name, shared)
	if syscall.Kill(victim.Pid, sig) != nil {
		return
	}
	switch sig {
	case syscall.SIGKILL:
		c.kills++
		if shared {
			c.sharedKills++
		}
	case syscall.SIGTERM:
		p.partial = true
	default:
		time.Sleep(pick(c, 200*time.Millisecond, chaosLease+500*time.Millisecond))
		_ = syscall.Kill(victim.Pid, syscall.SIGCONT)
	}
}
