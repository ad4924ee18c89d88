package link

import (
	"bufio"
	"encoding/binary"
	"io"
	"time"

	"shellstreaming/internal/sys/chans"
)

// A long link needs megabytes in flight, far more than yamux's default window of 256 KiB. But yamux gives every stream
// the same window, and a hundred stalled streams would fill a hundred large ones. So yamux's window is only a backstop,
// and the sender counts what its peer has not yet read. Each stream may always have ownCredit unread, so none can hold
// up another. Beyond that a stream borrows from sharedCredit, but never more than it leaves to the others.
const (
	ownCredit    = 64 << 10
	sharedCredit = 12 << 20
	yamuxWindow  = 16 << 20 // yamux renews it by halves, so it is over twice what a stream can borrow

	// maxChunk is the most that a stream sends before others get a turn.
	maxChunk = 256 << 10
)

// The session's first stream carries the readers' reports, both ways:
//
//	| stream: 4 | bytes read since the last report, or readerGone: 4 |
//
// For paceStream, which is no stream of yamux, the second field is a pace in microseconds; see pace.go.
const (
	paceStream  = 0
	reportSize  = 8
	reportEvery = ownCredit / 2
	readerGone  = 1<<32 - 1
)

func borrowed(unread int) int { return max(unread-ownCredit, 0) }

// take grants st up to want bytes of credit. If it grants none, st has so much unread that a report is sure to come.
func (s *Session) take(st *Stream, want int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if st.peerClosed {
		return 0, ErrStreamClosed
	}
	limit := ownCredit + (sharedCredit-s.lent+borrowed(st.unread))/2
	if n := min(want, limit-st.unread, maxChunk); n >= min(want, reportEvery) {
		s.setUnread(st, st.unread+n)
		return n, nil
	}
	return 0, nil
}

func (s *Session) setUnread(st *Stream, unread int) {
	s.lent += borrowed(unread) - borrowed(st.unread)
	st.unread = unread
}

// report queues a report that this end has read some bytes of a stream, or has closed it.
func (s *Session) report(id, read uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if read == readerGone {
		s.reports[id] = read
	} else {
		s.reports[id] += read
	}
	chans.Notify(s.reported)
}

func (s *Session) reportPace(pace time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports[paceStream] = uint32(min(pace, time.Hour).Microseconds())
	chans.Notify(s.reported)
}

func (s *Session) sendReports(w io.Writer) error {
	var buf []byte
	for {
		if _, err := chans.Receive(s.ctx, s.reported); err != nil {
			return nil
		}
		buf = buf[:0]
		s.mu.Lock()
		for id, read := range s.reports {
			buf = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(buf, id), read)
		}
		clear(s.reports)
		s.mu.Unlock()
		if _, err := w.Write(buf); err != nil {
			return err
		}
	}
}

func (s *Session) readReports(r io.Reader) error {
	r = bufio.NewReader(r)
	var buf [reportSize]byte
	for {
		if _, err := io.ReadFull(r, buf[:]); err != nil {
			return err
		}
		id, read := binary.BigEndian.Uint32(buf[:]), binary.BigEndian.Uint32(buf[4:])
		if id == paceStream {
			s.wire.pacer.reported(time.Duration(read)*time.Microsecond, time.Now())
			continue
		}
		s.mu.Lock()
		if st := s.streams[id]; st != nil {
			st.peerClosed = st.peerClosed || read == readerGone
			s.setUnread(st, int(max(int64(st.unread)-int64(read), 0)))
			chans.Notify(st.credited)
		}
		s.mu.Unlock()
	}
}
