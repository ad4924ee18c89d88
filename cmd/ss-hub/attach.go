package main

import (
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/link"
	"shellstreaming/internal/queue/hub/client"
	"shellstreaming/internal/queue/hub/wire"
)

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
	s, err := link.Server(t.Context(), link.Stdio(os.Stdin, os.Stdout), link.Config{MaxStreams: client.MaxStreams})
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
			return nil // the client knows more of why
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
		// After a failed write, the hub's last word is still to be read.
		_ = wire.Copy(conn, st)
		_ = conn.(*net.UnixConn).CloseWrite()
	})
	_ = wire.Copy(st, conn)
	_ = conn.Close()
	_ = st.Close()
	wg.Wait()
}
