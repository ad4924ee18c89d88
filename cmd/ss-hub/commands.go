package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/link"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/client"
	"shellstreaming/internal/queue/hub/view"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/posix"
)

func output(text string) error {
	_, err := io.WriteString(os.Stdout, text)
	return posix.WriteError(err)
}

var errInterrupted = errors.New("interrupted")

// ask sends this user's hub one request, and returns its answer.
func ask(t *cli.Tool, hello wire.Hello) (*wire.Msg, error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, _ = chans.Receive(ctx, t.Stop)
		cancel()
	}()
	c := client.New(client.Address{}, t.Log)
	defer c.Close()
	m, err := c.Ask(ctx, hello)
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	return m, err
}

func askStatus(t *cli.Tool) (*wire.Status, error) {
	m, err := ask(t, wire.Hello{Role: wire.RoleStatus})
	if err != nil {
		return nil, err
	}
	if m.Status == nil {
		return nil, errors.New("the hub has sent no status")
	}
	return m.Status, nil
}

func status(t *cli.Tool, o options) error {
	if o.json && o.dot || o.watch && (o.json || o.dot) {
		return cli.Usagef("choose one of --json, --dot and --watch")
	}
	if o.watch {
		return watch(t)
	}
	s, err := askStatus(t)
	switch {
	case err != nil:
		return err
	case o.json:
		return posix.WriteError(json.NewEncoder(os.Stdout).Encode(s))
	case o.dot:
		return output(view.Dot(s))
	}
	return output(view.Table(s, style()))
}

func style() view.Style {
	return view.Style{Colour: cli.IsTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// watch draws the table each second, until a signal. It outlasts a hub that restarts.
func watch(t *cli.Tool) error {
	look := style()
	var drawn time.Time
	for {
		s, err := askStatus(t)
		var text string
		switch {
		case errors.Is(err, errInterrupted):
			return nil
		case err != nil && drawn.IsZero():
			return err
		case err != nil:
			text = cli.Printable(err.Error()) + "\n"
		default:
			look.Since = time.Since(drawn)
			text = view.Table(s, look)
		}
		look.Before, drawn = s, time.Now()
		if size, err := unix.IoctlGetWinsize(int(os.Stdout.Fd()), unix.TIOCGWINSZ); err == nil && os.Getenv("TERM") != "dumb" {
			text = view.Screen(text, int(size.Col), int(size.Row))
		} else {
			text += "\n"
		}
		if err := output(text); err != nil {
			return err
		}
		select {
		case <-t.Stop:
			return nil
		case <-time.After(time.Second):
		}
	}
}

func remove(t *cli.Tool, names []string) error {
	if len(names) == 0 {
		return cli.Usagef("rm needs the name of a queue; ss-hub status lists them")
	}
	for i, name := range names {
		names[i] = queue.InJob(os.Getenv("SS_JOB"), strings.TrimPrefix(name, "ss:"))
		if err := queue.CheckName(names[i]); err != nil {
			return stream.Usage(err)
		}
	}
	var failed error
	for _, name := range names {
		if _, err := ask(t, wire.Hello{Role: wire.RoleRemove, Queue: name}); err != nil {
			if failed != nil {
				t.Warn(failed.Error())
			}
			failed = err
		}
	}
	return failed
}

func stop(t *cli.Tool, all bool) (err error) {
	var unstopped []wire.Unstopped
	if all {
		unstopped, err = stopOthers(t)
		if err != nil {
			return err
		}
	}
	_, err = ask(t, wire.Hello{Role: wire.RoleStop})
	if len(unstopped) == 0 {
		return err
	}
	var list []string
	for _, u := range unstopped {
		list = append(list, fmt.Sprintf("%s (%s)", u.Hub, u.Why))
	}
	slices.Sort(list)
	return errors.Join(err, fmt.Errorf("could not stop the hub on %s; run ss-hub stop there", strings.Join(list, ", nor on ")))
}

// stopOthers stops the hubs that this user's hub is joined to, and returns those that it could not stop.
func stopOthers(t *cli.Tool) (unstopped []wire.Unstopped, err error) {
	// A home of an earlier release says that it does not know a request only if that names a queue.
	m, refusal := ask(t, wire.Hello{Role: wire.RoleStopOthers, Queue: "all"})
	if refusal == nil {
		return m.Unstopped, nil
	}
	if errors.Is(refusal, errInterrupted) {
		return nil, refusal
	}
	s, err := askStatus(t)
	if err != nil {
		return nil, refusal
	}
	if len(s.Peers) > 0 {
		t.Warn("the home hub must stop the others, but " + refusal.Error())
	}
	for _, p := range s.Peers {
		unstopped = append(unstopped, wire.Unstopped{Hub: p.Address, Why: "it has not been told"})
	}
	return unstopped, nil
}

func keygen() error { return output(link.NewSecret() + "\n") }

// attach serves a link on stdin and stdout, for a client at the far end of ssh,
// and joins each of its streams to the hub's socket. It outlasts a hub that restarts.
func attach(t *cli.Tool) error {
	if cli.IsTerminal(os.Stdin) {
		return cli.Usagef("attach is what an ssh:// endpoint runs on the far host; to look at the hub, use ss-hub status")
	}
	path, err := client.Socket()
	if err != nil {
		return err
	}
	if !awaitHub(path) {
		return fmt.Errorf("no hub is running at %s on %s; start one there with: ss-hub -d", path, t.Self.Host)
	}
	conn, err := link.Stdio()
	if err != nil {
		return err
	}
	s, err := link.Server(t.Context(), conn, link.Config{MaxStreams: client.MaxStreams})
	if err != nil {
		return err
	}
	go func() {
		<-t.Stop
		_ = s.Close()
	}()
	defer s.Close()
	for {
		st, err := s.Accept()
		if err != nil {
			return nil // the client can explain the failure better
		}
		go splice(st, path)
	}
}

func awaitHub(path string) bool {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
			return true
		}
	}
	return false
}

func splice(st *link.Stream, path string) {
	defer st.Close()
	conn, err := net.Dial("unix", path)
	if err != nil {
		return
	}
	wire.Widen(conn)
	var wg sync.WaitGroup
	wg.Go(func() {
		// Close only this direction: after a failed write, the hub's last message must still be read.
		_ = wire.Copy(conn, st)
		_ = conn.(*net.UnixConn).CloseWrite()
	})
	_ = wire.Copy(st, conn)
	_ = conn.Close()
	_ = st.Close()
	wg.Wait()
}
