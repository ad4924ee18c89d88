package source

import (
	"bytes"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

const (
	batchBytes = stream.FloodBatch
	// maxSizedBytes bounds a batch whose number of records the user chose.
	maxSizedBytes = 16 << 20
	// quietAfter is the silence that makes a live input quiet, and how often that is said again.
	quietAfter = time.Second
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

// input is what the stream knows of one file, pipe or generator.
type input struct {
	number uint64
	name   string
	// active says that it has sent records since it was last said to be done.
	active bool
}

// output gathers records into batches, and gives each its place.
type output struct {
	Options
	to        stream.Sink
	header    frame.Header
	numbering *stream.Numbering

	// records counts all that were added, those of earlier runs included.
	records uint64
	// bytes counts the text that this run has sent.
	bytes int64
	// pending says that some input has yet to start; saidPending what the last batch said of that.
	pending, saidPending bool

	held      frame.Batch
	heldSince time.Time
	// sentRecords is when the last batch with records went.
	sentRecords time.Time
	unflushed   bool

	// heard is when an input last gave any text, and quiets how many batches have said Quiet since.
	heard, saidQuiet time.Time
	quiets           int

	// live says that the input may make the source wait, and waited for how long it has since a batch last said so.
	live    bool
	waited  time.Duration
	stamper *stamper
}

func newOutput(to stream.Sink, o Options) *output {
	return &output{to: to, numbering: stream.NewNumbering(), Options: o, heard: time.Now()}
}

// open sends the first header.
func (o *output) open() error {
	id := o.numbering.Origin.Source.String()
	o.header.Root, o.header.Feeds, o.header.Sized = id, []frame.Feed{{ID: id, Sources: 1, Endless: o.header.Endless}}, o.Batch > 0
	o.numbering.Announce(&o.header)
	if err := o.to.Header(o.header.Clone()); err != nil {
		return err
	}
	return o.to.Flush()
}

// setFormat makes f the format of the records that are added next.
func (o *output) setFormat(f *record.Format) error {
	if bytes.Equal(f.JSON(), o.header.Format) {
		return nil
	}
	if err := o.ship(); err != nil {
		return err
	}
	o.header.Format, o.unflushed, o.stamper = f.JSON(), true, nil
	return o.to.Header(o.header.Clone())
}

// span is records of one input that go into one batch.
type span struct {
	frame.Records
	// line is where the first starts, or 0 if that is not known.
	line uint64
	// exact says that nothing was left out between them, and follows that nothing was before them.
	exact, follows bool
}

// add sends records, or copies them to wait for more.
func (o *output) add(in *input, s span) error {
	if s.Count == 0 {
		return nil
	}
	held := &o.held
	limit := batchBytes
	if o.Batch > 0 {
		limit = maxSizedBytes
	}
	if held.Input != in.number || held.File != in.name || len(held.Records.Data)+len(s.Data) > limit || !s.follows && o.Batch == 0 {
		if err := o.ship(); err != nil {
			return err
		}
	}
	in.active = true
	o.records += uint64(s.Count)
	if held.Records.Count == 0 {
		held.Meta = frame.Meta{Input: in.number, File: in.name, Line: s.line, Exact: s.exact}
		if o.full(s.Records) {
			return o.send(&frame.Batch{Meta: held.Meta, Records: s.Records})
		}
		o.heldSince = time.Now()
	} else {
		held.Exact = held.Exact && s.exact && s.follows
	}
	held.Records.AppendAll(s.Records)
	if o.full(held.Records) {
		return o.ship()
	}
	return nil
}

func (o *output) full(r frame.Records) bool {
	if o.Batch > 0 {
		return r.Count >= o.Batch || len(r.Data) >= maxSizedBytes
	}
	return len(r.Data) >= batchBytes/2
}

// Held returns how many records wait in a batch that is not full.
func (o *output) Held() int { return o.held.Records.Count }

// LingerEnd returns when the held records must be sent.
func (o *output) LingerEnd() time.Time {
	if o.Prompt {
		return o.sentRecords.Add(o.Linger)
	}
	return o.heldSince.Add(o.Linger)
}

// ship sends the part batch, if there is one.
func (o *output) ship() error {
	if o.held.Records.Count == 0 {
		return nil
	}
	b := o.held
	defer o.held.Records.Reset()
	return o.send(&b)
}

func (o *output) send(b *frame.Batch) error {
	b.Place, b.Host, b.Pending = o.numbering.Place(b.Records.Count), o.Host, o.pending
	o.saidPending, o.unflushed = o.pending, true
	o.bytes += int64(len(b.Records.Data))
	if b.Records.Count > 0 {
		o.sentRecords = time.Now()
	}
	if err := o.tellTime(b); err != nil {
		return err
	}
	return b.Parts(o.to.Batch)
}

// tellTime adds what a window needs to go on if a filter drops all the records of a live input's batch.
func (o *output) tellTime(b *frame.Batch) error {
	if b.Records.Count > 0 || b.Quiet > 0 {
		b.Waited, o.waited = o.waited, 0
	}
	if b.Records.Count == 0 || !o.live {
		return nil
	}
	if o.stamper == nil {
		format, err := record.Parse(o.header.Format)
		if err != nil {
			return err
		}
		o.stamper = newStamper(format)
	}
	b.Stamp = o.stamper.stamp(b.Records)
	return nil
}

// say sends an empty batch, behind all records.
func (o *output) say(m frame.Meta) error {
	if err := o.ship(); err != nil {
		return err
	}
	return o.send(&frame.Batch{Meta: m})
}

// done says that an input has ended or is quiet.
func (o *output) done(in *input) error {
	if !in.active && o.pending == o.saidPending {
		return nil
	}
	in.active = false
	if o.held.Records.Count > 0 && o.held.Input == in.number {
		o.held.InputDone = true
		return o.ship()
	}
	return o.say(frame.Meta{Input: in.number, File: in.name, InputDone: true})
}

// hear notes that an input has given text.
func (o *output) hear() { o.heard, o.quiets = time.Now(), 0 }

// Waited records that the source has waited this long for input, which shows that the input is live.
func (o *output) Waited(d time.Duration) { o.live, o.waited = true, o.waited+d }

// quietDue is when quiet next has something to say.
func (o *output) quietDue() time.Time {
	if o.quiets > 0 {
		return o.saidQuiet.Add(quietAfter)
	}
	return o.heard.Add(quietAfter)
}

// quiet is called when no input has any text waiting. It says so when that has lasted.
func (o *output) quiet() error {
	now := time.Now()
	if now.Before(o.quietDue()) || o.pending {
		return nil
	}
	o.saidQuiet = now
	o.quiets++
	return o.say(frame.Meta{Quiet: now.Sub(o.heard), InputDone: true})
}

// last ends the origin.
func (o *output) last() error {
	if err := o.ship(); err != nil {
		return err
	}
	o.pending = false
	return o.say(frame.Meta{Last: true, InputDone: true})
}

func (o *output) flush() error {
	if !o.unflushed {
		return nil
	}
	o.unflushed = false
	return o.to.Flush()
}
