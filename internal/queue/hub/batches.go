package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/store"
	"shellstreaming/internal/queue/hub/wire"
)

// serveWriter stores a writer's batches on this hub, and tells the home of each batch once it is safe.
func (h *Hub) serveWriter(ctx context.Context, conn *wire.Conn, up upstream, name string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Once the writer has gone, the batches that it has sent are still committed, but no upload waits for room.
	present, gone := context.WithCancel(ctx)
	defer gone()
	var sending sync.Mutex
	tell := func(m *wire.Msg) {
		sending.Lock()
		defer sending.Unlock()
		if conn.Send(m) != nil {
			gone()
		}
	}
	stored := newMailbox[*wire.Msg]()
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		defer up.Close()
		h.commit(ctx, stored, up)
	})
	wg.Go(func() {
		defer conn.Close()
		defer cancel()
		for {
			m, err := up.Receive()
			if err != nil {
				return
			}
			tell(m)
			if m.Error != "" {
				return
			}
		}
	})
	defer stored.Close()
	if queue.CheckName(name) != nil {
		<-ctx.Done() // the home says why
		return nil
	}

	var upload *store.Upload
	defer func() { upload.Abort() }()
	waits := h.roomWarning("queue "+name, tell)
	for {
		m, err := conn.Receive()
		if err != nil {
			return err
		}
		if m.Body > 0 || m.Put != nil {
			if upload == nil {
				upload = h.store.Begin(name, waits)
			}
			blob, err := upload.Append(present, conn, m.Body, m.Put != nil)
			if err != nil {
				return err
			}
			if m.Put == nil {
				continue
			}
			m.Put.Blob = blob
		}
		upload.Abort()
		upload = nil
		stored.AwaitShort()
		stored.Send(&wire.Msg{Seq: m.Seq, Header: m.Header, Put: m.Put, End: m.End})
	}
}

// commit passes a writer's requests to the home in order, each batch after its fsync. Once the home may have heard of a
// blob, only the home may order it dropped, which it does at the latest when this hub joins again.
func (h *Hub) commit(ctx context.Context, stored *mailbox[*wire.Msg], up upstream) {
	var err error
	for {
		m, end := stored.Receive()
		if end != nil {
			_ = up.Flush()
			return
		}
		if err == nil && m.Put != nil {
			err = h.store.Sync(ctx, m.Put.Blob.ID)
			h.fail(err)
		}
		if err != nil {
			if m.Put != nil {
				h.store.Drop(m.Put.Blob.ID)
			}
			continue
		}
		if err = up.Add(m); err == nil && (h.store.Durable() || stored.Empty()) {
			err = up.Flush()
		}
	}
}

// roomWarning returns a function for Store.Begin that tells the client, once, why it waits for room.
func (h *Hub) roomWarning(what string, tell func(*wire.Msg)) func(error, time.Duration) {
	said := false
	var probed time.Time
	return func(why error, waited time.Duration) {
		// The hub reads nothing while an upload waits, so only a write can show that the client has gone.
		if time.Since(probed) >= time.Second {
			probed = time.Now()
			tell(new(wire.Msg))
		}
		// Full memory is the normal way to slow a fast writer, so it is worth a warning only if it lasts.
		patience, cure := time.Second, ""
		if errors.Is(why, store.ErrMemoryFull) {
			patience, cure = 10*time.Second, "; ss-hub status shows who reads"
		}
		if !said && waited >= patience {
			said = true
			tell(&wire.Msg{Warn: fmt.Sprintf("waiting until the hub on %s has room for %s: %v%s", h.self.Host, what, why, cure)})
		}
	}
}

// delivery is an event on its way to a reader.
type delivery struct {
	msg *wire.Msg
	// from is the connection on which the batches of msg will arrive, if another hub holds them.
	from  *wire.Conn
	asked time.Time
}

// serveEvents sends a reader its events, and adds the bytes to each batch that the home deals. It asks other hubs for
// their batches at once, so that those are on their way while earlier ones go out.
func (h *Hub) serveEvents(conn *wire.Conn, up upstream) error {
	deliveries := newMailbox[delivery]()
	fetching, stopFetching := context.WithCancel(context.Background())
	sources := fetchers{}
	hangUp := func() {
		conn.Close()
		up.Close()
		deliveries.Close()
		stopFetching()
	}
	ask := func() error {
		for {
			m, err := up.Receive()
			if err != nil {
				return err
			}
			d := delivery{msg: m, asked: time.Now()}
			if len(m.Deals) > 0 && m.Deals[0].Holder != 0 && m.Deals[0].Holder != h.self.ID {
				d.from, err = sources.ask(fetching, h.peers, m.Deals)
				if err != nil {
					return err
				}
			}
			deliveries.Send(d)
		}
	}
	deliver := func() error {
		for {
			idle := deliveries.Empty()
			if idle {
				if err := conn.Flush(); err != nil {
					return err
				}
			}
			d, err := deliveries.Receive()
			if err == nil {
				err = h.deliver(conn, d, idle)
			}
			if err != nil {
				return err
			}
		}
	}
	return bothWays(hangUp, func() error { return bothWays(hangUp, ask, deliver) }, func() error {
		_, err := conn.Receive() // the client sends nothing here, so this only waits for it to hang up
		return err
	})
}

func (h *Hub) deliver(conn *wire.Conn, d delivery, idle bool) error {
	if len(d.msg.Deals) == 0 {
		return conn.Add(d.msg)
	}
	for i, deal := range d.msg.Deals {
		m := wire.Msg{Batch: &wire.Deal{Ticket: deal.Ticket, Alone: deal.Alone, Suspect: deal.Suspect}}
		var err error
		switch {
		case deal.Holder == 0:
			m.Body = int64(len(deal.Stub))
			if err = conn.Add(&m); err == nil {
				_, err = conn.Write(deal.Stub)
			}
		case d.from == nil:
			err = h.sendBlob(conn, deal.Blob.ID, m)
		default:
			if !d.from.Ready() {
				_ = conn.Flush()
			}
			var answer *wire.Msg
			answer, err = d.from.Receive()
			if err != nil {
				return err
			}
			if answer.Body != deal.Blob.Size {
				return fmt.Errorf("cannot fetch a batch: %s: %w", answer.Error, io.ErrUnexpectedEOF)
			}
			m.Body = answer.Body
			if idle && i == 0 {
				m.Batch.Fetch = time.Since(d.asked)
			}
			if err = conn.Add(&m); err == nil {
				err = wire.Copy(conn, d.from)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
