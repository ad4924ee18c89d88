package shm

import (
	"encoding/binary"
	"os"
	"syscall"
)

// version must be the same at both ends. It also covers the way in which callers write a loan to the pipe.
const version = 1

// A message goes down the pipe, in order with the loans. It is one of these bytes, and then what the comment says.
const (
	sayOffer  = 'o' // an offer
	sayAttach = 'a' // the number for the arena whose descriptor waits on the socket
	sayDetach = 'd' // the number of an arena from which nothing more will be lent
)

// The borrower's answers go up the socket. The first is a proof, and each of the others is one of these bytes.
const (
	answerAttached = 'a'
	answerTaken    = 't' // loansPerAnswer more loans have been taken
)

const (
	// mostArenas is how many arenas one pipe lends from at once.
	mostArenas     = 64
	loansPerAnswer = 2
)

// offer invites the reader of a pipe to the lender's socket.
type offer struct {
	Version uint32
	Socket  [16]byte
	Proof   proof
}

// proof shows that a process has read the offer, and from which pipe. The socket's name cannot, since anyone can list it.
type proof struct {
	Secret [16]byte
	Pipe   pipeID
}

// pipeID tells a pipe from all others on its host.
type pipeID struct{ Device, Inode uint64 }

// identify returns the id of f, and reports whether it is a pipe whose bytes may be shared.
func identify(f *os.File) (pipeID, bool) {
	info, err := f.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 || os.Getenv("SS_SHARED_MEMORY") == "off" {
		return pipeID{}, false
	}
	st := info.Sys().(*syscall.Stat_t)
	return pipeID{uint64(st.Dev), st.Ino}, true //nolint:unconvert // the type of Dev depends on the system
}

// encode returns the bytes of a struct of fixed size, after those of dst.
func encode[T offer | proof](dst []byte, v T) []byte {
	dst, _ = binary.Append(dst, binary.LittleEndian, v)
	return dst
}

// Loan says where lent bytes lie: in which of the pipe's arenas, and where in that. Both spans are in one block.
type Loan struct {
	Arena       uint64
	Data, Extra Span
}

// Span is some bytes of an arena.
type Span struct{ At, Len uint64 }
