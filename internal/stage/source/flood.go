package source

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"

	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/source/ahead"
	"shellstreaming/internal/sys/shm"
)

// supply is text that can be had without waiting long.
type supply struct {
	// Fill reads as much as should go into one batch.
	ahead.Text
	// took, if set, is told each result of a read in its turn, and returns the error to go by.
	took func(n int, err error) error
	// between, if set, is called between two batches.
	between func() error
}

// showing returns in, made to show its progress. done tells how many of total bytes have been read.
func (s *run) showing(in supply, done func() int64, total int64) supply {
	if s.Progress == nil {
		return in
	}
	var read atomic.Int64
	fill := in.Fill
	in.Fill = func(p []byte) (int, error) {
		n, err := fill(p)
		read.Store(done())
		return n, err
	}
	in.between = func() error {
		s.Progress.Show(read.Load(), total)
		return nil
	}
	return in
}

// fully returns a fill that stops short only at an error.
func fully(text io.Reader) func(p []byte) (int, error) {
	return func(p []byte) (n int, err error) {
		for n < len(p) && err == nil {
			var got int
			got, err = text.Read(p[n:])
			n += got
		}
		return n, err
	}
}

// readToEnd passes on the whole records of a supply, up to its io.EOF. It has about size bytes.
func (s *run) readToEnd(r *reading, in supply, size int64) error {
	// A little text is read into the reading's own memory. So is all under --rate, which would hold blocks for long.
	for large := size >= shm.LeastLoan; !large || s.Rate > 0; large = true {
		n, err := in.Fill(r.space())
		r.grew(n)
		if ended, err := s.cutFresh(r, &in, n, err); ended {
			return err
		}
	}
	return s.readBlocks(r, in)
}

// cutFresh passes on the whole records of r, which has just gained the n bytes that a fill gave with readErr. It reports
// whether the reading has ended.
func (s *run) cutFresh(r *reading, in *supply, n int, readErr error) (ended bool, err error) {
	if in.took != nil {
		readErr = in.took(n, readErr)
	}
	if n > 0 {
		if err := s.cut(r, cut.More); err != nil {
			return true, err
		}
		s.out.Hear()
	}
	switch {
	case errors.Is(readErr, io.EOF):
		return true, nil
	case readErr != nil:
		return true, named(r.Name, readErr)
	case in.between != nil:
		err = in.between()
	}
	return err != nil, err
}

// readBlocks is readToEnd for much text. It is read straight into the memory that the next stage is lent.
func (s *run) readBlocks(r *reading, in supply) error {
	cores := ahead.Cores()
	if s.Max != Unlimited { // records beyond the last must have no effect, not even on the warning of a missing field
		cores = 1
	}
	s.blocks.Start(in.Text, r.cutter.Format().End(), r.rest(), cores)
	defer s.blocks.Stop(func(b *ahead.Block) {
		if in.took != nil {
			_ = in.took(len(b.Fresh()), b.Err) // an earlier error has ended the reading
		}
		r.add(b.Fresh())
	})
	// The first block gets no helpers. It may be the only one, and sending it is what starts the sharing of memory.
	for brief := (*cut.Brief)(nil); ; brief = r.cutter.Brief() {
		b := s.blocks.Next(brief, s.out.Sending+s.slept)
		ended, err := s.cutBlock(r, &in, b)
		s.blocks.Release(b)
		if ended {
			return err
		}
	}
}

// cutBlock is cutFresh for a block. Afterwards r has a copy of what is left of it.
func (s *run) cutBlock(r *reading, in *supply, b *ahead.Block) (ended bool, _ error) {
	r.cutter.Findings = b.Findings
	defer func() { r.cutter.Findings = nil }()
	if pending, repeated := r.rest(), b.Text[:b.Repeated]; bytes.HasSuffix(repeated, pending) {
		own := r.buf[:0]
		r.buf, r.start = b.Text, len(repeated)-len(pending)
		defer func() { r.buf, r.start = append(own, r.rest()...), 0 }()
	} else {
		if !bytes.HasSuffix(pending, repeated) { // the file has been overwritten between two reads
			r.cutter.Findings = nil
		}
		r.add(b.Fresh())
	}
	return s.cutFresh(r, in, len(b.Fresh()), b.Err)
}
