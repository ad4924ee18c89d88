package hub

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/disk"
)

// socket is the Unix socket on which a hub serves its own host. Only one hub holds a path, and only its user can
// connect.
type socket struct {
	path     string
	lock     io.Closer
	listener *net.UnixListener
	// file identifies the socket's file, in case another takes its path.
	file os.FileInfo
}

func openSocket(path string) (*socket, error) {
	lock, err := disk.OS{}.Lock(path + ".lock")
	if errors.Is(err, disk.ErrLocked) {
		return nil, errTaken(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve %s: %w; set SS_HUB to a path in a folder of your own", path, err)
	}
	s := &socket{path: path, lock: lock}
	if err := s.listen(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func errTaken(path string) error {
	return fmt.Errorf("a hub is running at %s already; stop it with ss-hub stop, or give this one another SS_HUB", path)
}

func (s *socket) listen() (err error) {
	if info, err := os.Lstat(s.path); err == nil && info.Mode().Type() != os.ModeSocket {
		return fmt.Errorf("%s is there, and is no socket; set SS_HUB to another path", s.path)
	}
	// Some cleaners of /tmp remove a hub's lock file and spare its socket.
	if conn, err := net.Dial("unix", s.path); err == nil {
		_ = conn.Close()
		return errTaken(s.path)
	}
	_ = os.Remove(s.path) // left by a hub that was killed
	s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: s.path, Net: "unix"})
	if err != nil {
		return err
	}
	s.listener.SetUnlinkOnClose(false) // by then the path may be another hub's
	s.file, err = os.Lstat(s.path)
	if err != nil {
		return err
	}
	return os.Chmod(s.path, 0o600)
}

// inPlace reports whether the path still leads to this socket, and when the socket's file was last touched.
func (s *socket) inPlace() (touched time.Time, ok bool) {
	info, err := os.Lstat(s.path)
	if err != nil || !os.SameFile(info, s.file) {
		return time.Time{}, false
	}
	return info.ModTime(), true
}

// touch protects the hub's files from the programs that clean /tmp, which remove files by age.
func (s *socket) touch() {
	now := unix.NsecToTimeval(time.Now().UnixNano())
	for _, suffix := range []string{"", ".lock", ".log"} {
		_ = unix.Lutimes(s.path+suffix, []unix.Timeval{now, now})
	}
}

func (s *socket) close() error {
	if _, ok := s.inPlace(); ok {
		_ = os.Remove(s.path)
	}
	if s.listener != nil {
		_ = s.listener.Close()
	}
	lock := s.lock
	*s = socket{}
	if lock == nil {
		return nil
	}
	return lock.Close()
}

// keepSocket makes the socket again whenever it has been removed. Without it nobody could reach the hub, or stop it.
func (h *Hub) keepSocket() {
	said := false
	for backoff.Sleep(h.stopping, time.Second/2) == nil {
		if touched, ok := h.socket.inPlace(); ok {
			if time.Since(touched) > time.Hour {
				h.socket.touch()
			}
			continue
		}
		err := h.reopenSocket()
		if err != nil && !said {
			h.cfg.Log.Warn("the socket has been removed, and cannot be made again yet: " + err.Error())
		}
		said = err != nil
	}
}

func (h *Hub) reopenSocket() (err error) {
	_ = h.socket.close()
	path := h.cfg.Socket
	if h.cfg.Locate != nil {
		path, err = h.cfg.Locate()
		if err != nil {
			return err
		}
	}
	s, err := openSocket(path)
	if err != nil {
		return err
	}
	h.socket = s
	listener := s.listener
	h.spawn(func() { h.serveLocal(listener) })
	return nil
}
