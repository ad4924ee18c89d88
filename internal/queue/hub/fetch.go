package hub

import (
	"context"
	"errors"
	"net"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/store"
	"shellstreaming/internal/queue/hub/wire"
)

// fetchers are one reader's conversations with the hubs that hold its batches. Each reader has its own, so that a
// stalled reader holds up no other.
type fetchers map[frame.ID]*wire.Conn

// ask requests batches of one holder, and returns where they will arrive. The conversation lasts until ctx ends.
func (f fetchers) ask(ctx context.Context, p *peers, deals []wire.Deal) (*wire.Conn, error) {
	if ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	holder := deals[0].Holder
	if f[holder] == nil {
		conn, err := p.callHolder(holder)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, conn.Close)
		f[holder] = conn
	}
	ids := make([]wire.BlobID, len(deals))
	for i, d := range deals {
		ids[i] = d.Blob.ID
	}
	return f[holder], f[holder].Send(&wire.Msg{Fetch: ids})
}

// serveFetch sends another hub the blobs that it asks for. The home also passes
// fetches on, between hubs that have no link of their own.
func (h *Hub) serveFetch(conn *wire.Conn, hello *wire.Hello) error {
	if hello.Hub.ID != h.self.ID {
		if h.home == nil {
			return conn.Send(&wire.Msg{Error: "it was asked of the wrong hub"})
		}
		holder, err := h.peers.callHolder(hello.Hub.ID)
		if err != nil {
			return conn.Send(&wire.Msg{Error: err.Error()})
		}
		return relay(conn, holder, false)
	}
	for {
		m, err := conn.Receive()
		if err != nil {
			return err
		}
		for _, id := range m.Fetch {
			if err := h.sendBlob(conn, id, wire.Msg{}); err != nil {
				return err
			}
		}
		if err := conn.Flush(); err != nil {
			return err
		}
	}
}

// sendBlob sends m with a blob as its body. It reports an unreadable blob to the home, which knows if that matters.
func (h *Hub) sendBlob(conn *wire.Conn, id wire.BlobID, m wire.Msg) error {
	err := h.store.Send(id, conn, func(size int64) error {
		m.Body = size
		return conn.Add(&m)
	})
	return h.reportLoss(id, err)
}

// reportLoss tells the home if err says that the blob is missing or unreadable. It returns err.
func (h *Hub) reportLoss(id wire.BlobID, err error) error {
	if h.ctx.Err() == nil && blobLost(err) {
		report := &wire.Msg{Lost: &wire.Lost{Blob: id, Why: err.Error()}}
		if h.home != nil {
			h.home.do(func(*home.Home) { h.ownLink.Handle(report) })
		} else {
			h.peers.tellHome(report)
		}
	}
	return err
}

// blobLost reports whether err is the fault of a blob, and not of the connection that it was sent on.
func blobLost(err error) bool {
	return errors.Is(err, store.ErrMissing) || errors.As(err, new(store.UnreadableError))
}
