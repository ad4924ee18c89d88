package statefile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
)

// A state file is one line that names its version, and then a stream of frames,
// which bring their checksums with them:
//
//	"ss-source state 2\n"
//	a frame of kind 0x41, the receipt: how much of the file is known to be synced, in eight bytes, little-endian
//	the eight bytes that open a stream
//	one checkpoint or more, each of which is
//	    note frames: the state, as JSON under the key "state", and what the stages gave
//	    an end frame
//
// The last whole checkpoint counts. A note in it may be a piece, to be added to that note in the checkpoint before.
//
// A crash can tear the checkpoint that was being added, and the receipt, which is rewritten after
// each. A fault in the first checkpoint, or in what a sound receipt covers, is damage and is refused.
//
// Version 1 has no receipt and one checkpoint, whose state is a frame of kind 0x40.
const (
	stateMagic   = "ss-source state "
	stateVersion = 2
	stateKey     = "state"
	kindState    = frame.KindPrivate
	kindReceipt  = frame.KindPrivate + 1
	receiptAt    = int64(len(stateMagic) + len("2\n"))
	receiptSize  = frame.HeadSize + 8
)

// StartOver is the advice for a state file that cannot be used.
const StartOver = "to start from the beginning, remove it and the pipeline's output"

func writeLog(to io.Writer, notes []checkpoint.Note) error {
	w := frame.NewWriter(to)
	_ = w.Raw(fmt.Appendf(nil, "%s%d\n", stateMagic, stateVersion)) // a Writer keeps its first error
	_ = w.Write(kindReceipt, make([]byte, 8))
	w.Start()
	return writeCheckpoint(w, notes)
}

func writeCheckpoint(w *frame.Writer, notes []checkpoint.Note) error {
	if err := checkpoint.WriteNotes(w, notes); err != nil {
		return err
	}
	_ = w.Write(frame.KindEnd)
	return w.Flush()
}

// readState returns the last checkpoint. The text of an error is made to follow the file's name: "is damaged".
func readState(in *io.SectionReader) (*State, []checkpoint.Note, error) {
	notes, err := readLog(in)
	if err != nil {
		return nil, nil, err
	}
	if len(notes) == 0 || notes[0].Key != stateKey || slices.ContainsFunc(notes, func(n checkpoint.Note) bool { return n.At != 0 }) {
		return nil, notes, damaged(errors.New("a note is missing"))
	}
	defer notes[0].Data.Close()
	st := new(State)
	text, err := notes[0].Text()
	if err == nil {
		err = json.NewDecoder(text).Decode(st)
	}
	if err != nil {
		return nil, notes[1:], damaged(err)
	}
	return st, notes[1:], nil
}

func damaged(how error) error { return fmt.Errorf("is damaged (%w); %s", how, StartOver) }

// readLog returns the notes of the last checkpoint, with their pieces joined.
func readLog(in *io.SectionReader) ([]checkpoint.Note, error) {
	start, synced, err := readStart(in)
	if err != nil {
		return nil, err
	}
	r := frame.NewReader(io.NewSectionReader(in, start, in.Size()-start))
	r.Limit = int(min(in.Size(), frame.MaxRecord))
	var last []checkpoint.Note
	var sound int64 // where the last whole checkpoint ends
	for err = r.Start(); err == nil; {
		var next, gone []checkpoint.Note
		next, err = readCheckpoint(r)
		if err != nil {
			checkpoint.CloseNotes(next)
			break
		}
		gone, err = checkpoint.JoinNotes(last, next)
		checkpoint.CloseNotes(gone)
		last, sound = next, start+r.Offset()
	}
	torn := errors.Is(err, frame.ErrCut) || errors.Is(err, frame.ErrDamaged)
	if torn && sound > 0 && sound >= synced {
		return last, nil
	}
	checkpoint.CloseNotes(last)
	return nil, damaged(err)
}

// readStart returns where the stream of frames starts, and how much of the file is known to have been synced.
func readStart(in *io.SectionReader) (start, synced int64, err error) {
	head := make([]byte, receiptAt+receiptSize)
	n, _ := in.ReadAt(head, 0)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	text, found := strings.CutPrefix(line, stateMagic)
	switch version, err := strconv.Atoi(text); {
	case n == 0:
		return 0, 0, errors.New("is empty, which ss-source never leaves it; " + StartOver)
	case !found || err != nil || version < 1:
		return 0, 0, errors.New("is damaged, or is some other file; name another, or, " + StartOver)
	case version > stateVersion:
		return 0, 0, fmt.Errorf("has version %d, and this ss-source reads version %d; upgrade shellstreaming", version, stateVersion)
	case version == 1:
		return receiptAt, in.Size(), nil
	}
	if receipt, rest, err := frame.Parse(head[receiptAt:]); err == nil && len(rest) == 0 {
		synced = int64(binary.LittleEndian.Uint64(receipt.Payload()))
	}
	return receiptAt + receiptSize, synced, nil
}

// readCheckpoint reads the notes of the next checkpoint. It returns frame.ErrCut at the end of the file.
func readCheckpoint(r *frame.Reader) (notes []checkpoint.Note, err error) {
	for err == nil {
		var f frame.Frame
		f, err = r.Next()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, frame.ErrTooLarge):
			err = frame.ErrCut
		case err != nil:
		case f.Kind == kindState:
			own := checkpoint.NewNote(frame.Note{Key: stateKey})
			notes = append(notes, own)
			_, err = own.Data.Write(f.Payload())
		case f.Kind == frame.KindNote:
			notes, err = checkpoint.AppendNote(notes, f)
		case f.Kind == frame.KindEnd:
			return notes, nil
		default:
			err = fmt.Errorf("%w: a frame is out of place", frame.ErrDamaged)
		}
	}
	return notes, err
}
