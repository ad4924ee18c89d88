package endpoint

import (
	"errors"
	"io"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stage/sink/outfile"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// frameFile is the keeper of a file of frames that the tool has opened itself.
type frameFile struct {
	*outfile.File
	sink *fileSink
	// complete says that the file held only streams that had come to their end.
	complete bool
}

// mend returns how many bytes of the file to keep, so that this run can continue a last stream that is not
// complete. No reader could get past half a batch, a missing end or a failed end, so those are cut off.
func (f *frameFile) mend(contents io.Reader) (keep int64, err error) {
	r := frame.NewReader(contents)
	r.Limit = frame.MaxRecord + frame.Slack
	defer r.Release()
	f.complete = true
	for err == nil {
		// Where another stream starts, the last one stays whole, however it has ended.
		if err = r.Start(); err == nil {
			keep, f.complete, err = scanStream(r)
		}
	}
	if errors.Is(err, frame.ErrEmpty) || errors.Is(err, frame.ErrCut) || errors.Is(err, io.EOF) {
		err = nil
	}
	return keep, err
}

// scanStream reads the frames of one stream. keep is the offset behind its last header, whole batch or complete end.
func scanStream(r *frame.Reader) (keep int64, complete bool, err error) {
	for keep = r.Offset(); ; {
		f, err := r.Next()
		if err != nil {
			return keep, false, err
		}
		switch f.Kind {
		case frame.KindHeader:
			keep = r.Offset()
		case frame.KindBatch:
			b, err := r.Batch(f)
			if err != nil {
				return keep, false, err
			}
			if !b.More {
				keep = r.Offset()
			}
		case frame.KindEnd:
			end, err := frame.Decode[frame.End](f)
			if err != nil || end.Status != frame.Complete {
				return keep, false, err
			}
			return r.Offset(), true, nil
		}
	}
}

func (f *frameFile) Restore(h *frame.Header, note io.Reader) error {
	if err := f.File.Restore(h, note); err != nil {
		return err
	}
	f.sink.encoder = stream.NewEncoder(f.File)
	if f.Size() > 0 && !f.complete {
		f.sink.encoder = stream.ResumeEncoder(f.File)
	}
	return nil
}

func (f *frameFile) Note(w io.Writer) (holds bool, err error) {
	if err := f.sink.Flush(); err != nil {
		return false, err
	}
	return f.File.Note(w)
}

// fileSink writes frames to a file, and is a tail of its pipeline.
type fileSink struct {
	encoder *stream.Encoder // nil until the file is open
	pending *frame.Header   // not yet written
	tail    checkpoint.Tail
	close   func() error
	sync    func() error // nil for a device, and for a file whose keeper syncs it
}

func (f *fileSink) Header(h *frame.Header) error {
	// Whatever reads the file later has no head to answer to.
	f.pending = h.Clone()
	f.pending.Heads, f.pending.Replay, f.pending.Notes = nil, "", false
	f.pending.Endless, f.pending.Continues = false, false
	return f.tail.Header(h)
}

func (f *fileSink) writeHeader() error {
	h := f.pending
	f.pending = nil
	if h == nil {
		return nil
	}
	return f.encoder.Header(h)
}

func (f *fileSink) Batch(b *frame.Batch) error {
	if err := f.writeHeader(); err != nil {
		return err
	}
	return f.encoder.Batch(b)
}

func (f *fileSink) Mark(m *stream.Mark) error {
	err := f.Flush()
	if err == nil && m.Checkpoint && f.sync != nil {
		err = f.sync()
	}
	if err != nil {
		return err
	}
	return f.tail.Mark(m)
}

func (f *fileSink) Flush() error {
	if f.encoder == nil {
		return nil
	}
	if err := f.writeHeader(); err != nil {
		return err
	}
	return f.encoder.Flush()
}

func (f *fileSink) End(e frame.End) error {
	defer f.tail.End(e) //nolint:errcheck // a Tail reports nothing
	if f.encoder == nil {
		return nil
	}
	e.Kept, e.Shown = false, ""
	return errors.Join(f.writeHeader(), f.encoder.End(e), f.close())
}
