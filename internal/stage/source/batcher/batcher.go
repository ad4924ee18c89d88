// Package batcher gathers a source's records into batches, and says when its inputs have ended or are quiet.
package batcher

import (
	"bytes"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

const (
	// maxSizedBytes bounds a batch whose number of records the user chose.
	maxSizedBytes = 16 << 20
	// QuietAfter is the silence that makes a live input quiet, and how often that is said again.
	QuietAfter = time.Second
)

// Options says how to make batches.
type Options struct {
	// Host is the host's name, which each batch carries.
	Host string
	// Batch is the number of records in a batch, or 0 to go by their size.
	Batch int
	// Linger is how long a batch that is not full waits for more.
	Linger time.Duration
	// Prompt counts Linger from the batch before, so that a record after a lull does not wait at all.
	Prompt bool
}

// Input is what the stream knows of one file, pipe or generator.
type Input struct {
	Number uint64
	Name   string
	// Active says that it has sent records since it was last said to be done.
	Active bool
}

// Batcher gathers records into batches, and gives each its place.
type Batcher struct {
	Options
	To        stream.Sink
	Header    frame.Header
	Numbering *stream.Numbering

	// Records counts all that were added, those of earlier runs included.
	Records uint64
	// Bytes counts the text that this run has sent.
	Bytes int64
	// Pending says that some input has yet to start; saidPending what the last batch said of that.
	Pending, saidPending bool

	held      frame.Batch
	heldSince time.Time
	// sentRecords is when the last batch with records went.
	sentRecords time.Time
	unflushed   bool

	// Heard is when an input last gave any text, and quiets how many batches have said Quiet since.
	Heard, saidQuiet time.Time
	Quiets           int

	// Live says that the input may make the source wait, and waited for how long it has since a batch last said so.
	Live    bool
	waited  time.Duration
	stamper *stamper
}

func New(to stream.Sink, o Options) *Batcher {
	return &Batcher{To: to, Numbering: stream.NewNumbering(), Options: o, Heard: time.Now()}
}

// Open sends the first header.
func (o *Batcher) Open() error {
	id := o.Numbering.Origin.Source.String()
	o.Header.Root, o.Header.Feeds, o.Header.Sized = id, []frame.Feed{{ID: id, Sources: 1, Endless: o.Header.Endless}}, o.Batch > 0
	o.Numbering.Announce(&o.Header)
	if err := o.To.Header(o.Header.Clone()); err != nil {
		return err
	}
	return o.To.Flush()
}

// SetFormat makes f the format of the records that are added next.
func (o *Batcher) SetFormat(f *record.Format) error {
	if bytes.Equal(f.JSON(), o.Header.Format) {
		return nil
	}
	if err := o.Ship(); err != nil {
		return err
	}
	o.Header.Format, o.unflushed, o.stamper = f.JSON(), true, nil
	return o.To.Header(o.Header.Clone())
}

// Span is records of one input that go into one batch.
type Span struct {
	frame.Records
	// line is where the first starts, or 0 if that is not known.
	Line uint64
	// exact says that nothing was left out between them, and follows that nothing was before them.
	Exact, Follows bool
}

// Add sends records, or copies them to wait for more.
func (o *Batcher) Add(in *Input, s Span) error {
	if s.Count == 0 {
		return nil
	}
	held := &o.held
	limit := stream.FloodBatch
	if o.Batch > 0 {
		limit = maxSizedBytes
	}
	if held.Input != in.Number || held.File != in.Name || len(held.Records.Data)+len(s.Data) > limit || !s.Follows && o.Batch == 0 {
		if err := o.Ship(); err != nil {
			return err
		}
	}
	in.Active = true
	o.Records += uint64(s.Count)
	if held.Records.Count == 0 {
		held.Meta = frame.Meta{Input: in.Number, File: in.Name, Line: s.Line, Exact: s.Exact}
		if o.full(s.Records) {
			return o.send(&frame.Batch{Meta: held.Meta, Records: s.Records})
		}
		o.heldSince = time.Now()
	} else {
		held.Exact = held.Exact && s.Exact && s.Follows
	}
	held.Records.AppendAll(s.Records)
	if o.full(held.Records) {
		return o.Ship()
	}
	return nil
}

func (o *Batcher) full(r frame.Records) bool {
	if o.Batch > 0 {
		return r.Count >= o.Batch || len(r.Data) >= maxSizedBytes
	}
	return len(r.Data) >= stream.FloodBatch/2
}

// Held returns how many records wait in a batch that is not full.
func (o *Batcher) Held() int { return o.held.Records.Count }

// LingerEnd returns when the held records must be sent.
func (o *Batcher) LingerEnd() time.Time {
	if o.Prompt {
		return o.sentRecords.Add(o.Linger)
	}
	return o.heldSince.Add(o.Linger)
}

// Ship sends the part batch, if there is one.
func (o *Batcher) Ship() error {
	if o.held.Records.Count == 0 {
		return nil
	}
	b := o.held
	defer o.held.Records.Reset()
	return o.send(&b)
}

func (o *Batcher) send(b *frame.Batch) error {
	b.Place, b.Host, b.Pending = o.Numbering.Place(b.Records.Count), o.Host, o.Pending
	o.saidPending, o.unflushed = o.Pending, true
	o.Bytes += int64(len(b.Records.Data))
	if b.Records.Count > 0 {
		o.sentRecords = time.Now()
	}
	if err := o.tellTime(b); err != nil {
		return err
	}
	return b.Parts(o.To.Batch)
}

// tellTime adds what a window needs to go on if a filter drops all the records of a live input's batch.
func (o *Batcher) tellTime(b *frame.Batch) error {
	if b.Records.Count > 0 || b.Quiet > 0 {
		b.Waited, o.waited = o.waited, 0
	}
	if b.Records.Count == 0 || !o.Live {
		return nil
	}
	if o.stamper == nil {
		format, err := record.Parse(o.Header.Format)
		if err != nil {
			return err
		}
		o.stamper = newStamper(format)
	}
	b.Stamp = o.stamper.stamp(b.Records)
	return nil
}

// say sends an empty batch, behind all records.
func (o *Batcher) say(m frame.Meta) error {
	if err := o.Ship(); err != nil {
		return err
	}
	return o.send(&frame.Batch{Meta: m})
}

// Done says that an input has ended or is quiet.
func (o *Batcher) Done(in *Input) error {
	if !in.Active && o.Pending == o.saidPending {
		return nil
	}
	in.Active = false
	if o.held.Records.Count > 0 && o.held.Input == in.Number {
		o.held.InputDone = true
		return o.Ship()
	}
	return o.say(frame.Meta{Input: in.Number, File: in.Name, InputDone: true})
}

// Hear notes that an input has given text.
func (o *Batcher) Hear() { o.Heard, o.Quiets = time.Now(), 0 }

// Waited records that the source has waited this long for input, which shows that the input is live.
func (o *Batcher) Waited(d time.Duration) { o.Live, o.waited = true, o.waited+d }

// QuietDue is when quiet next has something to say.
func (o *Batcher) QuietDue() time.Time {
	if o.Quiets > 0 {
		return o.saidQuiet.Add(QuietAfter)
	}
	return o.Heard.Add(QuietAfter)
}

// Quiet is called when no input has any text waiting. It says so when that has lasted.
func (o *Batcher) Quiet() error {
	now := time.Now()
	if now.Before(o.QuietDue()) || o.Pending {
		return nil
	}
	o.saidQuiet = now
	o.Quiets++
	return o.say(frame.Meta{Quiet: now.Sub(o.Heard), InputDone: true})
}

// Last ends the origin.
func (o *Batcher) Last() error {
	if err := o.Ship(); err != nil {
		return err
	}
	o.Pending = false
	return o.say(frame.Meta{Last: true, InputDone: true})
}

func (o *Batcher) Flush() error {
	if !o.unflushed {
		return nil
	}
	o.unflushed = false
	return o.To.Flush()
}
