package sink

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"shellstreaming/internal/sys/spill"
)

const (
	// worthWriting is how many bytes make up for the system calls that a visit to one of many files takes.
	worthWriting = 16 << 10
	// maxParked is the most text that waits in the temporary file.
	maxParked = 32 * heldSize
)

// parked is text that has outgrown memory, and is spread over so many files that each would get very little of it.
// To visit them all whenever memory is full would take time in proportion to the records times the files.
// So the text waits in a temporary file, in rounds, and each file later gets its share of all rounds at once.
type parked struct {
	// A round is pieces in the order of their targets' numbers. A piece is that number and the length of its text, in
	// four bytes each, and then the text.
	rounds  []*spill.Buffer
	size    int
	targets []*target // those that have a piece in any round
	disk    *spill.Pool
}

func byNumber(a, b *target) int { return cmp.Compare(a.number, b.number) }

// wants reports whether the held bytes of the waiting targets had better be parked than written.
func (p *parked) wants(held, waiting int) bool {
	return p.size+held < min(maxParked, worthWriting*max(waiting, len(p.targets)))
}

// add copies the buffers of targets into a new round. It adds nothing if it fails.
func (p *parked) add(targets []*target) error {
	if p.disk == nil {
		p.disk = spill.NewPool(0)
	}
	round := p.disk.New()
	w := bufio.NewWriterSize(round, 256<<10)
	slices.SortFunc(targets, byNumber)
	for _, t := range targets {
		// Flush reports a failed write.
		_, _ = w.Write(binary.LittleEndian.AppendUint64(w.AvailableBuffer(), uint64(len(t.buf))<<32|uint64(t.number)))
		_, _ = w.Write(t.buf)
	}
	if err := w.Flush(); err != nil {
		round.Close()
		return err
	}
	p.rounds, p.size = append(p.rounds, round), p.size+int(round.Len())
	for _, t := range targets {
		if !t.parked {
			t.parked, p.targets = true, append(p.targets, t)
		}
	}
	return nil
}

// drain passes the text of each target to write, and leaves p empty even if that fails.
// Where a target's buffer is short, it goes along, and is emptied.
func (p *parked) drain(write func(t *target, text []byte) error) error {
	rounds, targets := p.rounds, p.targets
	p.rounds, p.targets, p.size = nil, nil, 0
	readers := make([]*bufio.Reader, len(rounds))
	for i, round := range rounds {
		defer round.Close()
		readers[i] = bufio.NewReaderSize(round.Reader(), 64<<10)
	}
	slices.SortFunc(targets, byNumber)
	var text []byte
	for _, t := range targets {
		var err error
		for _, r := range readers {
			text, err = appendPiece(text, r, t.number)
			if err == nil && len(text) >= memberSize {
				text, err = text[:0], write(t, text)
			}
			if err != nil {
				return err
			}
		}
		if len(t.buf) < memberSize {
			text, t.buf = append(text, t.buf...), t.buf[:0]
		}
		if err := write(t, text); err != nil {
			return err
		}
		text, t.parked = text[:0], false
	}
	return nil
}

// appendPiece appends the text of the next piece of a round, if that is for the target with this number.
func appendPiece(dst []byte, round *bufio.Reader, number uint32) ([]byte, error) {
	head, err := round.Peek(8)
	if err == io.EOF {
		return dst, nil
	}
	if err != nil || binary.LittleEndian.Uint32(head) != number {
		return dst, err
	}
	from, length := len(dst), int(binary.LittleEndian.Uint32(head[4:]))
	_, _ = round.Discard(len(head))
	dst = slices.Grow(dst, length)[:from+length]
	_, err = io.ReadFull(round, dst[from:])
	return dst, err
}
