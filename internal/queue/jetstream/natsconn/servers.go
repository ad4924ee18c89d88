package natsconn

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

// servers is a parsed URL. The client library gets the credentials apart from
// the addresses, so that they can turn up in none of its errors.
type servers struct {
	addresses []string
	user      *url.Userinfo
}

// The URL is not quoted: a mistyped one may have its password anywhere.
var errBadURL = errors.New("bad NATS address: write nats://[USER:PASSWORD@]HOST:PORT[,HOST:PORT].../QUEUE, with any of , / @ % in the password as %2C %2F %40 %25")

func parseServers(text string) (s servers, err error) {
	for part := range strings.SplitSeq(strings.TrimSuffix(text, "/"), ",") {
		u, err := url.Parse("nats://" + strings.TrimPrefix(part, "nats://"))
		if err != nil || u.Hostname() == "" || u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
			return servers{}, errBadURL
		}
		if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
			return servers{}, errBadURL
		}
		if u.User != nil && s.user == nil {
			if len(s.addresses) > 0 { // what came before was probably the start of the password
				return servers{}, errBadURL
			}
			s.user = u.User
		}
		s.addresses = append(s.addresses, "nats://"+u.Host)
	}
	return s, nil
}

// String holds no secret.
func (s servers) String() string { return strings.Join(s.addresses, ",") }

// options are the credentials: the URL's, and those in the variables that the nats command reads.
func (s servers) options() (opts []nats.Option) {
	user, password, token := os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD"), os.Getenv("NATS_TOKEN")
	if s.user != nil {
		user, token = s.user.Username(), ""
		password, _ = s.user.Password()
	}
	switch {
	case password != "":
		opts = append(opts, nats.UserInfo(user, password))
	case token != "":
		opts = append(opts, nats.Token(token))
	case user != "":
		opts = append(opts, nats.Token(user))
	}
	if path := os.Getenv("NATS_CREDS"); path != "" {
		opts = append(opts, secretFile("NATS_CREDS", nats.UserCredentials(path)))
	}
	if path := os.Getenv("NATS_NKEY"); path != "" {
		opts = append(opts, secretFile("NATS_NKEY", func(o *nats.Options) error {
			opt, err := nats.NkeyOptionFromSeed(path)
			if err != nil {
				return err
			}
			return opt(o)
		}))
	}
	if path := os.Getenv("NATS_CA"); path != "" {
		opts = append(opts, nats.RootCAs(path))
	}
	if path := os.Getenv("NATS_CERT"); path != "" {
		opts = append(opts, secretFile("NATS_KEY", nats.ClientCert(path, os.Getenv("NATS_KEY"))))
	}
	return opts
}

// secretFile checks that a variable names a file before opt can quote it: it may hold the secret itself.
func secretFile(variable string, opt nats.Option) nats.Option {
	return func(o *nats.Options) error {
		f, err := os.Open(os.Getenv(variable))
		if err != nil {
			return fmt.Errorf("%s must name a file that can be read: %w", variable, errors.Unwrap(err))
		}
		_ = f.Close()
		if err := opt(o); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
		return nil
	}
}

func isUnreachable(err error) bool {
	var op *net.OpError
	return errors.Is(err, nats.ErrNoServers) || errors.Is(err, os.ErrDeadlineExceeded) || errors.As(err, &op) && op.Op == "dial"
}
