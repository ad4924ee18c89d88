// Package ssh makes the command line of the user's ssh, and calls again when sshd is only busy.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/sys/backoff"
)

// options undo what ssh_config may have set up for a person's logins: a terminal would garble the link, and only one
// worker could have a forwarded port. ssh keeps the first value of each option, so those in $SS_SSH still win.
var options = []string{
	"-T",
	"-oIgnoreUnknown=*", // an older ssh lacks some of these
	"-oRemoteCommand=none",
	"-oSessionType=default",
	"-oStdinNull=no",
	"-oForkAfterAuthentication=no",
	"-oPermitLocalCommand=no",
	"-oClearAllForwardings=yes",
	"-oControlMaster=no", // a master would end other tools' links when its own tool ends
	"-oLogLevel=ERROR",   // busy needs its messages
}

// A Target is a host as ssh takes it.
type Target struct{ host, port string }

var (
	// ssh may put the user and the host into a ProxyCommand, so they must mean nothing to a shell.
	userName = regexp.MustCompile(`^[\pL\pN_.][\pL\pN_.@+:=\\-]*\$?@$`)
	hostName = regexp.MustCompile(`^[\pL\pN_:][\pL\pN_.:%+=-]*$`)
)

// Parse reads [USER@]HOST[:PORT]. An IPv6 address needs brackets only before a port.
func Parse(name string) (Target, error) {
	at := strings.LastIndexByte(name, '@') + 1
	user, host := name[:at], name[at:]
	bare, port, err := net.SplitHostPort(host)
	if err == nil {
		host = bare
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return Target{}, fmt.Errorf("%q is no host for ssh: a port is a number from 1 to 65535", name)
		}
	} else if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	if !hostName.MatchString(host) || user != "" && !userName.MatchString(user) {
		return Target{}, fmt.Errorf("%q is no host for ssh; write [USER@]HOST[:PORT]", name)
	}
	return Target{user + host, port}, nil
}

// program returns the words that start the user's ssh.
func program() []string {
	if words := strings.Fields(os.Getenv("SS_SSH")); len(words) > 0 {
		return words
	}
	return []string{"ssh"}
}

// Command returns the command line that has the target's login shell run script. The extra options are for ssh.
func (t Target) Command(script string, extra ...string) []string {
	argv := program()
	if t.port != "" {
		argv = append(argv, "-p", t.port)
	}
	return slices.Concat(argv, options, extra, []string{t.host, script})
}

const (
	// Failed is the status of an ssh that has not run its command, or has lost its connection.
	Failed = 255
	// silentTries bounds the tries when ssh does not say why it fails, because each may be a refused login.
	silentTries = 5
)

var (
	hungUp = regexp.MustCompile(`exchange_identification|banner exchange|Connection (closed|reset) by`)
	// When a jump host refuses, ssh goes on to say that the host behind it has hung up.
	notBusy = regexp.MustCompile(`Permission denied|authentication failures|verification failed|Could not resolve|open failed|Connection refused|timed out`)
)

// busy reports whether ssh, on this try, may have failed only because sshd has too many callers.
func busy(err error, try int) bool {
	exit, ok := errors.AsType[*link.ExitError](err)
	switch {
	case !ok || exit.Status != Failed:
		return false
	case exit.Stderr == "":
		return try < silentTries
	}
	return hungUp.MatchString(exit.Stderr) && !notBusy.MatchString(exit.Stderr)
}

// ErrBusy is in the error of a Persist that has given up.
var ErrBusy = errors.New("if its sshd is only busy, raise MaxStartups there")

// Persist calls dial again while sshd hangs up at once, as it does at random when more than ten logins are under way.
// Before each pause it asks patient, with the time that has passed, whether to go on.
func Persist(ctx context.Context, dial func() (*link.Session, error), patient func(time.Duration) bool) (*link.Session, error) {
	pauses := backoff.Pauses{First: 250 * time.Millisecond, Longest: 2 * time.Second, Jitter: 1}
	began := time.Now()
	for try := 1; ; try++ {
		s, err := dial()
		if !busy(err, try) {
			return s, err
		}
		if !patient(time.Since(began)) {
			return nil, fmt.Errorf("%w; %w", err, ErrBusy)
		}
		if err := pauses.Wait(ctx); err != nil {
			return nil, err
		}
	}
}
