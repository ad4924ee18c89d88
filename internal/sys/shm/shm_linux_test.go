package shm

import (
	"bytes"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// pair is a lender and the borrower of its pipe, which hears each message at once.
type pair struct {
	*Lender
	borrower *Borrower
}

func newPair(t *testing.T) *pair {
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	p := &pair{borrower: NewBorrower(func() *os.File { return out }, func(string) {})}
	p.Lender = NewLender(in, func(message []byte) error {
		p.borrower.Hear(message)
		return nil
	}, func(string) {})
	t.Cleanup(func() {
		p.Close()
		p.borrower.Close()
		_, _ = in.Close(), out.Close()
	})
	return p
}

func text(c byte) []byte { return bytes.Repeat([]byte{c}, LeastLoan) }

// pass lends data, and takes the loan.
func (p *pair) pass(t *testing.T, data []byte) (*Buffer, []byte) {
	t.Helper()
	loan, ok := p.Lend(data, nil)
	if !ok {
		t.Fatal("no loan")
	}
	buf, got, _, err := p.borrower.Take(loan)
	if err != nil || !bytes.Equal(got, data) {
		t.Fatalf("the loan differs: %v", err)
	}
	return buf, got
}

func TestTrimFreesOnlyBlocksThatNobodyHolds(t *testing.T) {
	p := newPair(t)
	held, data := p.pass(t, text('a'))
	free, _ := p.pass(t, text('b'))
	free.Release()
	used := func() int64 {
		own.trim()
		own.trim()
		var st unix.Stat_t
		if err := unix.Fstat(own.arena.fd, &st); err != nil {
			t.Fatal(err)
		}
		return st.Blocks * 512
	}
	before := used()
	if !bytes.Equal(data, text('a')) {
		t.Error("a block that is held has been freed")
	}
	held.Release()
	if after := used(); before-after != LeastLoan || after > 64<<10 {
		t.Errorf("%d bytes are used while a block is held, and %d after that", before, after)
	}
}

func TestAnArenaIsUnmappedWhenItsLastUserLeaves(t *testing.T) {
	first, second := newPair(t), newPair(t)
	buf, data := first.pass(t, text('a'))
	passedOn, _ := second.pass(t, data)
	if passedOn.holders.Load() != 2 {
		t.Error("the bytes were copied on their way")
	}
	first.borrower.Close()
	if buf.arena.gone() {
		t.Fatal("it is unmapped under a holder")
	}
	buf.Release()
	passedOn.Release()
	second.Tidy()
	if !buf.arena.gone() || !passedOn.arena.gone() {
		t.Error("it is still mapped")
	}
}

func TestALenderWhoseBorrowerHasGoneUsesThePipe(t *testing.T) {
	p := newPair(t)
	buf, _ := p.pass(t, text('a'))
	buf.Release()
	p.borrower.Close()
	var lost int
	for ; lost <= usualLoans; lost++ {
		loan, ok := p.Lend(text('b'), nil)
		if !ok {
			break
		}
		defer own.arena.blocks[loan.Data.At/BlockSize].holders.Add(-1) // the other tests need the block
	}
	if lost >= usualLoans || Get(LeastLoan).arena != nil {
		t.Errorf("it has gone on lending: %d loans", lost)
	}
}

func TestACallerWithoutTheSecretIsLentNothing(t *testing.T) {
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	defer in.Close()
	caller := NewBorrower(func() *os.File { return out }, func(string) {})
	defer caller.Close()
	l := NewLender(in, func(message []byte) error {
		const secretAt = 1 + 4 + 16
		message[secretAt]++
		caller.Hear(message)
		return nil
	}, func(string) {})
	defer l.Close()
	for range 3 {
		if _, ok := l.Lend(text('a'), nil); ok || caller.socket < 0 {
			t.Fatalf("lent: %v; the caller's socket: %d", ok, caller.socket)
		}
	}
}

func TestALoanMustLieInOneBlock(t *testing.T) {
	p := newPair(t)
	buf, _ := p.pass(t, text('a'))
	defer buf.Release()
	for _, loan := range []Loan{
		{Arena: 1, Data: Span{0, 1}},
		{Arena: mostArenas, Data: Span{0, 1}},
		{Data: Span{1, BlockSize}},
		{Data: Span{1, 1<<64 - 1}},
		{Data: Span{countsAt, 1}},
		{Data: Span{0, 1}, Extra: Span{BlockSize, 1}},
	} {
		if _, _, _, err := p.borrower.Take(loan); err == nil {
			t.Errorf("%+v was taken", loan)
		}
	}
}

func TestNoLoanIsGatheredBesideAnotherPipe(t *testing.T) {
	p, _ := newPair(t), newPair(t)
	p.pace = pace{loans: 1, quick: true}
	if p.Gathering() {
		t.Error("a loan may wait unwritten while the process waits at its other pipe")
	}
}
