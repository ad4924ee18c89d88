package login

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/link/ssh"
	"shellstreaming/internal/sys/backoff"
)

const (
	// slotTime is how long a login keeps others waiting. If it takes longer, its host is probably down.
	slotTime = 2 * time.Second
	// connectTime is how long a host may take to answer, unless ssh_config has a ConnectTimeout.
	connectTime = 10 * time.Second
	// loginTime is for a host that has answered. It may wait for a name server, or for a second factor.
	loginTime = 40 * time.Second
	// silence is how long a host may say nothing once it has let the user in.
	silence = 15 * time.Second
)

// A call is the work of one Caller.Call. It outlives that while its question is on the screen.
type call struct {
	*Caller
	host   string
	target ssh.Target

	wanted  context.Context // ends when nobody waits for the result
	abandon context.CancelFunc
	settle  func() // says that the call will ask no more
	yields  bool   // it gives other calls a head start
	asked   bool
	result  chan result
	ended   chan struct{}
}

type result struct {
	session *link.Session
	err     error
}

func (k *call) run() {
	if k.yields {
		_ = backoff.Sleep(k.wanted, headStart)
	}
	s, err := ssh.Persist(k.wanted, k.try, func(waited time.Duration) bool { return waited < busyPatience })
	k.settle()
	if k.asked {
		k.awaitFirstCalls(k.wanted)
	}
	select {
	case k.result <- result{s, explain(err)}:
	case <-k.wanted.Done():
		if err == nil {
			_ = s.Close()
		}
	}
}

// try runs ssh once.
func (k *call) try() (*link.Session, error) {
	select {
	case k.slots <- struct{}{}:
	case <-k.wanted.Done():
		return nil, k.wanted.Err()
	}
	a := &attempt{call: k, freeSlot: sync.OnceFunc(func() { <-k.slots }), heard: make(chan struct{}, 1)}
	defer a.freeSlot()
	options, patience := plan(k.target.Settings(k.wanted))
	var err error
	a.ssh, err = startProcess(k.target.Command(farCommand, options...))
	if err != nil {
		return nil, err
	}

	var r result
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.session, r.err = k.start(a.ssh.Command, k.host, a.heard)
	}()
	if err := a.attend(done, patience); err != nil {
		a.ssh.kill()
		<-done
		if r.err == nil {
			_ = r.session.Close()
		}
		return nil, err
	}
	return r.session, r.err
}

// plan returns the options for ssh, and how long its login may take.
func plan(s ssh.Settings) (options []string, patience time.Duration) {
	if s.QuickCiphers != "" {
		options = append(options, "-oCiphers="+s.QuickCiphers)
	}
	switch {
	case s.ConnectTimeout > 0:
		return options, s.ConnectTimeout + loginTime
	case s.Direct:
		return append(options, fmt.Sprint("-oConnectTimeout=", connectTime.Seconds())), loginTime
	}
	// ssh's own time-out would run on while a jump host asks for a password.
	return options, connectTime
}

// An attempt is one ssh on its way to a session.
type attempt struct {
	*call
	ssh      *process
	freeSlot func()
	heard    chan struct{} // told whenever the far sh says something
	// hasTurn is set from the first question until the login is over, so that its questions stay together.
	hasTurn bool
}

// attend passes questions and answers on until done is closed. If it returns an error, ssh must be killed.
func (a *attempt) attend(done <-chan struct{}, patience time.Duration) error {
	defer a.endTurn()
	slot, limit := time.NewTimer(slotTime), time.NewTimer(patience)
	late := fmt.Errorf("no answer within %v; if its logins are just slow, set ConnectTimeout in ssh_config", patience)
	for {
		// What the user has typed should count, if only to store a host's key.
		ctx := a.wanted
		if a.hasTurn {
			ctx = a.ctx
		}
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-limit.C:
			return late
		case <-slot.C:
			a.freeSlot()
		case <-a.heard:
			a.endTurn()
			a.settle()
			a.freeSlot()
			limit.Reset(silence)
			late = fmt.Errorf("nothing heard for %v", silence)
		case text := <-a.ssh.shown:
			if err := a.relay(text); err != nil {
				return err
			}
			limit.Reset(loginTime)
			late = fmt.Errorf("the login did not finish within %v", loginTime)
		}
	}
}

// relay shows the user what ssh has written to its terminal. Text with an unfinished last line is a question.
func (a *attempt) relay(text string) error {
	if strings.HasSuffix(text, "\n") {
		a.cfg.Log.Warn(a.host + ": " + oneLine(text))
		return nil
	}
	if !a.hasTurn {
		if err := a.terminal.takeTurn(a.wanted); err != nil {
			return err
		}
		a.hasTurn, a.asked = true, true
	}
	answer, err := a.terminal.ask(a.ctx, text, a.ssh.echoes())
	if err != nil {
		return err
	}
	a.ssh.answer(answer)
	return nil
}

func (a *attempt) endTurn() {
	if a.hasTurn {
		a.hasTurn = false
		a.terminal.endTurn()
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// refusals are the complaints of ssh that calling again will not mend. $0 in a message stands for what has matched.
var refusals = []struct {
	complaint *regexp.Regexp
	message   string
}{
	{regexp.MustCompile(`has changed|IDENTIFICATION HAS CHANGED`), "its host key has changed; if you know why, remove the old one with ssh-keygen -R"},
	{regexp.MustCompile(`Host key verification failed`), "its host key is not known; log in once with ssh to accept it"},
	{regexp.MustCompile(`Permission denied \(.*?\)|Too many authentication failures`), "the login was refused: $0; check the user's name, or install a key with ssh-copy-id"},
}

// explain shortens the error of an ssh that has failed to what it said, or to what that means.
func explain(err error) error {
	exit, ok := errors.AsType[*link.ExitError](err)
	if !ok || exit.Status != ssh.Failed || exit.Stderr == "" {
		return err
	}
	for _, r := range refusals {
		if found := r.complaint.FindString(exit.Stderr); found != "" {
			return refusal{errors.New(strings.Replace(r.message, "$0", found, 1))}
		}
	}
	if errors.Is(err, ssh.ErrBusy) {
		return fmt.Errorf("%s; %w", exit.Stderr, ssh.ErrBusy)
	}
	return errors.New(exit.Stderr)
}
