// Package batcher gathers a source's records into batches, and says when its inputs have ended or are quiet.
package batcher

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stream"
)

const (
	// maxSizedBytes bounds a batch whose number of records the user chose.
	maxSizedBytes = 16 << 20
	// QuietAfter is the silence after which a live input counts as quiet, and how often that is reported again.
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

// Input is one file, pipe or generator, as the stream knows it.
type Input struct {
	Number uint64
	Name   string
	// Active says that the input has given records since Done was last called for it.
	Active bool
}

// Batcher gathers records into batches, and gives each its place.
type Batcher struct {
	Options
	To        stream.Sink
	Header    frame.Header
	Numbering *stream.Numbering

	// Records counts all the records that were added, those of earlier runs included.
	Records uint64
	// Bytes counts the text that this run has sent.
	Bytes int64
	// Sending is the time that the sink has taken over batches.
	Sending time.Duration
	// Pending says that some input has yet to start, so that event time must wait for it.
	Pending bool
	// Live says that the input may make the source wait.
	Live bool
	// Heard is when an input last gave any text, and Quiets how many batches have reported quiet since.
	Heard  time.Time
	Quiets int

	held        frame.Batch // the batch that is not full yet
	heldSince   time.Time
	sentRecords time.Time     // when the last batch with records was sent
	saidQuiet   time.Time     // when the last batch reported quiet
	saidPending bool          // the Pending of the last batch
	waited      time.Duration // how long the source has waited for input since a batch last reported that
	unflushed   bool
	stamper     *stamper
}

// New returns a Batcher that writes to the given sink. Fill in its Header, and then call Open.
func New(to stream.Sink, o Options) *Batcher {
	return &Batcher{To: to, Numbering: stream.NewNumbering(), Options: o, Heard: time.Now()}
}

// Open sends the first header.
func (bt *Batcher) Open() error {
	id := bt.Numbering.Origin.Source.String()
	bt.Header.Root, bt.Header.Feeds, bt.Header.Sized = id, []frame.Feed{{ID: id, Sources: 1, Endless: bt.Header.Endless}}, bt.Batch > 0
	bt.Numbering.Announce(&bt.Header)
	if err := bt.To.Header(bt.Header.Clone()); err != nil {
		return err
	}
	return bt.To.Flush()
}

// SetFormat makes f the format of the records that are added next.
func (bt *Batcher) SetFormat(f *record.Format) error {
	if bytes.Equal(f.JSON(), bt.Header.Format) {
		return nil
	}
	if err := bt.Ship(); err != nil {
		return err
	}
	bt.Header.Format, bt.unflushed, bt.stamper = f.JSON(), true, nil
	return bt.To.Header(bt.Header.Clone())
}

// Span is consecutive records of one input, which go into one batch.
type Span struct {
	frame.Records
	// Line is the line on which the first record starts, or 0 if that is not known.
	Line uint64
	// Exact says that no line was left out between the records, and Follows that none was just before them.
	Exact, Follows bool
}

// Add sends the records if they fill a batch, and otherwise copies them to wait for more.
func (bt *Batcher) Add(in *Input, s Span) error {
	if s.Count == 0 {
		return nil
	}
	held := &bt.held
	limit := stream.FloodBatch
	if bt.Batch > 0 {
		limit = maxSizedBytes
	}
	if held.Input != in.Number || held.File != in.Name || len(held.Records.Data)+len(s.Data) > limit || !s.Follows && bt.Batch == 0 {
		if err := bt.Ship(); err != nil {
			return err
		}
	}
	in.Active = true
	bt.Records += uint64(s.Count)
	if held.Records.Count == 0 {
		held.Meta = frame.Meta{Input: in.Number, File: in.Name, Line: s.Line, Exact: s.Exact}
		if bt.full(s.Records) {
			return bt.send(&frame.Batch{Meta: held.Meta, Records: s.Records})
		}
		bt.heldSince = time.Now()
	} else {
		held.Exact = held.Exact && s.Exact && s.Follows
	}
	held.Records.AppendAll(s.Records)
	if bt.full(held.Records) {
		return bt.Ship()
	}
	return nil
}

func (bt *Batcher) full(r frame.Records) bool {
	if bt.Batch > 0 {
		return r.Count >= bt.Batch || len(r.Data) >= maxSizedBytes
	}
	return len(r.Data) >= stream.FloodBatch/2
}

// Held returns how many records wait in a batch that is not full.
func (bt *Batcher) Held() int { return bt.held.Records.Count }

// LingerEnd returns when the held records must be sent.
func (bt *Batcher) LingerEnd() time.Time {
	if bt.Prompt {
		return bt.sentRecords.Add(bt.Linger)
	}
	return bt.heldSince.Add(bt.Linger)
}

// Ship sends the held records, if there are any.
func (bt *Batcher) Ship() error {
	if bt.held.Records.Count == 0 {
		return nil
	}
	b := bt.held
	defer bt.held.Records.Reset()
	return bt.send(&b)
}

func (bt *Batcher) send(b *frame.Batch) error {
	b.Place, b.Host, b.Pending = bt.Numbering.Place(b.Records.Count), bt.Host, bt.Pending
	bt.saidPending, bt.unflushed = bt.Pending, true
	bt.Bytes += int64(len(b.Records.Data))
	now := time.Now()
	defer func() { bt.Sending += time.Since(now) }()
	if b.Records.Count > 0 {
		bt.sentRecords = now
	}
	if err := bt.addTime(b); err != nil {
		return err
	}
	return b.Parts(bt.To.Batch)
}

// addTime gives b what a window needs to keep event time going, even if a filter drops all the records of a live input.
func (bt *Batcher) addTime(b *frame.Batch) error {
	if b.Records.Count > 0 || b.Quiet > 0 {
		b.Waited, bt.waited = bt.waited, 0
	}
	if b.Records.Count == 0 || !bt.Live {
		return nil
	}
	if bt.stamper == nil {
		format, err := record.Parse(bt.Header.Format)
		if err != nil {
			return err
		}
		bt.stamper = newStamper(format)
	}
	b.Stamp = bt.stamper.stamp(b.Records)
	return nil
}

// sendEmpty sends the held records, and then an empty batch that carries m.
func (bt *Batcher) sendEmpty(m frame.Meta) error {
	if err := bt.Ship(); err != nil {
		return err
	}
	return bt.send(&frame.Batch{Meta: m})
}

// Done tells the stream that an input has ended or is quiet, so that it holds no window up.
func (bt *Batcher) Done(in *Input) error {
	if !in.Active && bt.Pending == bt.saidPending {
		return nil
	}
	in.Active = false
	if bt.held.Records.Count > 0 && bt.held.Input == in.Number {
		bt.held.InputDone = true
		return bt.Ship()
	}
	return bt.sendEmpty(frame.Meta{Input: in.Number, File: in.Name, InputDone: true})
}

// Hear records that an input has given text.
func (bt *Batcher) Hear() { bt.Heard, bt.Quiets = time.Now(), 0 }

// Waited records that the source has waited this long for input, which shows that the input is live.
func (bt *Batcher) Waited(d time.Duration) { bt.Live, bt.waited = true, bt.waited+d }

// QuietDue returns when Quiet will next send a batch.
func (bt *Batcher) QuietDue() time.Time {
	if bt.Quiets > 0 {
		return bt.saidQuiet.Add(QuietAfter)
	}
	return bt.Heard.Add(QuietAfter)
}

// Quiet tells the stream, every QuietAfter, for how long all inputs have been silent. Call it when none has text waiting.
func (bt *Batcher) Quiet() error {
	now := time.Now()
	if now.Before(bt.QuietDue()) || bt.Pending {
		return nil
	}
	bt.saidQuiet = now
	bt.Quiets++
	return bt.sendEmpty(frame.Meta{Quiet: now.Sub(bt.Heard), InputDone: true})
}

// Last sends the batch that ends the origin.
func (bt *Batcher) Last() error {
	if err := bt.Ship(); err != nil {
		return err
	}
	bt.Pending = false
	return bt.sendEmpty(frame.Meta{Last: true, InputDone: true})
}

// Flush flushes the sink, if anything has been sent since the last time.
func (bt *Batcher) Flush() error {
	if !bt.unflushed {
		return nil
	}
	bt.unflushed = false
	return bt.To.Flush()
}

// usualTimeFields are tried after the fields whose type is a time. A wrong guess does no harm: a stamp names its field,
// and a window uses the stamp only if it takes its time from that field.
var usualTimeFields = []string{"time", "timestamp", "@timestamp", "ts", "t"}

// stamper finds the time of a batch's last record, so that windows learn it even if a filter drops that record.
type stamper struct {
	names []string
	rows  *rows.Reader
	times *timeparse.Parser
}

func newStamper(f *record.Format) *stamper {
	s := &stamper{times: f.TimeParser()}
	types := f.Spec().Types
	for _, name := range slices.Concat(f.Names(), slices.Sorted(maps.Keys(types))) {
		if f.TypeOf(name).Kind == value.Time || types[name].Kind == value.Time {
			s.names = append(s.names, name)
		}
	}
	for _, name := range usualTimeFields {
		if f.Names() == nil || slices.Contains(f.Names(), name) {
			s.names = append(s.names, name)
		}
	}
	s.rows, _ = rows.NewReader(f, s.names...) // after an error it gives no values, so nothing is stamped
	return s
}

func (s *stamper) stamp(recs frame.Records) frame.Stamp {
	if len(s.names) == 0 {
		return frame.Stamp{}
	}
	values, _ := s.rows.One(recs.Last(), nil) // a reject has no values
	for i, v := range values {
		if when, err := s.times.Time(v); err == nil {
			return frame.Stamp{Field: s.names[i], Time: when.UnixNano()}
		}
	}
	return frame.Stamp{}
}
