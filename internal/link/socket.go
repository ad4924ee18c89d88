package link

import (
	"net"
	"sync"
	"sync/atomic"
)

// socket is the bottom layer. It counts bytes, and gathers what is written
// between hold and release into one system call: TLS writes 16 KiB at a time.
type socket struct {
	net.Conn
	sent, received, writes atomic.Uint64

	mu      sync.Mutex
	holding bool
	held    []byte
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.received.Add(uint64(n))
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding {
		s.held = append(s.held, p...)
		return len(p), nil
	}
	return s.send(p)
}

func (s *socket) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = true
}

func (s *socket) release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.send(s.held)
	s.holding, s.held = false, s.held[:0]
	return err
}

func (s *socket) send(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.sent.Add(uint64(n))
	s.writes.Add(1)
	return n, err
}
