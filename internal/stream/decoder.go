package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/shm"
)

// Decoder is the Source that reads frames. Streams that follow each other, as
// from cat, are read as one.
type Decoder struct {
	// Name is what messages call the input.
	Name  string
	Input io.Reader
	// Borrower, if set, takes the records that the writer of Input lends through shared memory.
	Borrower *shm.Borrower
	// MaxRecord raises the limit on a record above the default. A header may raise it further.
	MaxRecord int
	Signals   *Signals
	Log       Log
	// Grace is how long to wait for the stream's end after a signal. It is 0 for a file.
	Grace time.Duration

	stopping atomic.Bool                  // the writer has promised an end
	header   atomic.Pointer[frame.Header] // the latest
	// later says that an earlier stream has ended. noted says that another run may be given that stream's notes.
	later, noted bool
	// drained says that ss-source --state or a job log has reached the end of its input, and made the stages emit all they held.
	drained bool
}

// result is what a Source's Run has returned.
type result struct {
	end frame.End
	err error
}

// Run implements Source. If it returns early, a read of Input is left waiting.
func (d *Decoder) Run(ctx context.Context, to Sink) (frame.End, error) {
	g, done := new(gate), make(chan result, 1)
	go func() {
		in := &entrance{gate: g, to: to}
		end, err := d.read(in)
		in.leave()
		done <- result{end, err}
	}()
	stop := d.Signals.Stop
	var deadline <-chan time.Time
	for {
		select {
		case r := <-done:
			return r.end, r.err
		case <-ctx.Done():
			_ = g.shut()
			return frame.End{}, context.Cause(ctx)
		case <-stop:
			stop, deadline = nil, time.After(d.Grace)
		case <-deadline:
			if d.stopping.Load() {
				continue
			}
			if err := g.shut(); err != nil {
				r := <-done
				return r.end, r.err
			}
			if d.Grace > 0 {
				d.Log.Warn(fmt.Sprintf("%s did not end within %v of the signal, so any records that it still has are left unread; signal the pipeline's first tool to lose nothing", d.Name, d.Grace))
			}
			h := d.header.Load()
			end := d.Signals.Stopped(h, h != nil && h.Notes)
			if d.Grace > 0 && h != nil && h.Replay == "" {
				end = d.Signals.Interrupt(end) // nothing will send the unread records again
			}
			return end, nil
		}
	}
}

func (d *Decoder) read(to *entrance) (frame.End, error) {
	r := frame.NewReader(d.Input)
	r.Limit = max(r.Limit, d.MaxRecord+frame.Slack)
	r.Idle, r.Borrower = to.Flush, d.Borrower
	defer r.Release()
	var all frame.End
	for ; ; d.later = true {
		err := r.Start()
		if d.later && errors.Is(err, frame.ErrEmpty) {
			return all, nil
		}
		var end frame.End
		if err == nil {
			end, err = d.readStream(r, to)
			d.Borrower.Close()
		}
		switch {
		case to.err != nil:
			return all, to.err
		case err != nil:
			return all, InputError{d.explain(err, r.Offset())}
		case end.Status == frame.Failed:
			return end, nil
		case !d.later:
			all = end
		default:
			all = all.Join(end)
		}
	}
}

func (d *Decoder) explain(err error, offset int64) error {
	switch {
	case errors.Is(err, frame.ErrNotFrames) && offset == 0:
		return fmt.Errorf("%s is %w; start the pipeline with ss-source", d.Name, err)
	case errors.Is(err, frame.ErrNotFrames):
		return fmt.Errorf("%s has text after its frames, at byte %d; send other output to stderr", d.Name, offset)
	case errors.Is(err, frame.ErrEmpty):
		return fmt.Errorf("%s is %w; the tool before this one failed, or the pipeline lacks its ss-source", d.Name, err)
	case errors.Is(err, frame.ErrCut), errors.Is(err, io.EOF):
		return fmt.Errorf("%s is %w after %d bytes: its writer was killed, or its link was lost", d.Name, frame.ErrCut, offset)
	case errors.Is(err, frame.ErrDamaged), errors.Is(err, frame.ErrTooLarge):
		return fmt.Errorf("%s is %w (at byte %d)", d.Name, err, offset)
	case errors.Is(err, frame.ErrVersion):
		return fmt.Errorf("%s is %w", d.Name, err)
	}
	return fmt.Errorf("%s: %w", d.Name, err)
}

// readStream passes one stream on, and refuses frames that break the order which [Sink] promises.
func (d *Decoder) readStream(r *frame.Reader, to *entrance) (frame.End, error) {
	var (
		header *frame.Header
		notes  []checkpoint.Note
	)
	for {
		f, err := r.Next()
		if err != nil {
			return frame.End{}, err
		}
		switch isBatch := f.Kind == frame.KindBatch || f.Kind == frame.KindLent; {
		case f.Kind == frame.KindStopping:
			d.stopping.Store(true)
		case f.Kind >= frame.KindOptional:
		case f.Kind == frame.KindEnd:
			end, err := decodeEnd(f, to.inBatch)
			if d.Grace == 0 {
				end.Shown = ""
			}
			// A queue that has ended keeps no notes.
			d.noted = d.noted || header != nil && header.Notes && (header.Replay != frame.ReplayQueue || end.Status != frame.Complete)
			return end, err
		case !isBatch && to.inBatch, f.Kind != frame.KindHeader && header == nil:
			err = fmt.Errorf("%w: a frame of kind %d is out of place", frame.ErrDamaged, f.Kind)
		case f.Kind == frame.KindHeader:
			header, err = frame.Decode[frame.Header](f)
			if err == nil && d.later {
				err = d.follow(header)
			}
			if err == nil {
				r.Limit = max(r.Limit, min(header.MaxRecord, frame.MaxRecord)+frame.Slack)
				// A file has an end, even if its writer followed an endless input.
				header.Endless = header.Endless && d.Grace > 0
				d.header.Store(header)
				err = to.Header(header)
			}
		case isBatch:
			var b *frame.Batch
			b, err = r.Batch(f)
			if err == nil && b.Records.Count > 0 && len(header.Format) == 0 {
				err = fmt.Errorf("%w: records came before their format", frame.ErrDamaged)
			} else if err == nil {
				err = to.Batch(b)
			}
		case f.Kind == frame.KindNote:
			notes, err = checkpoint.AppendNote(notes, f)
		case f.Kind == frame.KindMark:
			var m *frame.Mark
			m, err = frame.Decode[frame.Mark](f)
			if err == nil {
				m.Loose = m.Loose || d.later
				d.drained = d.drained || m.Drain && m.Closing
				err, notes = to.Mark(&Mark{Mark: *m, Notes: notes}), nil
			}
		default:
			err = fmt.Errorf("%w: it has a frame of kind %d; upgrade shellstreaming on this host", frame.ErrVersion, f.Kind)
		}
		if err != nil {
			return frame.End{}, err
		}
	}
}

// follow adapts the header of a later stream. As after a merge, the later head takes no notes, so the
// stream is refused where a restart could cut its records out of a file and never bring them back.
func (d *Decoder) follow(h *frame.Header) error {
	if h.Replay == frame.ReplayState || h.Replay != "" && d.noted {
		return errors.New("a stream from --state or a queue cannot be resumed behind this other one; name all files to one ss-source, or merge with ss-route -i exec:A -i exec:B")
	}
	if d.drained {
		return errors.New("another stream follows one from --state or --joblog, whose end has closed the windows and commands after it; name all files to one ss-source, or merge with ss-route -i exec:A -i exec:B")
	}
	h.Notes = false
	return nil
}

// maxSignal is the highest number that an exit status has room for.
const maxSignal = 127

func decodeEnd(f frame.Frame, inBatch bool) (frame.End, error) {
	end, err := frame.Decode[frame.End](f)
	switch {
	case err != nil:
		return frame.End{}, err
	case end.Status != frame.Complete && end.Status != frame.Stopped:
		end.Status = frame.Failed
	case end.Signal < 0 || end.Signal > maxSignal:
		return frame.End{}, fmt.Errorf("%w: its end names signal %d", frame.ErrDamaged, end.Signal)
	case inBatch:
		return frame.End{}, fmt.Errorf("%w: it ends inside a batch", frame.ErrDamaged)
	}
	return *end, nil
}
