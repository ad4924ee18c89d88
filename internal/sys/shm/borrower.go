package shm

import (
	"encoding/binary"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Borrower is the reading end of a pipe. It belongs to one goroutine.
type Borrower struct {
	pipe   func() *os.File
	debug  func(message string)
	socket int // is -1 while it is not open
	arenas [mostArenas]*arena
	taken  int
}

// NewBorrower returns the borrower for the file that pipe returns, which need not be a pipe, nor open yet.
func NewBorrower(pipe func() *os.File, debug func(message string)) *Borrower {
	return &Borrower{pipe: pipe, debug: debug, socket: -1}
}

// Hear takes a message from a lender. One that has come by another way than its pipe does nothing, and a step that the
// system refuses only makes the lender use the pipe. b may be nil.
func (b *Borrower) Hear(message []byte) {
	if b == nil || len(message) < 2 {
		return
	}
	var err error
	switch what, number := message[0], int(message[1])%mostArenas; {
	case what == sayOffer:
		err = b.call(message[1:])
	case what == sayAttach && b.socket >= 0:
		err = b.attach(number)
	case what == sayDetach:
		b.detach(number)
	}
	if err != nil {
		b.debug("its input comes through the pipe, not shared memory: " + err.Error())
		closeSocket(&b.socket)
	}
}

// call answers an offer, if it is for this very pipe.
func (b *Borrower) call(message []byte) (err error) {
	var o offer
	if _, err := binary.Decode(message, binary.LittleEndian, &o); err != nil || o.Version != version {
		return errors.New("its writer is of another release")
	}
	id, ok := identify(b.pipe())
	if !ok || id != o.Proof.Pipe {
		return nil
	}
	b.Close()
	b.socket, err = dialOwnUser(o.Socket)
	if err != nil {
		return err
	}
	return send(b.socket, encode(nil, proof{o.Proof.Secret, id}), nil)
}

func (b *Borrower) attach(number int) error {
	b.detach(number)
	fd, err := receiveFile(b.socket, arenaSize)
	if err != nil {
		return err
	}
	b.arenas[number], err = mapArena(fd, unix.PROT_READ)
	if err != nil {
		return err
	}
	return send(b.socket, []byte{answerAttached}, nil)
}

func (b *Borrower) detach(number int) {
	if a := b.arenas[number]; a != nil {
		b.arenas[number] = nil
		a.leave()
	}
}

var errBadLoan = errors.New("it refers to shared memory that was not lent to this tool; two programs may be reading or writing one pipe")

// Take returns the bytes of a loan, which cannot be written to. They last until the buffer is released. b may be nil.
func (b *Borrower) Take(loan Loan) (buf *Buffer, data, extra []byte, err error) {
	block := loan.Data.At / BlockSize
	if b == nil || loan.Arena >= mostArenas || b.arenas[loan.Arena] == nil || block >= arenaBlocks ||
		!loan.Data.within(block) || loan.Extra != (Span{}) && !loan.Extra.within(block) {
		return nil, nil, nil, errBadLoan
	}
	b.taken++
	if b.taken%loansPerAnswer == 0 && b.socket >= 0 {
		_ = send(b.socket, []byte{answerTaken}, nil) // a lender that has written its last may be gone
	}
	a := b.arenas[loan.Arena]
	a.users.Add(1)
	return &a.blocks[block], loan.Data.of(a), loan.Extra.of(a), nil
}

func (s Span) within(block uint64) bool {
	return s.At/BlockSize == block && s.Len <= BlockSize-s.At%BlockSize
}

func (s Span) of(a *arena) []byte { return a.memory[s.At : s.At+s.Len : s.At+s.Len] }

// Close ends the borrowing from one lender. Buffers that are still held stay good, and another lender may follow. b may be nil.
func (b *Borrower) Close() {
	if b == nil {
		return
	}
	b.taken = 0
	closeSocket(&b.socket)
	for number := range b.arenas {
		b.detach(number)
	}
}
