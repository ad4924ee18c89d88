package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/sys/backoff"
)

const (
	maxChunk = natsconn.MaxBurst
	// A member has at most this much on its way to or from the server.
	bytesInFlight  = natsconn.MaxInFlight
	chunksInFlight = 256

	sweepEvery = 200 * time.Millisecond
	holeAfter  = time.Second
)

func (b *Backend) chunkSize() int {
	const slack = 512 // for headers, and for the few bytes that S2 adds to what it cannot shrink
	return int(min(max(b.Bulk.Conn().MaxPayload(), 2*slack)-slack, maxChunk))
}

// weight is how much of bytesInFlight a chunk takes. Small chunks count for more, which bounds their number.
func weight(size int64) int64 { return min(max(size, bytesInFlight/chunksInFlight), maxChunk) }

func (q *streams) chunkSubject(member frame.ID) string { return q.subject("chunk." + member.String()) }

// buffers hold frames and chunks on their way to the server.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// upload stores a chunk as an S2 block, and returns its number. Compressing text costs less than the client and the
// server would spend on copying it, even on loopback.
func (s *membership) upload(chunk []byte) (seq uint64, err error) {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = s2.Encode((*buf)[:cap(*buf)], chunk)
	// The id keeps the server from storing a second copy when only its answer was lost.
	number := s.chunkCount.Add(1)
	b := s.q.b
	err = s.q.retry(s.ctx, b.Upload(int64(len(*buf))), func(ctx context.Context) error {
		id := js.WithMsgID(fmt.Sprintf("%s-%x", s.id, number))
		stored, err := b.Bulk.PublishMsg(ctx, &nats.Msg{Subject: s.q.chunkSubject(s.id), Data: *buf}, id, js.WithRetryAttempts(0))
		switch {
		case err == nil && stored.Sequence == 0:
			return natsconn.ErrUndecided
		case err == nil:
			seq = stored.Sequence
		case natsconn.IsFull(err):
			number = s.chunkCount.Add(1)
		}
		return err
	})
	return seq, err
}

// appendChunk appends the chunk that a downloaded block stands for.
func appendChunk(dst, block []byte) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil || size > maxChunk {
		return dst, s2.ErrCorrupt
	}
	at := len(dst)
	dst = slices.Grow(dst, size)[:at+size]
	_, err = s2.Decode(dst[at:], block)
	return dst, err
}

// download returns a chunk's block. It first asks any replica, which is fast. But that replica may lag, or be on a host
// that has gone silent, so after a failure it asks the leader.
func (s *membership) download(seq uint64, size int64) (data []byte, err error) {
	b := s.q.b
	how := b.Download(size)
	if time.Now().Unix() >= s.leaderOnlyUntil.Load() {
		var msg *js.RawStreamMsg
		err := how(s.ctx, 0, func(ctx context.Context) (err error) {
			msg, err = s.q.chunks.GetMsg(ctx, seq)
			return err
		})
		if err == nil {
			return msg.Data, nil
		}
		if errors.Is(err, context.DeadlineExceeded) {
			s.leaderOnlyUntil.Store(time.Now().Add(time.Minute).Unix())
		}
	}
	name, start := s.q.chunks.CachedInfo().Config.Name, time.Now()
	err = s.q.retry(s.ctx, how, func(ctx context.Context) (err error) {
		data, err = b.askLeader(ctx, name, seq)
		if natsconn.Code(err) == js.JSErrCodeMessageNotFound && time.Since(start) > lostAfter {
			return natsconn.Final{Err: fmt.Errorf("queue %s is damaged: JetStream has lost message %d of stream %s", s.q.name, seq, name)}
		}
		return err
	})
	return data, err
}

// askLeader is GetMsg as the client does it for a stream that allows no direct reads.
func (b *Backend) askLeader(ctx context.Context, stream string, seq uint64) ([]byte, error) {
	reply, err := b.Bulk.Conn().RequestWithContext(ctx, b.APIPrefix()+"STREAM.MSG.GET."+stream, fmt.Appendf(nil, `{"seq":%d}`, seq))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Error   *js.APIError
		Message struct{ Data []byte }
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil || answer.Error == nil {
		return answer.Message.Data, err
	}
	return nil, answer.Error
}

// sweep deletes this member's trash, the chunks that its steps have made needless. The server drops the start of a
// stream cheaply, but rewrites its files to delete anything else. So a chunk waits a while, in case all chunks before
// it become trash too.
func (s *membership) sweep() error {
	overdue, since := 0, time.Now() // overdue chunks were already trash at the time since
	for {
		if err := s.await(s.ctx, func(_ *state, me *member) bool { return len(me.Trash) > 0 }); err != nil {
			return err
		}
		leaving := false
		select {
		case <-time.After(sweepEvery):
		case <-s.finishing:
			leaving = true
		}
		var mine []uint64
		var all frame.Ranges
		if err := s.await(s.ctx, func(st *state, me *member) bool {
			mine = slices.Clone(me.Trash)
			for _, m := range st.Members {
				for _, seq := range m.Trash {
					all.Add(frame.Range{From: seq, To: seq + 1})
				}
			}
			return true
		}); err != nil {
			return err
		}
		first, err := s.dropStart(all)
		if err != nil {
			return err
		}
		n := 0
		if leaving {
			n = len(mine)
		} else if time.Since(since) > holeAfter {
			n, overdue, since = overdue, len(mine), time.Now()
		}
		for n < len(mine) && mine[n] < first {
			n++
		}
		if n == 0 {
			continue
		}
		overdue = max(overdue-n, 0)
		if err := s.deleteEach(slices.DeleteFunc(mine[:n], func(seq uint64) bool { return seq < first })); err != nil {
			return err
		}
		if err := s.awaitStored(s.ctx, s.submit(step{Swept: n})); err != nil {
			return err
		}
	}
}

// dropStart deletes the trash at the start of the stream of chunks, and returns the first that is left.
func (s *membership) dropStart(trash frame.Ranges) (first uint64, err error) {
	err = s.q.retry(s.ctx, natsconn.FixedTimeout, func(ctx context.Context) error {
		chunks, err := s.q.b.Control.Stream(ctx, s.q.chunks.CachedInfo().Config.Name)
		if err != nil {
			return err
		}
		first = chunks.CachedInfo().State.FirstSeq
		for _, r := range trash {
			if r.From <= first && first < r.To {
				first = r.To
				return chunks.Purge(ctx, js.WithPurgeSequence(first))
			}
		}
		return nil
	})
	return first, err
}

func (s *membership) deleteEach(seqs []uint64) error {
	group, ctx := errgroup.WithContext(s.ctx)
	group.SetLimit(32)
	for _, seq := range seqs {
		group.Go(func() error {
			return s.q.retry(ctx, s.q.b.BulkTimeout, func(ctx context.Context) error {
				err := s.q.chunks.DeleteMsg(ctx, seq)
				// The client gives the server's reason as text only.
				if errors.Is(err, js.ErrMsgDeleteUnsuccessful) && !strings.Contains(err.Error(), "code=503") {
					return nil // it is gone already
				}
				return err
			})
		})
	}
	return group.Wait()
}

// tidy keeps the log short, and deletes the stray chunks of members that have died. What fails is tried again later.
func (s *membership) tidy() error {
	for {
		var littered []frame.ID
		if err := s.await(s.ctx, func(st *state, _ *member) bool {
			littered = slices.Clone(st.Littered)
			if len(littered) > 0 {
				for b := range st.blobs {
					littered = slices.DeleteFunc(littered, func(id frame.ID) bool { return id == b.Owner })
				}
			}
			return st.snapshotDue() || len(st.Littered) > 0
		}); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
		for _, id := range littered {
			if s.q.chunks.Purge(ctx, js.WithPurgeSubject(s.q.chunkSubject(id))) == nil {
				s.submit(step{Purged: &id})
			}
		}
		// The pause is random, so that usually one member writes the snapshot, and the others see that it is done.
		if backoff.Sleep(ctx, time.Duration(frame.NewID()%400+100)*time.Millisecond) == nil {
			s.compactIfDue(ctx)
		}
		cancel()
	}
}
