package shm

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/posix"
)

// LeastLoan is the fewest bytes that are worth lending. A trickle never has so many at once, and so maps nothing.
const LeastLoan = 64 << 10

// offerPatience is how long the first large batch waits for an answer to the offer, from a reader that may still be
// starting. That spares both ends the buffers for plain frames. An answer that comes later is taken too.
const offerPatience = 10 * time.Millisecond

// Lender is the writing end of a pipe. It belongs to one goroutine at a time.
type Lender struct {
	tell  func(message []byte) error
	debug func(message string)
	proof proof
	state lenderState
	// listener and socket are -1 while they are not open.
	listener, socket int
	// arenas holds those that the borrower has mapped, by their numbers. A free number has nil.
	arenas []*arena
	// waiting counts the loans that the borrower is not known to have taken.
	waiting int
	pace    pace
}

type lenderState uint8

const (
	unoffered lenderState = iota
	offered
	lending
	closed
)

// pipes counts the lenders that the process has made.
var pipes atomic.Int32

// NewLender returns the lender for f, or nil if f is no pipe. tell must write to f all that has been gathered for it, and then
// the message, if there is one, for [Borrower.Hear].
func NewLender(f *os.File, tell func(message []byte) error, debug func(message string)) *Lender {
	id, ok := identify(f)
	if !ok {
		return nil
	}
	pipes.Add(1)
	return &Lender{tell: tell, debug: debug, proof: proof{Pipe: id}, listener: -1, socket: -1}
}

// Lend returns a loan of data, which the caller must write to the pipe, or reports that data itself must go there.
// Bytes that are not in shared memory yet are copied. extra goes along only if data's block has it, or has room for it.
//
// Lend waits while the borrower is behind, as a write to a full pipe would. l may be nil.
func (l *Lender) Lend(data, extra []byte) (Loan, bool) {
	if l == nil || len(data) < LeastLoan || !l.ready() {
		return Loan{}, false
	}
	// This holder passes to the borrower with the loan.
	b := Holding(data)
	if b == nil {
		b = own.get(len(data))
		if b == nil {
			return Loan{}, false
		}
		copy(b.Bytes(), data)
		data = b.Bytes()
	}
	a := b.arena
	number := l.attach(a)
	if number < 0 {
		b.Release()
		return Loan{}, false
	}
	defer a.leave()
	l.waiting++
	l.pace.count(time.Now())
	at := a.offset(data)
	return Loan{Arena: uint64(number), Data: Span{uint64(at), uint64(len(data))}, Extra: place(extra, a, at/BlockSize)}, true
}

// Gathering reports whether the last loan may wait to be written together with the next ones. It may not in a process that
// writes to several pipes: that could come to wait at another, whose reader in turn waits for this loan, as paste(1) would.
func (l *Lender) Gathering() bool { return pipes.Load() == 1 && l.pace.gathering() }

// place returns where extra lies in block i, once it has been copied there if need be. The span is empty if it cannot be.
func place(extra []byte, a *arena, i int) Span {
	if len(extra) == 0 {
		return Span{}
	}
	if at := a.offset(extra); at < 0 || at/BlockSize != i {
		room := own.extend(a, i, len(extra))
		extra = room[:copy(room, extra)]
	}
	return Span{uint64(max(a.offset(extra), 0)), uint64(len(extra))}
}

// ready takes the handshake a step further, and then reports whether the borrower can take a loan.
func (l *Lender) ready() bool {
	var err error
	switch l.state {
	case unoffered:
		err = l.offer()
		if err == nil {
			l.accept(offerPatience)
		}
	case offered:
		l.accept(0)
	}
	for err == nil && l.state == lending && l.waiting >= l.pace.mostLoans() {
		err = l.tell(nil)
		if err == nil {
			_, err = l.hear()
		}
	}
	if err != nil {
		l.fail(err)
	}
	return l.state == lending
}

func (l *Lender) offer() (err error) {
	_, _ = rand.Read(l.proof.Secret[:])
	o := offer{Version: version, Proof: l.proof}
	_, _ = rand.Read(o.Socket[:])
	l.listener, err = listen(o.Socket)
	if err != nil {
		return err
	}
	l.state = offered
	return l.tell(encode([]byte{sayOffer}, o))
}

// accept starts to lend if the pipe's reader has called, and has sent its proof. It hangs up on any other caller.
func (l *Lender) accept(patience time.Duration) {
	if l.socket < 0 && readable(l.listener, patience) {
		l.socket = acceptOwnUser(l.listener)
	}
	if l.socket < 0 || !readable(l.socket, patience) {
		return
	}
	got := make([]byte, binary.Size(l.proof))
	n, err := unix.Read(l.socket, got)
	if err != nil || !bytes.Equal(got[:n], encode(nil, l.proof)) {
		closeSocket(&l.socket)
		return
	}
	closeSocket(&l.listener)
	l.state = lending
	own.addLenders(1)
	l.debug("sharing memory with the reader of its output")
}

func readable(socket int, patience time.Duration) bool {
	return posix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLIN}}, patience) > 0
}

var errHungUp = errors.New("its reader has hung up")

// hear waits for the borrower's next answers, and reports whether one says that an arena is attached.
func (l *Lender) hear() (attached bool, err error) {
	var answers [quickLoans]byte
	n, err := unix.Read(l.socket, answers[:])
	switch {
	case errors.Is(err, unix.EINTR):
		return false, nil
	case err != nil || n == 0:
		return false, errHungUp
	}
	l.waiting -= loansPerAnswer * bytes.Count(answers[:n], []byte{answerTaken})
	return slices.Contains(answers[:n], answerAttached), nil
}

// attach returns the number by which the borrower knows a, or -1. If the arena is new to the borrower, attach waits until
// it is mapped there, since the borrower could not get at a loan if the system refused that.
func (l *Lender) attach(a *arena) int {
	if number := slices.Index(l.arenas, a); number >= 0 {
		return number
	}
	number := slices.Index(l.arenas, nil)
	if number < 0 {
		if len(l.arenas) == mostArenas {
			return -1
		}
		number, l.arenas = len(l.arenas), append(l.arenas, nil)
	}
	err := send(l.socket, []byte{sayAttach}, unix.UnixRights(a.fd))
	if err == nil {
		err = l.tell([]byte{sayAttach, byte(number)})
	}
	for attached := false; err == nil && !attached; {
		attached, err = l.hear()
	}
	if err != nil {
		l.fail(err)
		return -1
	}
	l.arenas[number] = a
	return number
}

// Tidy lets the borrower unmap the arenas that this process has, as after one of several sources has ended. l may be nil.
func (l *Lender) Tidy() {
	for number := 0; l != nil && number < len(l.arenas); number++ {
		if a := l.arenas[number]; a != nil && a.gone() {
			l.arenas[number] = nil
			_ = l.tell([]byte{sayDetach, byte(number)}) // the next write fails too
		}
	}
}

func (l *Lender) fail(err error) {
	l.debug("its output goes through the pipe, not shared memory: " + err.Error())
	l.Close()
}

// Close ends the lending. Loans that are on their way stay good. l may be nil.
func (l *Lender) Close() {
	if l == nil {
		return
	}
	if l.state == lending {
		own.addLenders(-1)
	}
	l.state = closed
	closeSocket(&l.listener)
	closeSocket(&l.socket)
}

func closeSocket(fd *int) {
	if *fd >= 0 {
		_ = unix.Close(*fd)
		*fd = -1
	}
}
