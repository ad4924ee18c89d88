package source

import (
	"fmt"
	"strconv"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/batcher"
	"shellstreaming/internal/stream"
)

// pauseAfter is the silence after which a table's columns are settled. Under Follow, a record that would end only with the
// start of the next is then passed on too.
const pauseAfter = 500 * time.Millisecond

// reading is the state of one input: the text that has been read from it, and the cutter that makes records of that.
type reading struct {
	batcher.Input
	cutter *cut.Cutter
	// buf[start:] has been read, but not yet cut into records.
	buf   []byte
	start int
	// stopped says that a signal has ended the input, so that no later line can join the last record.
	stopped bool
	// unnumbered says that the reading began at a line whose number is not known.
	unnumbered bool
	// used, if set, is called with each piece of text once its records have been passed on.
	used func(text []byte)
	// worked is how much text the cutter has had since it last shrank. Its scratch memory grows with that.
	worked int
}

func (s *run) newReading(number uint64, name string) *reading {
	return &reading{Input: batcher.Input{Number: number, Name: name}, cutter: cut.NewCutter(s.Format, s.MaxRecord)}
}

// buffer returns memory for a batch. A flood needs none, and starts sooner without it.
func (s *run) buffer() []byte {
	if s.buf == nil {
		s.buf = make([]byte, batchBytes)
	}
	return s.buf
}

// lendBuffer moves r's text into the buffer, unless r has a larger one. One reading at a time may have it.
func (s *run) lendBuffer(r *reading) {
	if cap(r.buf) < batchBytes {
		r.buf, r.start = append(s.buffer()[:0], r.rest()...), 0
	}
}

func (r *reading) rest() []byte { return r.buf[r.start:] }

// space returns room to read into. Call grew with the number of bytes that were read.
func (r *reading) space() []byte {
	if rest := r.rest(); cap(r.buf)-len(rest) < batchBytes/4 {
		r.buf = append(make([]byte, 0, max(batchBytes, 2*len(rest))), rest...)
	} else if r.start > 0 {
		r.buf = r.buf[:copy(r.buf, rest)]
	}
	r.start = 0
	return r.buf[len(r.buf):min(cap(r.buf), max(batchBytes, len(r.buf)+batchBytes/2))]
}

func (r *reading) grew(n int) { r.buf = r.buf[:len(r.buf)+n] }

// add appends a copy of text. What r holds is moved only if some has been used, since it may be a very long record.
func (r *reading) add(text []byte) {
	if r.start > 0 {
		r.buf, r.start = r.buf[:copy(r.buf, r.rest())], 0
	}
	if need := len(r.buf) + len(text); need > cap(r.buf) {
		r.buf = append(make([]byte, 0, max(need, 2*len(r.buf))), r.buf...)
	}
	r.buf = append(r.buf, text...)
}

// cut passes on all the whole records that r holds, as fast as allowance lets it.
func (s *run) cut(r *reading, edge cut.Edge) error {
	for len(r.rest()) > 0 || edge == cut.EOF {
		limit := 1 // for an empty file, under --whole
		if len(r.rest()) > 0 {
			var err error
			limit, err = s.allowance()
			if err != nil {
				return err
			}
		}
		r.cutter.Limit, r.cutter.Hasty, r.cutter.InPlace = limit, s.Follow || r.stopped, true
		piece, cutErr := r.cutter.Cut(r.rest(), edge)
		if err := s.pass(r, piece); err != nil {
			return err
		}
		if cutErr != nil {
			return fmt.Errorf("%s: %w", r.Name, cutErr)
		}
		if err := s.tick(); err != nil || piece.Records.Count < limit && !piece.Again {
			return err
		}
	}
	return nil
}

// pass sends on the result of one cut: its warnings, its format, its rejects and its records.
func (s *run) pass(r *reading, piece cut.Piece) error {
	text, format := r.rest()[:piece.Used], piece.Format
	for _, warning := range piece.Warnings {
		s.stage.Warn(r.Name + ": " + warning)
	}
	// A table with no rows still has its columns.
	if format.Known() {
		if err := s.out.SetFormat(s.columns.widen(format)); err != nil {
			return err
		}
	}
	for _, reject := range piece.Rejects {
		if s.Strict { // the reject stops the source, but the records before it are good
			if err := s.emit(r, piece.Records.Slice(0, reject.Index), piece.Runs); err != nil {
				return err
			}
		}
		if err := s.reject(r, reject); err != nil {
			return err
		}
	}
	if err := s.emit(r, piece.Records, piece.Runs); err != nil {
		return err
	}
	s.pace.sent += piece.Records.Count
	r.start += len(text)
	if r.used != nil && len(text)+piece.Records.Count > 0 {
		r.used(text)
	}
	return nil
}

func (s *run) reject(r *reading, reject cut.Reject) error {
	where := r.Name
	if !r.unnumbered {
		where += ":" + strconv.FormatInt(reject.Line, 10)
	}
	return s.stage.Reject(stream.Reject{Reason: reject.Err.Error(), Where: where, Record: reject.Text})
}

// emit gives recs to the batcher. Each run starts a new batch, so that later tools can still name each record's line.
func (s *run) emit(r *reading, recs frame.Records, runs []cut.Run) error {
	for _, run := range runs {
		sp := batcher.Span{Line: uint64(run.Line), Exact: run.Exact, Follows: run.Follows}
		sp.Records, recs = recs.Cut(min(run.Count, recs.Count))
		if r.unnumbered {
			sp.Line, sp.Exact = 0, false
		}
		if err := s.out.Add(&r.Input, sp); err != nil {
			return err
		}
	}
	return nil
}
