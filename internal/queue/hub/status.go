package hub

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/wire"
)

// statusPatience is how long a hub waits for the home's part of its status.
const statusPatience = 3 * time.Second

// Status describes the hub, its links and all queues. Without the home it shows the queues that have batches here.
func (h *Hub) Status(ctx context.Context) *wire.Status {
	s := &wire.Status{Hub: wire.HubStatus{
		Host: h.self.Host, PID: os.Getpid(), Address: h.self.Address, Home: h.home != nil,
		MaxMemory: h.cfg.MaxMemory, MaxDisk: h.cfg.MaxDisk, Dir: h.cfg.Dir,
	}}
	s.Hub.Memory, s.Hub.Disk = h.store.Usage()
	s.Queues = h.queues(ctx)
	if s.Queues == nil {
		lost := "the lost home hub at " + h.peers.address()
		s.Hub.Trouble = fmt.Sprintf("all queues wait for %s; only the batches on this hub are shown", lost)
		s.Queues = []wire.QueueStatus{}
		here := h.store.Inventory()
		for _, name := range slices.Sorted(maps.Keys(here)) {
			s.Queues = append(s.Queues, wire.QueueStatus{Name: name, Waiting: len(here[name]), WaitsFor: lost})
		}
	}
	s.Peers = h.peers.status()
	return s
}

func (h *Hub) queues(ctx context.Context) (list []wire.QueueStatus) {
	if h.home != nil {
		h.home.do(func(m *home.Home) { list = m.Status() })
		return list
	}
	up, err := h.peers.callHome(&wire.Hello{Role: wire.RoleStatus})
	if err != nil {
		return nil
	}
	defer up.Close()
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	defer context.AfterFunc(ctx, up.Close)()
	if m, err := up.Receive(); err == nil && m.Status != nil {
		return m.Status.Queues
	}
	return nil
}
