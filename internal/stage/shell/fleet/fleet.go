// Package fleet keeps the hosts of a job at work. It calls each host of a list, hands those that answer to a
// pool.Employer, calls again those that are down, and follows the changes of a file of hosts.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/chans"
)

const (
	// rereadEvery is how often the file of hosts is read.
	rereadEvery = 250 * time.Millisecond
	// emptyPatience is how long that file may name no host before the job fails. It is empty for as long as the command
	// in "command >file" takes.
	emptyPatience = 10 * time.Second
)

// Config says which hosts there are.
type Config struct {
	// Hosts is all that there are at first. They are those of Fixed, and those of File if that is not empty.
	Hosts, Fixed List
	File         string
}

// Stage is what a fleet needs of its stage.
type Stage interface {
	stream.Log
	Fail(error)
}

// Connect returns a host that is ready for jobs. ctx bounds only the call. lost tells why the host's Lost has been closed.
type Connect func(ctx context.Context, e Entry) (s pool.Site, lost func() error, err error)

type fleet struct {
	Config
	stage    Stage
	connect  Connect
	employer pool.Employer
	// jobs is a guess at the jobs of a host that has yet to answer.
	jobs    int
	workers sync.WaitGroup

	mu   sync.Mutex
	roll roll
}

// Run keeps the hosts employed until ctx ends, and returns once all are closed. It fails the stage if no host is left.
func Run(ctx context.Context, stage Stage, c Config, connect Connect, employer pool.Employer, jobs int) {
	f := &fleet{Config: c, stage: stage, connect: connect, employer: employer, jobs: jobs}
	defer f.workers.Wait()
	f.enlist(ctx, c.Hosts)
	// A pipe can be read only once.
	if info, err := os.Stat(c.File); err == nil && info.Mode().IsRegular() {
		f.followFile(ctx)
	}
}

// change calls do under the lock, and then tells the user what has become of the hosts.
func (f *fleet) change(ctx context.Context, do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
	if ctx.Err() != nil {
		return
	}
	for _, news := range f.roll.news() {
		f.stage.Warn(news)
	}
	if err := f.roll.hopeless(); err != nil {
		f.stage.Fail(err)
	}
}

// followFile enlists the hosts of the file whenever they have changed. It waits until two readings agree, since a file
// that is being written may be empty or missing for a moment.
func (f *fleet) followFile(ctx context.Context) {
	type reading struct {
		hosts   List
		trouble string
	}
	same := func(a, b reading) bool { return a.trouble == b.trouble && slices.Equal(a.hosts, b.hosts) }
	last := reading{hosts: f.Hosts}
	obeyed, since := last, time.Now()
	for backoff.Sleep(ctx, rereadEvery) == nil {
		hosts, err := f.Fixed.AddFile(f.File)
		now := reading{hosts: hosts}
		if err != nil {
			now.trouble = err.Error()
		}
		if same(now, last) && !same(now, obeyed) {
			obeyed, since = now, time.Now()
			if err != nil {
				f.stage.Warn(now.trouble + "; going on with the hosts as they were")
			} else {
				f.enlist(ctx, hosts)
			}
		}
		last = now
		if time.Since(since) > emptyPatience && f.deserted() {
			f.stage.Fail(fmt.Errorf("no host is left: %s names none", f.File))
			return
		}
	}
}

// deserted reports whether all hosts have been taken off the list, and have finished their work.
func (f *fleet) deserted() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.roll.members) == 0
}

// enlist dismisses the members that are not among hosts, and starts those that are new.
func (f *fleet) enlist(ctx context.Context, hosts List) {
	f.change(ctx, func() {
		for _, m := range f.roll.members {
			if !m.dismissed && !slices.Contains(hosts, m.Entry) {
				f.stage.Debug(m.Name + " is no longer listed, and finishes what it has")
				m.dismissed = true
				m.dismiss()
			}
		}
		for _, e := range hosts {
			if slices.ContainsFunc(f.roll.members, func(m *member) bool { return m.Entry == e && !m.dismissed }) {
				continue
			}
			listed, dismiss := context.WithCancel(ctx)
			m := &member{Entry: e, dismiss: dismiss, hurry: make(chan struct{}, 1)}
			f.roll.members = append(f.roll.members, m)
			// This is said before any host can answer, or the first might take all the work.
			f.employer.Expect(f.guessJobs(m))
			f.workers.Go(func() {
				f.keep(ctx, listed, m)
				f.change(ctx, func() { f.roll.remove(m) })
			})
		}
	})
}

func (f *fleet) guessJobs(m *member) int { return cmp.Or(m.Jobs, f.jobs) }

// keep calls m again and again, and has it employed whenever it answers, for as long as it is listed.
func (f *fleet) keep(ctx, listed context.Context, m *member) {
	pauses := backoff.Pauses{First: time.Second, Longest: 30 * time.Second, Jitter: 0.25}
	expected := f.guessJobs(m)
	defer func() { f.employer.Expect(-expected) }()
	for listed.Err() == nil {
		var round int
		f.change(ctx, func() { round = f.roll.call(m) })
		site, lost, err := f.connect(listed, m.Entry)
		site.Expected, expected = expected, 0
		if err != nil {
			f.employer.Expect(-site.Expected)
		}
		switch {
		case err == nil:
			began := time.Now()
			f.employ(ctx, listed, m, site, lost)
			if time.Since(began) > pauses.Longest {
				pauses.Reset()
			}
		case listed.Err() == nil:
			f.stage.Debug(fmt.Sprintf("%s: %v", m.Name, err))
			f.change(ctx, func() { m.fail(round, err) })
		}
		if errors.Is(err, link.ErrRefused) {
			<-listed.Done()
		}
		select {
		case <-listed.Done():
		case <-m.hurry:
		case <-time.After(pauses.Next()):
		}
	}
}

func (f *fleet) employ(ctx, listed context.Context, m *member, site pool.Site, lost func() error) {
	f.stage.Debug(fmt.Sprintf("%s is ready for %s", m.Name, stream.Counted(site.MaxJobs, "job")))
	f.change(ctx, func() { f.roll.arrive(m) })
	f.employer.Employ(listed, site)
	var why error
	if chans.Closed(site.Lost) {
		why = lost()
	}
	f.change(ctx, func() { f.roll.depart(m, why) })
	site.Host.Close()
}
