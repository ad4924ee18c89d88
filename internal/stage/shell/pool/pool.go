// Package pool shares a stream's records among jobs, and passes their answers on in the order of the input.
//
// The input waits as entries (intake.go). A job takes a task from the first entry (take.go), as large as the command's
// pace suggests (package pace), and its Worker gets the task answered (job.go). One emitter takes the finished tasks in order,
// and cuts their answers into records (emit.go). Each job belongs to a host, and hosts may come and go (sites.go),
// or be unable to run the command (doubt.go).
package pool

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pace"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stage/shell/resume"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// Config says how many jobs run, and how they deal with failures and signals.
type Config struct {
	// MinJobs and MaxJobs are those of one host. Spread says that there is a list of hosts.
	MinJobs, MaxJobs int
	Spread           bool
	// Spares is how many processes are started on a host ahead of their input.
	Spares  int
	Retries int
	// Stateful says that the command is a daemon that remembers its records, and so must not be started again.
	Stateful bool
	// Restart gets a value when daemons and spares are to be started anew.
	Restart <-chan os.Signal
	// Strict, Stop and Retrying are the fields of stream.Stage with those names.
	Strict   bool
	Stop     <-chan struct{}
	Retrying *atomic.Bool
	// Watcher, if it is set, gets to see the pool's Tally.
	Watcher *Watcher
}

// Setup is what a pool and all its jobs share.
type Setup struct {
	Config
	*protocol.Protocol
	// Host is set only in the Setup of a Job.
	Host      child.Host
	NewWorker func(*Job) (Worker, error)
	// Journal is nil unless there is a job log.
	Journal Journal
	// Retried is the stage's counter of retries.
	Retried *atomic.Int64
}

// Stage is what a pool needs of its stage.
type Stage interface {
	stream.Log
	Context() context.Context
	Counter(name string) *atomic.Int64
	Keep(name string, k checkpoint.Keeper)
	Reject(stream.Reject) error
	SavesRejects() bool
	Blame(*frame.Meta, error) error
	Fail(error)
	Signal() syscall.Signal
	Interrupt(frame.End) frame.End
}

// pool is the Sink that shares the input among jobs.
type pool struct {
	Setup
	stage   Stage
	store   *pile.Store
	out     stream.Sink
	ctx     context.Context
	workers sync.WaitGroup
	emitted chan struct{}
	// staffed gets a value when a host joins.
	staffed chan struct{}
	emitter *emitter
	backlog *resume.Backlog
	intake
	// finite says that the input has an end, so that a signal leaves work undone.
	finite atomic.Bool
	// generation counts the requests for a restart.
	generation atomic.Int64
	count      resume.Count
	jobsNow    *atomic.Int64

	// mu guards the rest. room wakes the input's goroutine, and ready wakes the emitter.
	mu          sync.Mutex
	room, ready sync.Cond
	// waiting is what no job has taken yet. order is the tasks that have not gone out, in the order of the input.
	waiting []*entry
	order   []*Task
	// returned is the tasks of order that have lost their host or were passed on, and wait for another.
	returned []*Task
	// records and size measure waiting. busy counts the records that jobs have. unsent is the weight of finished tasks.
	records, size, busy, unsent int
	// taken counts the records that have become tasks.
	taken uint64
	// sites is the hosts that get tasks, and pacer is the fastest of them. expected is the sum of the calls of Expect.
	sites    []*site
	pacer    *site
	expected int
	// seats holds the slots that have a job, on hosts that are leaving too.
	seats map[seat]bool
	// scale wants active jobs to be given tasks. working is those of them that run, which none does until started is set.
	scale    *pace.Scaler
	active   int
	working  []*Job
	started  bool
	load     pace.Load
	finished finished
	// answerShare is the size of recent runs' answers as a share of their input, but 1 at most.
	answerShare float64
	// ended says that no more input comes; halted, that a task has failed.
	ended, halted bool
	// fixedBatches says that each batch gets a run of its own, so that reading far ahead gains nothing.
	fixedBatches bool
	// lastWasSmall says that the last task to go out had few bytes.
	lastWasSmall bool
	// lingerEnd is when jobs stop waiting for a fuller handful, or zero.
	lingerEnd time.Time
	// held is the marks that have come in and not gone out, by head. starving wakes askForWork.
	held     map[string]checkpoint.HeldMarks
	starving chan struct{}
}

// New returns a pool that writes to out, and has no host yet. background gets the goroutines that end with the stage.
func New(stage Stage, s Setup, background *sync.WaitGroup, out stream.Sink) Pool {
	p := &pool{Setup: s, stage: stage, store: pile.NewStore(), out: out, ctx: stage.Context(), answerShare: 1}
	p.emitted, p.jobsNow = make(chan struct{}), stage.Counter("jobs")
	p.scale, p.pacer = pace.NewScaler(0, 0, time.Now()), new(site)
	p.staffed = make(chan struct{}, 1)
	p.room.L, p.ready.L, p.seats = &p.mu, &p.mu, map[seat]bool{}
	p.held, p.starving = map[string]checkpoint.HeldMarks{}, make(chan struct{}, 1)
	p.backlog, p.unfinished = resume.NewBacklog(), map[frame.Strand]*entry{}
	stage.Keep("backlog", p.backlog)
	if s.Mode == protocol.PerRecord && s.Command.Numbered {
		stage.Keep("count", &p.count)
	}
	if s.Watcher != nil {
		s.Watcher.pool.Store(p)
	}
	e := newEmitter(p)
	p.emitter = e
	if s.Stateful {
		e.stateful.Name = s.Command.Name()
		stage.Keep("daemon", &e.stateful)
	}
	// The emitter is not waited for after a failure: it may be stuck on an output that nobody reads.
	go func() {
		defer close(p.emitted)
		if err := e.run(); err != nil {
			stage.Fail(stage.Blame(e.meta, err))
		}
	}()
	background.Go(p.watch)
	background.Go(p.askForWork)
	return p
}

// watch deals with the events that are not input: signals, the end of the stage, and the time to scale the jobs.
func (p *pool) watch() {
	var ticks <-chan time.Time
	if p.MaxJobs > p.MinJobs || p.Spread {
		ticks = time.Tick(pace.ScaleEvery)
	}
	stop, lingering := p.Stop, (<-chan time.Time)(nil)
	for {
		select {
		case <-stop:
			stop, lingering = nil, time.After(time.Second)
			p.locked(p.advance)
		case <-lingering:
			p.tellOfFinishing()
		case <-p.ctx.Done():
			p.locked(func() {
				p.room.Broadcast()
				p.ready.Broadcast()
				p.ringAll()
			})
			return
		case <-p.Restart:
			if p.Stateful {
				p.stage.Warn("SIGUSR2 is ignored: a --stateful daemon would forget what it knows")
				continue
			}
			p.generation.Add(1)
			p.locked(p.ringAll)
		case now := <-ticks:
			p.locked(func() { p.rescale(now) })
		}
	}
}

func (p *pool) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *pool) measure(now time.Time) pace.Load {
	load := p.load
	load.Waiting, load.Idle = p.records, p.idle() > 0
	for _, j := range p.working {
		if j.records > 0 && p.Mode != protocol.Daemon { // a daemon may be loading
			load.Oldest = max(load.Oldest, now.Sub(j.since)/time.Duration(j.records))
		}
	}
	return load
}

func (p *pool) rescale(now time.Time) {
	if least, most := p.scale.Bounds(); !p.started || p.over() || least == most {
		return
	}
	if jobs := p.scale.Step(now, p.measure(now)); jobs != p.active {
		p.divideJobs()
	}
}
