package link

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// Both ends send a greeting at once, in the clear, so that each can name a mismatch:
//
//	| magic: 8 | version: 1 | TLS follows: 1 |
//
// Then, inside TLS if there is any, both send their terms. A reader ignores
// fields after those that it knows.
//
//	| length of the rest: 1 | Compression: 1 | DeadAfter in ms: 4, big-endian | reads S2: 1, optional |
const (
	magic   = "\x89sslink\n"
	version = 1

	termsSize = 5
	// maxBanner is how much an ssh login script may print before the greeting. yamux itself would choke on such text.
	maxBanner = 64 << 10
)

// terms are what the two ends have agreed on.
type terms struct {
	compress  Compression // CompressAuto means S2, or zstd while the link is slow
	heartbeat time.Duration
}

func refusal(cause error) error { return fmt.Errorf("%w: %w", ErrRefused, cause) }

// handshake returns the connection that blocks travel on: sock, or TLS over it.
func handshake(ctx context.Context, sock *socket, cfg Config, client bool) (net.Conn, terms, error) {
	_ = sock.SetDeadline(time.Now().Add(cfg.HandshakeTimeout))
	stop := context.AfterFunc(ctx, func() { _ = sock.SetDeadline(time.Unix(1, 0)) })
	conn, t, err := negotiate(sock, cfg, client)
	switch {
	case !stop():
		err = context.Cause(ctx)
	case errors.Is(err, ErrRefused):
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the other end did not finish the handshake within %v", cfg.HandshakeTimeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.ErrClosedPipe):
		err = errors.New("the other end hung up during the handshake")
	}
	_ = sock.SetDeadline(time.Time{})
	return conn, t, err
}

func negotiate(sock *socket, cfg Config, client bool) (net.Conn, terms, error) {
	network := sock.LocalAddr().Network()
	secure := network != stdioNetwork && !cfg.Insecure
	if secure && cfg.Keys == nil {
		return nil, terms{}, refusal(ErrNoSecret)
	}
	greeting := append([]byte(magic), version, 0)
	if secure {
		greeting[len(magic)+1] = 1
	}
	if _, err := sock.Write(greeting); err != nil {
		return nil, terms{}, err
	}
	banner := 0
	if client && network == stdioNetwork {
		banner = maxBanner
	}
	if err := readGreeting(sock, secure, banner); err != nil {
		return nil, terms{}, err
	}

	var conn net.Conn = sock
	if secure {
		conn = tls.Server(sock, cfg.Keys.server)
		if client {
			conn = tls.Client(sock, cfg.Keys.client)
		}
	}
	t, err := agree(conn, cfg, sock.RemoteAddr())
	// This is the only way in which crypto/tls reports that the peer has rejected our key.
	if op := (*net.OpError)(nil); errors.Is(err, errWrongSecret) || errors.As(err, &op) && op.Op == "remote error" {
		err = refusal(errWrongSecret)
	}
	return conn, t, err
}

// readGreeting skips up to banner bytes before the magic. It reads a byte at a
// time, to refuse at the first wrong one and to take nothing that follows.
func readGreeting(r io.Reader, secure bool, banner int) error {
	var seen []byte
	var b [2]byte
	for matched := 0; matched < len(magic); {
		if _, err := io.ReadFull(r, b[:1]); err != nil {
			return err
		}
		seen = append(seen, b[0])
		switch b[0] {
		case magic[matched]:
			matched++
		case magic[0]: // which occurs nowhere else in the magic
			matched = 1
		default:
			matched = 0
		}
		if len(seen)-matched > banner {
			what := "the other end is not an ss-hub or one of its clients; check the address"
			if banner > 0 {
				line, _, _ := bytes.Cut(seen[:min(len(seen), 60)], []byte("\n"))
				what = fmt.Sprintf("the command printed %d KiB and no greeting; it began with %q", banner>>10, line)
			}
			return refusal(errors.New(what))
		}
	}
	if _, err := io.ReadFull(r, b[:]); err != nil {
		return err
	}
	switch {
	case b[0] != version:
		return refusal(fmt.Errorf("the other end speaks link version %d, and this one %d; upgrade the older", b[0], version))
	case secure && b[1] == 0:
		return refusal(errors.New("the other end is insecure, and this one has a secret; set SS_SECRET_FILE on both, or use --insecure and SS_INSECURE=1"))
	case !secure && b[1] != 0:
		return refusal(errors.New("the other end needs a secret, and this one is insecure; set SS_SECRET_FILE on both, and drop --insecure and SS_INSECURE"))
	}
	return nil
}

func agree(conn net.Conn, cfg Config, far net.Addr) (terms, error) {
	ours := binary.BigEndian.AppendUint32([]byte{termsSize + 1, byte(cfg.Compress)}, uint32(cfg.DeadAfter.Milliseconds()))
	ours = append(ours, 1)
	if _, err := conn.Write(ours); err != nil {
		return terms{}, err
	}
	var buf [255]byte
	if _, err := io.ReadFull(conn, buf[:1]); err != nil {
		return terms{}, err
	}
	theirs := buf[:buf[0]]
	if len(theirs) < termsSize {
		return terms{}, refusal(errors.New("the other end's handshake is damaged"))
	}
	if _, err := io.ReadFull(conn, theirs); err != nil {
		return terms{}, err
	}
	mode := max(cfg.Compress, Compression(theirs[0]))
	readsS2 := len(theirs) > termsSize && theirs[termsSize] == 1
	switch tcp, onTCP := far.(*net.TCPAddr); {
	case mode != CompressAuto:
	case onTCP && tcp.IP.IsLoopback():
		mode = CompressNone
	case onTCP || !readsS2:
		mode = CompressZstd
	}
	deadAfter := min(cfg.DeadAfter, time.Duration(binary.BigEndian.Uint32(theirs[1:]))*time.Millisecond)
	return terms{
		compress:  mode,
		heartbeat: min(max(deadAfter/8, 5*time.Millisecond), time.Second),
	}, nil
}
