// Package hub is the server that holds a host's queues.
//
// Every hub stores the batches that are written to it (package store), and keeps them until they are acknowledged. The
// hub that joined no other is also the home: it alone keeps the books of all queues, and decides which reader gets
// which batch (package home, run by runner.go). The home handles only the names of batches; a reader's hub fetches the
// bytes from the hub that holds them (batches.go, fetch.go). So records need not pass through the home, but all queues
// wait while it cannot be reached. Hubs do not replicate, and run no command for anyone.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/link"
	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/spool"
	"shellstreaming/internal/queue/hub/store"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/disk"
)

// Config sets up a hub.
type Config struct {
	// Socket is the path to serve. Listen is a TCP address to serve too, and Join that of another hub.
	Socket, Listen, Join string
	// Locate, if set, says where to serve after Socket has been removed, perhaps with its folder.
	Locate func() (string, error)
	// Dir, if set, keeps the queues, on FS (by default the real one).
	Dir string
	FS  disk.FS
	// MaxDisk is by default 80% of what is free.
	MaxMemory, MaxDisk int64
	Lease              time.Duration
	MaxDeliveries      int
	Link               link.Config
	Log                stream.Log
}

// Hub is a running hub.
type Hub struct {
	cfg     Config
	started time.Time
	self    wire.Member
	store   *store.Store
	// socket belongs to keepSocket while the hub runs.
	socket *socket
	// home and ownLink are set only if this hub is the home.
	home    *runner
	ownLink *home.Link
	peers   *peers

	// stopping ends when the hub is asked to stop, and ctx ends later, when it does stop.
	ctx, stopping context.Context
	cancel        context.CancelFunc
	stop          context.CancelCauseFunc
	workers       sync.WaitGroup
	clients       atomic.Int64
	// release closes what start has opened. Wait calls these functions in reverse order.
	release []func() error

	mu sync.Mutex
	// stoppers are clients that have asked the hub to stop, and wait until it has.
	stoppers []*wire.Conn
	refusals int
	refused  time.Time
}

var errStopped = errors.New("the hub has stopped")

// Start returns a hub that is ready for clients. Wait must follow.
func Start(cfg Config) (*Hub, error) {
	h := &Hub{cfg: cfg, started: time.Now()}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.stopping, h.stop = context.WithCancelCause(h.ctx)
	if err := h.start(); err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, nil
}

func (h *Hub) start() error {
	var err error
	h.socket, err = openSocket(h.cfg.Socket)
	if err != nil {
		return err
	}
	h.release = append(h.release, func() error { return h.socket.close() })
	h.self.Host, _ = os.Hostname()
	h.self.Seat = h.self.Host + " " + h.cfg.Socket
	var tcp net.Listener
	if h.cfg.Listen != "" {
		tcp, err = Listen(h.cfg.Listen)
		if err != nil {
			return err
		}
		h.release = append(h.release, func() error { _ = tcp.Close(); return nil })
		h.self.Address = tcp.Addr().String()
	}
	if err := h.openStorage(); err != nil {
		return err
	}
	h.self.ID = h.store.ID()
	h.peers = &peers{h: h, all: map[frame.ID]*peer{}, homeAddress: h.cfg.Join, left: make(chan struct{}, 1)}
	if h.home != nil {
		own := h.self
		own.Seat = "home"
		h.home.do(func(m *home.Home) { h.ownLink = m.Join(own, h.store.Inventory(), ownPort{h}) })
		h.workers.Go(func() { h.home.tick(h.ctx) })
		h.workers.Go(func() { h.fail(h.home.journal(h.ctx)) })
	}
	local := h.socket.listener
	h.workers.Go(func() { h.serveLocal(local) })
	h.workers.Go(h.keepSocket)
	if tcp != nil {
		h.workers.Go(func() {
			link.Serve(h.ctx, tcp, h.cfg.Link, func(s *link.Session) { h.serveSession(&session{Session: s}) }, h.reportRefusal)
		})
	}
	if h.home == nil {
		return h.peers.joinHome()
	}
	return nil
}

// Listen opens a TCP address, or says why it cannot. It waits a moment for a hub that has just been killed to let go of it.
func Listen(address string) (net.Listener, error) {
	ln, err := net.Listen("tcp", address)
	for began := time.Now(); errors.Is(err, syscall.EADDRINUSE) && time.Since(began) < disk.LockPatience; {
		time.Sleep(10 * time.Millisecond)
		ln, err = net.Listen("tcp", address)
	}
	if op := new(net.OpError); errors.As(err, &op) {
		err = fmt.Errorf("cannot listen on %s: %w; choose another port, or an address of this host", address, op.Err)
	}
	return ln, err
}

// reportRefusal warns of a connection that was refused. In a flood of them it warns once in ten seconds.
func (h *Hub) reportRefusal(from net.Addr, why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusals++
	if time.Since(h.refused) < 10*time.Second {
		return
	}
	text := fmt.Sprintf("refused %v: %v", from, why)
	if h.refusals > 1 {
		text += fmt.Sprintf(" (and %d others)", h.refusals-1)
	}
	h.cfg.Log.Warn(text)
	h.refusals, h.refused = 0, time.Now()
}

// Address is where the hub serves TCP, if it does.
func (h *Hub) Address() string { return h.self.Address }

// Stop makes Wait return.
func (h *Hub) Stop() { h.stop(errStopped) }

// fail stops the hub if err says that its folder cannot be written. It ignores all other errors.
func (h *Hub) fail(err error) {
	if errors.As(err, new(store.UnwritableError)) || errors.Is(err, errBooks) {
		h.stop(fmt.Errorf("cannot write to %s: %w; what was confirmed is safe, and the hub can be started again", h.cfg.Dir, err))
	}
}

// Wait returns once the hub has been stopped, or has failed, and has let go of everything.
func (h *Hub) Wait() error {
	<-h.stopping.Done()
	err := context.Cause(h.stopping)
	if errors.Is(err, errStopped) {
		err = nil
	}
	if loss := h.lossWarning(); loss != "" {
		h.cfg.Log.Warn(loss)
	}
	// A hub with no folder loses its queues when it stops, so tell the clients not to wait for its return.
	if !h.store.Durable() {
		if h.home != nil {
			h.home.do((*home.Home).Shutdown)
		} else {
			h.peers.leaveHome()
		}
		h.awaitClients()
	}
	if closeErr := h.close(); err == nil {
		err = closeErr
	}
	return err
}

// lossWarning names the queues that would lose batches if the hub stopped now. It is empty if there are none.
func (h *Hub) lossWarning() string {
	held := h.store.Inventory()
	delete(held, "") // notes
	if len(held) == 0 || h.store.Durable() {
		return ""
	}
	names := slices.Sorted(maps.Keys(held))
	if len(names) > 5 {
		names = append(names[:5], "and more")
	}
	return fmt.Sprintf("the unfinished batches of these queues are lost: %s; with --dir a hub keeps them", strings.Join(names, ", "))
}

// awaitClients gives clients a moment to read their last message.
func (h *Hub) awaitClients() {
	for range 400 {
		if h.clients.Load() == 0 {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (h *Hub) close() (err error) {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.workers.Wait()
	for _, release := range slices.Backward(h.release) {
		err = errors.Join(err, release())
	}
	for _, conn := range h.stoppers {
		conn.Close()
	}
	return err
}

// spawn runs job as one of the hub's workers, unless the hub has ended.
func (h *Hub) spawn(job func()) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return false
	}
	h.workers.Go(job)
	return true
}

// handleFromHome carries out a message from the home.
func (h *Hub) handleFromHome(m *wire.Msg) {
	h.store.Drop(m.Drop...)
	h.store.Taken(m.Taken...)
	if m.Roster != nil {
		h.peers.setRoster(m.Roster)
	}
}

// ownPort delivers the home's messages to the hub that the home runs in.
type ownPort struct{ h *Hub }

func (p ownPort) Send(m *wire.Msg) { p.h.handleFromHome(m) }
func (ownPort) Close()             {}

// openStorage makes the store and, on the home, the books. With --dir each of them has its own log, so that batches can
// never use up the room that is needed to acknowledge them.
func (h *Hub) openStorage() (err error) {
	cfg := &h.cfg
	if cfg.Join == "" {
		h.home = newRunner(home.Config{Lease: cfg.Lease, MaxDeliveries: cfg.MaxDeliveries, Journal: cfg.Dir != ""}, cfg.Log)
	}
	if cfg.Dir == "" {
		h.store = store.New(cfg.MaxMemory)
		return nil
	}
	defer func() {
		if errors.Is(err, disk.ErrLocked) {
			err = fmt.Errorf("%s is in use by another hub; give each its own --dir", cfg.Dir)
		}
	}()
	if cfg.MaxDisk == 0 {
		cfg.MaxDisk, err = defaultMaxDisk(cfg.Dir)
		if err != nil {
			return fmt.Errorf("cannot keep queues in %s: %w", cfg.Dir, err)
		}
	}
	segment := min(max(cfg.MaxDisk/64, 8<<10), 1<<20)
	h.store, err = store.Open(filepath.Join(cfg.Dir, "batches"), cfg.MaxMemory, spool.Options{FS: cfg.FS, MaxBytes: max(cfg.MaxDisk-4*segment, 1)})
	if err != nil {
		return err
	}
	h.release = append(h.release, h.store.Close)
	if h.home == nil {
		return nil
	}
	if err := h.home.open(filepath.Join(cfg.Dir, "books"), spool.Options{FS: cfg.FS, SegmentBytes: segment}); err != nil {
		return err
	}
	h.release = append(h.release, h.home.log.Close)
	return nil
}

// defaultMaxDisk is 80% of what would be free if dir were empty.
func defaultMaxDisk(dir string) (int64, error) {
	if err := (disk.OS{}).MkdirAll(dir); err != nil {
		return 0, err
	}
	room, err := disk.Free(dir)
	for _, log := range []string{"batches", "books"} {
		_ = filepath.WalkDir(filepath.Join(dir, log), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil {
					room += info.Size()
				}
			}
			return nil
		})
	}
	return max(room/5*4, 1), err
}
