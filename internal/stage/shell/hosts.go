package shell

import (
	"context"

	"shellstreaming/internal/link"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/fleet"
	"shellstreaming/internal/stage/shell/login"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stage/shell/remote"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
)

// Hosts says where the command runs, if the user has listed hosts.
type Hosts struct {
	fleet.Config
	// Env is the variables that other hosts get, each as NAME=VALUE.
	Env []string
	// ByCores says that a host's cores decide its MaxJobs.
	ByCores bool
	// Version is that of this program, which a host must have too.
	Version string
}

// staff has the hosts work for employer until the stage ends.
func (s *Shell) staff(employer pool.Employer) {
	ctx := s.stage.Context()
	if !s.config.Spread {
		here := pool.Site{Name: fleet.Here, Host: s.here, MinJobs: s.config.MinJobs, MaxJobs: s.config.MaxJobs}
		s.background.Go(func() { employer.Employ(ctx, here) })
		return
	}
	s.background.Go(func() { fleet.Run(ctx, s.stage, s.config.Hosts.Config, s.caller.connect, employer, s.config.MaxJobs) })
}

// caller makes the hosts of a list ready for jobs.
type caller struct {
	Config
	stage  Stage
	logins *login.Caller
	// calls outlasts the stage, since a question on the terminal must not vanish while the user is typing a password.
	calls  context.Context
	hangUp context.CancelFunc
}

func newCaller(stage Stage, c Config) *caller {
	logins := login.NewCaller(login.Config{Version: c.Hosts.Version, Log: stage, Asking: c.Asking})
	calls, hangUp := context.WithCancel(context.Background())
	return &caller{Config: c, stage: stage, logins: logins, calls: calls, hangUp: hangUp}
}

func (c *caller) close() {
	go func() {
		_, _ = chans.Receive(c.calls, c.Stop)
		c.hangUp()
	}()
	c.logins.Close(c.calls)
	c.hangUp()
}

// connect is a fleet.Connect.
func (c *caller) connect(ctx context.Context, e fleet.Entry) (site pool.Site, lost func() error, err error) {
	host, least := c.Child, c.MinJobs
	host.Name = e.Name
	if e.Jobs > 0 {
		least, host.MaxJobs = e.Jobs, e.Jobs
	}
	site = pool.Site{Name: e.Name, MinJobs: least, MaxJobs: host.MaxJobs}
	if e.Name == fleet.Here {
		child.AllowThreads(host.MaxJobs)
		site.Host, err = child.NewLocal(c.stage.Context(), c.Options, host)
		return site, nil, err
	}
	if e.Jobs == 0 && c.Hosts.ByCores {
		host.MaxJobs = 0
	}
	session, err := c.call(ctx, e.Name)
	if err != nil {
		return site, nil, err
	}
	far, err := remote.Open(ctx, session, c.Options, host, c.Hosts.Env)
	if err != nil {
		return site, nil, err
	}
	site.Host, site.MaxJobs, site.Lost = far, far.Jobs, far.Life.Done()
	return site, func() error { return context.Cause(far.Life) }, nil
}

// call logs in to a host. It gives up if ctx ends before the stage does, and otherwise leaves that to close.
func (c *caller) call(ctx context.Context, host string) (*link.Session, error) {
	call, cancel := context.WithCancel(c.calls)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		if c.stage.Context().Err() == nil {
			cancel()
		}
	})()
	return c.logins.Call(call, host)
}

// onlyHost returns the host of a command that runs once for the whole stream.
func (s *Shell) onlyHost() (pool.Site, error) {
	if !s.config.Spread {
		return pool.Site{Name: fleet.Here, Host: s.here}, nil
	}
	first := make(firstHost, 1)
	s.staff(first)
	select {
	case site := <-first:
		return site, nil
	case <-s.config.Stop:
		return pool.Site{}, stream.ErrInterrupted
	case <-s.stage.Context().Done():
		return pool.Site{}, context.Cause(s.stage.Context())
	}
}

// firstHost is the pool.Employer of a single run. It keeps its host even if that is lost, since the run fails then.
type firstHost chan pool.Site

func (f firstHost) Expect(int) {}

func (f firstHost) Employ(ctx context.Context, s pool.Site) {
	f <- s
	<-ctx.Done()
}
