package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/sys/backoff"
)

// sshOptions undo what ssh_config may have set up for a person's logins: a terminal would garble the link, and only one
// worker could have a forwarded port. ssh keeps the first value of each option, so those in $SS_SSH still win.
var sshOptions = []string{
	"-T",
	"-oIgnoreUnknown=*", // an older ssh lacks some of these
	"-oRemoteCommand=none",
	"-oSessionType=default",
	"-oStdinNull=no",
	"-oForkAfterAuthentication=no",
	"-oPermitLocalCommand=no",
	"-oClearAllForwardings=yes",
	"-oControlMaster=no", // a master would end other tools' links when its own tool ends
	"-oLogLevel=ERROR",   // sshdBusy needs its messages
}

// sshCommand returns the command that attaches to the hub of [USER@]HOST[:PORT].
func sshCommand(target string) ([]string, error) {
	argv := strings.Fields(os.Getenv("SS_SSH"))
	if len(argv) == 0 {
		argv = []string{"ssh"}
	}
	at := strings.LastIndexByte(target, '@') + 1
	user, host := target[:at], target[at:]
	if h, port, err := net.SplitHostPort(host); err == nil {
		host, argv = h, append(argv, "-p", port)
	}
	host = user + strings.Trim(host, "[]")
	if host == user || strings.HasPrefix(host, "-") {
		return nil, fmt.Errorf("%q is no host for ssh; write ssh://[USER@]HOST[:PORT]/QUEUE", target)
	}
	return slices.Concat(argv, sshOptions, []string{host, "ss-hub", "attach"}), nil
}

const (
	// sshFailed is the status of an ssh that has not run its command.
	sshFailed = 255
	// busyPatience is how long a client keeps calling an sshd that hangs up at once. sshd does that at random while
	// more than ten logins are under way.
	busyPatience = time.Minute
	// silentTries bounds the tries when ssh does not say why it fails, because each may be a refused login.
	silentTries = 5
)

var (
	hungUp = regexp.MustCompile(`exchange_identification|banner exchange|Connection (closed|reset) by`)
	// When a jump host refuses, ssh goes on to say that the host behind it has hung up.
	refused = regexp.MustCompile(`Permission denied|authentication failures|verification failed|Could not resolve|open failed|Connection refused`)
)

// sshdBusy reports whether ssh, on this try, may have failed only because sshd has too many callers.
func sshdBusy(err error, try int) bool {
	exit, ok := errors.AsType[*link.ExitError](err)
	switch {
	case !ok || exit.Status != sshFailed:
		return false
	case exit.Stderr == "":
		return try < silentTries
	}
	return hungUp.MatchString(exit.Stderr) && !refused.MatchString(exit.Stderr)
}

func (c *Client) dialSSH(ctx context.Context) (*link.Session, error) {
	argv, err := sshCommand(c.address.Host)
	if err != nil {
		return nil, fatal{err}
	}
	pauses := backoff.Pauses{First: 250 * time.Millisecond, Longest: 2 * time.Second, Jitter: 1}
	began := time.Now()
	for try := 1; ; try++ {
		s, err := link.DialCommand(ctx, argv, link.Config{MaxStreams: MaxStreams})
		switch {
		case err == nil:
			return s, nil
		case c.reached.Load():
			return nil, errors.New(err.Error()) // the hub may be on its way back, so this is no refusal
		case !sshdBusy(err, try):
			// Do not retry: ss-hub attach has already waited for a hub, and ssh would ask for the password again.
			return nil, fatal{fmt.Errorf("cannot reach %s: %w", c.name(), err)}
		case time.Since(began) > busyPatience:
			return nil, fatal{fmt.Errorf("cannot reach %s: %w; if its sshd is only busy, raise MaxStartups there", c.name(), err)}
		case time.Since(began) > startPatience:
			c.reportTrouble("sshd keeps hanging up; waiting for " + c.name())
		}
		if err := pauses.Wait(ctx); err != nil {
			return nil, err
		}
	}
}
