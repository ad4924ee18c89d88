package endpoint

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/client"
	"shellstreaming/internal/stream"
)

// IsQueue reports whether an endpoint is a queue, or is meant as the address of one.
func IsQueue(text string) bool {
	scheme, _, isURL := strings.Cut(text, "://")
	return strings.HasPrefix(text, "ss:") || isURL && !strings.ContainsAny(scheme, "/.: ")
}

// queue returns the back end and the whole name of a queue's endpoint.
func (o *Opener) queue(text string) (queue.Backend, string, error) {
	scheme, host, name := "", "", strings.TrimPrefix(text, "ss:")
	if s, rest, isURL := strings.Cut(text, "://"); isURL {
		// A password may hold a slash; a queue's name holds no @.
		user := rest[:strings.LastIndexByte(rest, '@')+1]
		host, name, _ = strings.Cut(rest[len(user):], "/")
		if host == "" || name == "" {
			return nil, "", stream.Usage(fmt.Errorf("a %[1]s:// endpoint needs a host and a queue, as in %[1]s://HOST:PORT/QUEUE", s))
		}
		scheme, host = s, user+host
	}
	// Such names stand for other programs' messages, and the back end checks them.
	foreign := scheme == "nats" && (strings.HasPrefix(name, "subject:") || strings.HasPrefix(name, "stream:"))
	if !foreign {
		if err := queue.CheckName(name); err != nil {
			return nil, "", stream.Usage(err)
		}
		name = queue.InJob(os.Getenv("SS_JOB"), name)
		if err := queue.CheckName(name); err != nil {
			return nil, "", stream.Usage(fmt.Errorf("SS_JOB: %w", err))
		}
	}
	key := scheme + "://" + host
	if o.backends[key] == nil {
		backend, err := o.backend(scheme, host)
		if err != nil {
			return nil, "", err
		}
		if o.backends == nil {
			o.backends = map[string]queue.Backend{}
		}
		o.backends[key] = backend
	}
	return o.backends[key], name, nil
}

func (o *Opener) backend(scheme, host string) (queue.Backend, error) {
	switch scheme {
	case "nats":
		if o.NATS == nil {
			return nil, stream.Usage(errors.New("only ss-route takes nats:// endpoints; pipe through it"))
		}
		return o.NATS(scheme + "://" + host)
	case "ss":
		if _, _, err := net.SplitHostPort(host); err != nil {
			return nil, stream.Usage(fmt.Errorf("ss://%s lacks a port: write ss://HOST:PORT/QUEUE, or ss:QUEUE for the hub on this host", host))
		}
	case "ssh":
		if strings.HasPrefix(host, "-") || strings.Contains(host, "@-") {
			return nil, stream.Usage(fmt.Errorf("%q is not a host for ssh://", host))
		}
	case "":
	default:
		return nil, stream.Usage(fmt.Errorf("no endpoint starts with %s://; there are ss:, ss://, ssh://, nats://, exec: and paths", scheme))
	}
	return client.New(client.Address{Scheme: scheme, Host: host}, o.Stage.Log), nil
}
