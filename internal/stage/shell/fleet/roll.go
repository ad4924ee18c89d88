package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/link"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/posix"
)

// roll is the state machine that knows which hosts are up, what the user has yet to hear, and when to give up.
//
// A round begins at the start, and whenever the last host goes. The job is hopeless once each host has failed a call that
// began in the current round. So a job outlives the loss of its only host, if that answers again at once.
type roll struct {
	members []*member
	round   int
	// begun says that some host has answered.
	begun bool
}

// member is a host that is listed, or that was and is finishing its work.
type member struct {
	Entry
	dismiss   context.CancelFunc
	dismissed bool
	// hurry ends its pause between two calls.
	hurry chan struct{}

	up bool
	// lost is why it went, if it has been up. failure is why its last call failed, which began in the round failedIn.
	lost, failure error
	failedIn      int
	// told says that the user knows that it is not up.
	told bool
}

// call says that m is about to be called, and returns the round.
func (r *roll) call(m *member) int {
	select {
	case <-m.hurry:
	default:
	}
	return r.round
}

func (m *member) fail(round int, why error) { m.failure, m.failedIn = why, round }

func (r *roll) arrive(m *member) {
	r.begun, m.up, m.lost, m.failure, m.told = true, true, nil, nil, false
}

// depart says that m is no longer up. lost is why, or nil if it has left in good order.
func (r *roll) depart(m *member, lost error) {
	m.up, m.lost = false, lost
	if slices.ContainsFunc(r.members, func(other *member) bool { return other.up }) {
		return
	}
	r.round++
	for _, other := range r.members {
		chans.Notify(other.hurry)
	}
}

func (r *roll) remove(m *member) {
	r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
}

// news returns what the user has not been told. That waits until some host has answered, so that a job which can run
// nowhere gives just one message.
func (r *roll) news() (lines []string) {
	for _, m := range r.members {
		switch {
		case m.told || !r.begun:
			continue
		case m.lost != nil:
			lines = append(lines, fmt.Sprintf("%s is lost: %v; any work that it had will be done again", m.Name, m.lost))
		case m.failure != nil:
			lines = append(lines, fmt.Sprintf("going on without %s: %v", m.Name, m.failure))
		default:
			continue
		}
		m.told = true
	}
	return lines
}

// hopeless returns the error that ends the job, or nil while some host is up or may yet answer.
func (r *roll) hopeless() error {
	if len(r.members) == 0 {
		return nil // the file of hosts is given some time
	}
	var reasons []string
	hosts, status := map[string][]string{}, 0
	for _, m := range r.members {
		if m.dismissed || m.failure == nil || m.failedIn != r.round && !errors.Is(m.failure, link.ErrRefused) {
			return nil
		}
		reason := m.failure.Error()
		if hosts[reason] == nil {
			reasons = append(reasons, reason)
		}
		hosts[reason] = append(hosts[reason], m.Name)
		// A host that was lost could run the command, so the command is not to blame.
		if command, ok := errors.AsType[stream.CommandError](m.failure); ok && !r.begun && status != posix.NotFound {
			status = command.Status
		}
	}
	for i, reason := range reasons {
		reasons[i] = abridge(hosts[reason], ", ") + ": " + reason
	}
	lead := "no host can do the job"
	if r.begun {
		lead = "no host is left"
	}
	err := errors.New(lead + ": " + abridge(reasons, "; "))
	if status != 0 {
		return stream.CommandError{Status: status, Err: err}
	}
	return err
}

// abridge joins the first few items, and counts the rest.
func abridge(items []string, sep string) string {
	const shown = 4
	if len(items) <= shown {
		return strings.Join(items, sep)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:shown], sep), sep, len(items)-shown)
}
