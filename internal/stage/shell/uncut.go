package shell

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/stream"
)

// Where no format is named, a command's output is taken for lines. That guess
// must do no harm. Lines that may belong together are never parted among the runs of
// a later command, and what is not lines at all is never joined to the next answer by a newline.

const cureUncut = "tell the earlier ss-shell what a record of its output is, as with --format same, --format lines or --record-lines"

// tiesLines reports whether several lines of the answer to b may belong together,
// in a way that the output's format does not show. unseen says that more records come with those of b.
func (p *Protocol) tiesLines(b *frame.Batch, in *record.Format, unseen bool) bool {
	switch {
	case p.Keep != nil, p.OutputNamed && !p.Output.IsSame():
		return false
	case b.Uncut:
		return p.Mode != PerRecord
	case p.Output.IsSame(), p.Mode == Daemon && p.Marker == nil && p.Reply == nil:
		return false
	case in == nil, in.OneLine(), p.sendsLines():
		return false
	}
	return unseen || hasSeveralLines(b.Records)
}

// sendsLines reports whether the command gets one line for each record, whatever that holds.
func (p *Protocol) sendsLines() bool {
	if p.Send.As != nil {
		return *p.Send.As != encode.CSV
	}
	return p.Send.Fields != nil && p.Send.End == nil && p.Mode != PerRecord
}

// hasSeveralLines reports whether some record goes on after a newline.
func hasSeveralLines(recs frame.Records) bool {
	if recs.Lens == nil {
		return false
	}
	for _, rec := range recs.All() {
		if i := bytes.IndexByte(rec, '\n'); i >= 0 && i < len(rec)-1 {
			return true
		}
	}
	return false
}

// dividesInput reports whether the pool is free to choose which records a process gets together.
// Under --each the user has chosen, and a lone daemon with no marker gets them all.
func (p *pool) dividesInput() bool {
	return !p.answersEach() || p.Mode == Daemon && p.MaxJobs > 1
}

// strand names the batches of one origin along one branch.
type strand struct {
	origin frame.Origin
	branch frame.Branch
}

func strandOf(b *frame.Batch) strand { return strand{b.Place.Origin, b.Place.Branch} }

// gather makes one entry of an answer that comes in several batches, as that of a command which runs once.
// Marks go past it meanwhile: the stage that makes it declines checkpoints until it is finished.
func (p *pool) gather(b *frame.Batch) error {
	if !p.finite.Load() {
		return stream.Usage(errors.New("its input is one endless answer to records of several lines, which cannot be parted among runs; " + cureUncut))
	}
	if b.Quiet > 0 && !p.toldOfUnfinished {
		p.toldOfUnfinished = true
		p.stage.Warn("waiting for the end of its input, which is one answer to records of several lines; to go on as it comes, " + cureUncut)
	}
	e := p.unfinished[strandOf(b)]
	if e == nil {
		e = p.newEntry(b)
		p.unfinished[strandOf(b)] = e
	}
	c, err := p.chunkOf(b, e)
	if err != nil {
		return err
	}
	if c.recs.Count > 0 {
		e.in.add(c)
	}
	if b.Unfinished || b.More {
		return nil
	}
	delete(p.unfinished, strandOf(b))
	e.meta.Place.To, e.meta.Unfinished = b.Place.To, false
	e.meta.Quiet, e.meta.InputDone = 0, b.InputDone
	return p.admit(true, func() {
		p.waiting = append(p.waiting, e)
		p.arrived(e.in.count, e.in.size)
	})
}

// dropUnfinished gives up on the answers whose last batch has not come by the end.
func (p *pool) dropUnfinished(end frame.End) error {
	for _, e := range p.unfinished {
		if end.Status == frame.Complete {
			return errors.New("its input ended in the middle of an answer to records of several lines; " + cureUncut)
		}
		if end.Status == frame.Stopped {
			p.emitter.skipped += e.in.count
		}
		e.in.release()
	}
	return nil
}

// checkEnd looks at the last records of an answer. If they lack their newline, whoever
// writes the next answer behind them will add one. It notes when that would change the bytes.
func (e *emitter) checkEnd(recs frame.Records) error {
	if e.OutputNamed || e.Keep != nil || e.Mode == Daemon || bytes.HasSuffix(recs.Data, []byte{'\n'}) {
		return nil
	}
	t, h := e.task, e.task.formats.header
	var fault string
	switch {
	case bytes.IndexByte(recs.Data, 0) >= 0, !utf8.Valid(recs.Data) && !t.endsOpen():
		fault = "is not text"
	case e.Mode == PerRecord, t.meta.Window != nil, h.Sized, t.endsOpen():
		// The user has chosen what a run gets, and so its answer ends a record. Or the input ended just so.
		return nil
	default:
		fault = "does not end in a newline"
	}
	e.unended = fmt.Errorf("the output of %s %s, so a newline between two answers would change it; "+
		"give --whole to pass each answer on as it is, or --format lines to have that newline", e.Command.Name(), fault)
	if h.Replay != "" || h.Branch != "" {
		return e.unended // the next answer may be another run's, or another worker's
	}
	return nil
}

// endsOpen reports whether the task's last line lacks its newline, as that of a file may.
func (t *task) endsOpen() bool {
	last := t.sent.chunks[len(t.sent.chunks)-1].recs
	return last.Lens == nil && len(last.Data) > 0 && last.Data[len(last.Data)-1] != '\n' &&
		string(t.formats.in.End()) == "\n" && t.in.size == t.sent.size
}
