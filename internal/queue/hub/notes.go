package hub

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/wire"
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

// storeNotes makes a blob of each note in the body of an Ack, and enters it there.
func (h *Hub) storeNotes(ctx context.Context, body io.Reader, m *wire.Msg, t *localTalk) (err error) {
	if m.Body == 0 {
		m.Ack.Notes = nil
		return nil
	}
	if len(m.Ack.Notes) == 0 {
		m.Ack.Notes = []wire.Note{{Size: m.Body}}
	}
	// The reader's pings wait behind its notes.
	done := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(done)
	var stalled atomic.Bool
	wg.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(h.cfg.Lease / 4):
				if !stalled.Load() {
					h.keeper.do(func(*home.Home) { t.talk.Alive() })
				}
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
		upload := h.store.Begin("")
		upload.Waits = h.roomWarning("this reader's notes", t.Send)
		blob, err := upload.Append(ctx, watched{body, &stalled}, n.Size, true)
		if err != nil {
			upload.Abort()
			return err
		}
		m.Ack.Notes[i].Blobs, ids = []wire.Blob{blob}, append(ids, blob.ID)
	}
	return h.store.Sync(ctx, ids[len(ids)-1])
}

// watched is a reader that shows when it is waiting for its sender.
type watched struct {
	io.Reader
	stalled *atomic.Bool
}

func (w watched) Read(p []byte) (int, error) {
	// On a slow link it is nearly always inside a Read, so only a long one counts.
	defer w.stalled.Store(false)
	defer time.AfterFunc(time.Second, func() { w.stalled.Store(true) }).Stop()
	return w.Reader.Read(p)
}
