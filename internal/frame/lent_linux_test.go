package frame

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"shellstreaming/internal/sys/shm"
)

// sharingPipe is both ends of a pipe that may lend.
type sharingPipe struct {
	in, out *os.File
	w       *Writer
	r       *Reader
}

func newSharingPipe(t *testing.T) *sharingPipe {
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	p := &sharingPipe{in, out, NewWriter(in), NewReader(out)}
	p.w.Share(in, func(string) {})
	p.r.Borrower = shm.NewBorrower(func() *os.File { return out }, func(string) {})
	t.Cleanup(func() {
		p.r.Release()
		p.r.Borrower.Close()
		_ = out.Close()
	})
	return p
}

// write runs fill in a goroutine, and then ends the pipe.
func (p *sharingPipe) write(fill func(w *Writer)) {
	go func() {
		fill(p.w)
		_ = p.w.Flush()
		p.w.StopSharing()
		_ = p.in.Close()
	}()
}

// each calls use with every batch up to the end of the pipe, and returns how many of them were lent.
func (p *sharingPipe) each(t *testing.T, use func(*Batch)) (lent int) {
	for {
		f, err := p.r.Next()
		if errors.Is(err, io.EOF) {
			return lent
		}
		if err == nil && f.Kind == KindShare {
			continue
		}
		var b *Batch
		if err == nil {
			b, err = p.r.Batch(f)
		}
		if err != nil {
			t.Error(err)
			return lent
		}
		if f.Kind == KindLent {
			lent++
		}
		use(b)
	}
}

// numbered returns the batch that a number stands for. Some are too small to be lent, some have lengths, and some offsets.
func numbered(n uint64) *Batch {
	random := rand.New(rand.NewPCG(1, n))
	b := &Batch{Meta: Meta{Place: Place{Range: Range{n, n + 1}}, File: "f", Line: n}}
	line := append(bytes.Repeat([]byte{byte('a' + n%26)}, 100+random.IntN(400)), '\n')
	if n%5 == 0 {
		line[7] = '\n'
	}
	for range random.IntN(2000) {
		b.Records.Append(line)
	}
	if n%2 == 0 && b.Records.Lens == nil {
		b.Records.Offsets = Offsets{Rows: slices.Repeat([]uint16{uint16(len(line)), uint16(n)}, b.Records.Count), Width: 2, Layout: n, Plan: string(line[:3])}
	}
	return b
}

// checkNumbered returns whether b has its offsets, which only a loan carries.
func checkNumbered(t *testing.T, b *Batch, n uint64) bool {
	t.Helper()
	want := numbered(n)
	got, offsets := &b.Records, want.Records.Offsets
	if b.Meta != want.Meta || got.Count != want.Records.Count || !bytes.Equal(got.Data, want.Records.Data) || !slices.Equal(got.Lens, want.Records.Lens) {
		t.Errorf("batch %d has changed", n)
	}
	if got.HasOffsets() && !reflect.DeepEqual(got.Offsets, offsets) {
		t.Errorf("the offsets of batch %d have changed", n)
	}
	return got.HasOffsets()
}

func writeNumbered(count uint64) func(*Writer) {
	return func(w *Writer) {
		for n := range count {
			_ = w.Batch(numbered(n))
		}
	}
}

// The last reader keeps some batches for a long time, while the writer fills the other blocks again and again.
func TestLoansPassOnAndStayAsTheyWere(t *testing.T) {
	const count = 300
	first, second := newSharingPipe(t), newSharingPipe(t)
	first.write(writeNumbered(count))
	second.write(func(w *Writer) { first.each(t, func(b *Batch) { _ = w.Batch(b) }) })
	kept := map[uint64]*Batch{}
	var n, withOffsets uint64
	lent := second.each(t, func(b *Batch) {
		if checkNumbered(t, b, n) {
			withOffsets++
		}
		if n%30 == 0 {
			kept[n] = b.Keep()
		}
		n++
	})
	second.r.Borrower.Close()
	for n, b := range kept {
		checkNumbered(t, b, n)
		b.Release()
	}
	if n != count || lent < count/2 || withOffsets < count/8 {
		t.Errorf("%d batches came, %d were lent, and %d had offsets", n, lent, withOffsets)
	}
}

func TestAReaderThatKeepsEveryBlockGetsPlainFrames(t *testing.T) {
	const count = 200
	p := newSharingPipe(t)
	p.write(writeNumbered(count))
	var kept []*Batch
	lent := p.each(t, func(b *Batch) { kept = append(kept, b.Keep()) })
	for n, b := range kept {
		checkNumbered(t, b, uint64(n))
		b.Release()
	}
	if len(kept) != count || lent == 0 || lent > count/2 {
		t.Errorf("%d batches came, and %d were lent", len(kept), lent)
	}
}

func TestAnOfferHoldsOnlyForItsOwnPipe(t *testing.T) {
	const count = 30
	first, second := newSharingPipe(t), newSharingPipe(t)
	first.write(writeNumbered(count))
	second.write(func(*Writer) { _, _ = io.Copy(second.in, first.out) })
	var n uint64
	lent := second.each(t, func(b *Batch) {
		checkNumbered(t, b, n)
		n++
	})
	if n != count || lent != 0 {
		t.Errorf("%d batches came, and %d were lent", n, lent)
	}
}

// A reader that has been lent nothing refuses every loan, whatever messages came before it.
func FuzzLoan(f *testing.F) {
	fields := appendFields(nil, numbered(1))
	f.Add([]byte("a\x00"), append(fields, 1, 0, 0, 5, 0, 0, 0, 0))
	f.Add(append([]byte("o\x01\x00\x00\x00"), make([]byte, 48)...), append(fields, 1, 200, 1, 0, 5, 0, 0, 0, 0))
	f.Fuzz(func(t *testing.T, message, loan []byte) {
		r := NewReader(bytes.NewReader(Append(Append(nil, KindShare, message), KindLent, loan)))
		r.Borrower = shm.NewBorrower(func() *os.File { return nil }, func(string) {})
		_, _ = r.Next()
		lent, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := r.Batch(lent); !errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	})
}
