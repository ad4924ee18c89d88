package hub

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/wire"
	"shellstreaming/internal/sys/backoff"
)

// sendNotes sends a Welcome, with the notes that it names as its body.
func (h *Hub) sendNotes(conn *wire.Conn, m wire.Msg) error {
	for _, blob := range m.Welcome.Notes {
		m.Body += blob.Size
	}
	if err := conn.Add(&m); err != nil {
		return err
	}
	for _, blob := range m.Welcome.Notes {
		if err := h.store.Send(blob.ID, conn, func(int64) error { return nil }); err != nil {
			return h.reportLoss(blob.ID, err)
		}
	}
	return nil
}

// storeNotes stores each note in the body of an Ack as a blob, and enters the blobs in the Ack.
func (h *Hub) storeNotes(ctx context.Context, body io.Reader, m *wire.Msg, t *localTalk) (err error) {
	if m.Body == 0 {
		m.Ack.Notes = nil
		return nil
	}
	if len(m.Ack.Notes) == 0 {
		m.Ack.Notes = []wire.Note{{Size: m.Body}}
	}
	// The reader's pings are stuck behind its notes, so renew its lease for as long as bytes keep coming.
	renewing, stop := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	var stalled atomic.Bool
	wg.Go(func() {
		for backoff.Sleep(renewing, h.cfg.Lease/4) == nil {
			if !stalled.Load() {
				h.home.do(func(*home.Home) { t.talk.Alive() })
			}
		}
	})
	var ids []wire.BlobID
	defer func() {
		if err != nil {
			h.store.Drop(ids...)
		}
	}()
	for i, n := range m.Ack.Notes {
		upload := h.store.Begin("", h.roomWarning("this reader's notes", t.Send))
		blob, err := upload.Append(ctx, stallWatcher{body, &stalled}, n.Size, true)
		if err != nil {
			upload.Abort()
			return err
		}
		m.Ack.Notes[i].Blobs, ids = []wire.Blob{blob}, append(ids, blob.ID)
	}
	return h.store.Sync(ctx, ids[len(ids)-1])
}

// stallWatcher is a Reader that sets stalled while its sender is silent.
type stallWatcher struct {
	io.Reader
	stalled *atomic.Bool
}

func (w stallWatcher) Read(p []byte) (int, error) {
	// On a slow link nearly all time is spent inside Read, so only a long Read counts as a stall.
	defer w.stalled.Store(false)
	defer time.AfterFunc(time.Second, func() { w.stalled.Store(true) }).Stop()
	return w.Reader.Read(p)
}
