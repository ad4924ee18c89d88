package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pace"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
)

// Site is a host that is ready for jobs.
type Site struct {
	Name             string
	Host             child.Host
	MinJobs, MaxJobs int
	// Lost is closed if the host is lost. It may be nil.
	Lost <-chan struct{}
	// Expected is how many jobs were expected of it, which are expected no longer.
	Expected int
}

// seat is a slot of a host. A host that is listed anew has two sites for a while, and no two jobs may have the same slot.
type seat struct {
	host string
	slot int
}

// Employer gives work to hosts as they come and go. Several goroutines may use it at once.
type Employer interface {
	// Employ gives work to s. It returns when the host is lost or the stage has ended; or when ctx has ended, and the
	// host has finished what it had. The caller then closes the host.
	Employ(ctx context.Context, s Site)
	// Expect adds to the number of jobs on hosts that are being called, so that some work is left for them.
	Expect(jobs int)
}

// Pool is the Sink that shares its input among the jobs of the hosts that it employs.
type Pool interface {
	stream.Sink
	Employer
}

// site is a Site with its jobs. The pool's lock guards all but setup.
type site struct {
	Site
	// setup is the pool's Setup, with the site's Host and numbers of jobs.
	setup Setup
	// jobs has the job of each slot, or nil while there is none. Only the first active jobs are given tasks.
	jobs   []*Job
	active int
	// leaving says that it gets no more tasks. jobEnded wakes Employ.
	leaving  bool
	jobEnded chan struct{}
	// Each host has its own pace, so that a slow one gets small handfuls.
	runs   pace.Runs
	steady pace.Steady
	standing
	toldOfDoubt bool
}

func (p *pool) Expect(jobs int) {
	p.locked(func() {
		p.expected += jobs
		p.advance()
	})
}

func (p *pool) Employ(ctx context.Context, place Site) {
	s := &site{Site: place, setup: p.Setup, jobEnded: make(chan struct{}, 1)}
	s.setup.Host, s.setup.MinJobs, s.setup.MaxJobs = s.Host, s.MinJobs, s.MaxJobs
	p.locked(func() {
		p.sites, p.expected = append(p.sites, s), p.expected-s.Expected
		chans.Notify(p.staffed)
		p.divideJobs()
	})
	if p.Stateful { // no other process may take the place of its daemon, so the loss of the host is that job's to report
		<-p.ctx.Done()
		return
	}
	select {
	case <-ctx.Done():
	case <-s.Lost:
	case <-p.ctx.Done():
	}
	p.locked(func() { p.dismiss(s) })
	// The jobs of a stage that has failed end only when their host is closed.
	for p.hasJobs(s) && p.ctx.Err() == nil {
		_, _ = chans.Receive(p.ctx, s.jobEnded)
	}
	if p.ctx.Err() == nil {
		s.Host.Finish()
	}
}

func (p *pool) hasJobs(s *site) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(s.jobs, func(j *Job) bool { return j != nil })
}

// dismiss gives no more tasks to s.
func (p *pool) dismiss(s *site) {
	if s.leaving {
		return
	}
	s.leaving = true
	s.ring()
	p.sites = slices.DeleteFunc(p.sites, func(other *site) bool { return other == s })
	p.divideJobs()
}

func (s *site) ring() {
	for _, j := range s.jobs {
		if j != nil {
			j.asking = false
			j.worker.Ring()
		}
	}
}

func (p *pool) ringAll() {
	for _, s := range p.sites {
		s.ring()
	}
}

// mostJobs returns how many jobs there may be soon.
func (p *pool) mostJobs() int {
	_, most := p.scale.Bounds()
	return max(most+p.expected, 1)
}

// divideJobs shares out the jobs that the scaler wants. Each site gets its least, and the rest go round.
func (p *pool) divideJobs() {
	least, most := 0, 0
	for _, s := range p.sites {
		s.active = s.MinJobs
		least, most = least+s.MinJobs, most+s.MaxJobs
	}
	wanted := p.scale.Bound(least, most)
	for left := wanted - least; left > 0; {
		for _, s := range p.sites {
			if left > 0 && s.active < s.MaxJobs {
				s.active++
				left--
			}
		}
	}
	if p.active > 0 && wanted != p.active && !p.over() {
		p.stage.Debug(fmt.Sprintf("jobs: %d", wanted))
	}
	if p.ctx.Err() == nil {
		p.jobsNow.Store(int64(wanted))
	}
	p.active = wanted
	p.choosePacer()
	p.startJobs()
	p.ringAll()
	p.room.Signal()
}

// startJobs starts the jobs that are missing, if there is work to come, and lists those that are given tasks.
func (p *pool) startJobs() {
	p.working = p.working[:0]
	// The list has the first slot of every host before any second slot, so that a few tasks spread over the hosts.
	for slot, more := 1, true; more; slot++ {
		more = false
		for _, s := range p.sites {
			if slot > min(s.active+p.Spares, s.MaxJobs) {
				continue
			}
			more = true
			if len(s.jobs) < slot {
				s.jobs = append(s.jobs, nil)
			}
			if !p.seats[seat{s.Name, slot}] && p.started && !p.over() {
				p.startJob(s, slot)
			}
			if j := s.jobs[slot-1]; j != nil && slot <= s.active {
				p.working = append(p.working, j)
			}
		}
	}
}

func (p *pool) startJob(s *site, slot int) {
	j := &Job{Setup: &s.setup, Stage: p.stage, Slot: slot, pool: p, site: s, Store: p.store}
	j.Sender.Protocol, j.Collector.Store = p.Protocol, p.store
	var err error
	j.worker, err = p.NewWorker(j)
	if err != nil {
		p.stage.Fail(err)
		return
	}
	s.jobs[slot-1], p.seats[seat{s.Name, slot}] = j, true
	p.workers.Go(func() {
		err := j.worker.Run()
		if err != nil && !p.survives(err) {
			p.stage.Fail(p.explainLoss(err))
		}
		p.locked(func() {
			s.jobs[slot-1] = nil
			delete(p.seats, seat{s.Name, slot})
			p.working = slices.DeleteFunc(p.working, func(other *Job) bool { return other == j })
			chans.Notify(s.jobEnded)
			if err != nil {
				p.dismiss(s)
			}
			// Another site may be waiting for the slot, or a task may have come back since the job saw that there were no more.
			if !p.over() {
				p.startJobs()
			}
		})
	})
}

// survives reports whether err says only that a host was lost, whose work others can do.
func (p *pool) survives(err error) bool { return errors.Is(err, child.ErrLost) && !p.Stateful }

// explainLoss adds to an error that the pool has not survived why that is, if a host was lost.
func (p *pool) explainLoss(err error) error {
	if !errors.Is(err, child.ErrLost) {
		return err
	}
	return fmt.Errorf("%w; %s is --stateful, and so is not started again", err, p.Command.Name())
}

// mostLosses is how often a task may lose its host. Without a limit, a record that brings down each host would go round
// for ever.
const mostLosses = 10

// takeBack has another job do t from its start, if t was passed on or has only lost its host. It reports whether it
// has taken t.
func (p *pool) takeBack(j *Job, t *Task) bool {
	if p.survives(t.Err) {
		p.dismiss(j.site)
		t.losses++
	} else if !errors.Is(t.Err, ErrPassed) {
		t.Err = p.explainLoss(t.Err)
		return false
	}
	if t.losses == mostLosses {
		t.Err = fmt.Errorf("%s: %d hosts in turn were lost while %s ran on this, which may be the cause; at last %w", t.Where(), t.losses, p.Command.Name(), t.Err)
		return false
	}
	t.forget()
	// The output waits for the earliest task.
	i, _ := slices.BinarySearchFunc(p.returned, t, func(a, b *Task) int { return cmp.Compare(a.before, b.before) })
	p.returned = slices.Insert(p.returned, i, t)
	p.startJobs()
	return true
}
