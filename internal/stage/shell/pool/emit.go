package pool

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/eras"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stage/shell/resume"
	"shellstreaming/internal/stream"
)

// keptFormat is the format of the output under --keep.
var keptFormat = record.JSONL()

// emitter passes finished tasks on, in order.
type emitter struct {
	*pool
	announcer protocol.Announcer
	parser    protocol.Parser
	task      *Task
	cursor    cursor
	// final says that the answer in hand ends its batch.
	final bool
	// gathered is small output that waits to go out in one part. meta belongs to the batch in hand. begun says that this
	// batch has records, sent or gathered, and closed says that its last part has gone out.
	gathered      frame.Records
	meta          *frame.Meta
	begun, closed bool

	prefixer     protocol.Prefixer
	table        *record.Format // the format that tableRow, a daemon's header row, gives under tableFormats
	tableRow     []byte
	tableFormats *protocol.Formats
	scratch      []byte
	decoded      []byte

	// streak counts the failures in a row.
	streak   int
	stateful resume.Stateful
	// unended, if set, is the error to give should more output follow an answer that lacked its newline.
	unended error
	undone
}

func newEmitter(p *pool) *emitter {
	e := &emitter{pool: p, announcer: protocol.Announcer{Protocol: p.Protocol, Out: p.out}, prefixer: protocol.Prefixer{Protocol: p.Protocol}}
	e.toldOfLost = map[string]int{}
	e.parser = protocol.Parser{Protocol: p.Protocol, Emit: e.records, Where: func() string { return e.task.Where() }}
	return e
}

func (e *emitter) run() error {
	var t *Task
	for {
		t = e.next(t, false)
		if t == nil {
			if err := e.flush(); err != nil {
				return err
			}
			t = e.next(nil, true)
			if t == nil {
				return nil
			}
		}
		if err := e.emit(t); err != nil {
			_ = e.flush()
			return err
		}
	}
}

func (e *emitter) flush() error {
	if e.gathered.Count > 0 {
		if err := e.sendPart(e.gathered, true); err != nil {
			return err
		}
	}
	return e.out.Flush()
}

func (e *emitter) emit(t *Task) error {
	switch {
	case t.mark != nil:
		return e.passMark(t.mark)
	case t.Meta == nil && e.Keep != nil:
		return e.announcer.Announce(t.Formats.Header, keptFormat)
	case t.Meta == nil:
		return e.announcer.Announce(t.Formats.Header, t.Formats.Out)
	}
	e.task, e.meta, e.closed = t, t.Meta, false
	if t.Skipped {
		return e.passSkipped(t)
	}
	if t.LogLine != nil {
		if err := e.Journal.Passing(t); err != nil {
			return err
		}
	}
	e.cursor = cursor{stage: e.stage, task: t, scratch: e.cursor.scratch}
	e.stateful.Fed = e.stateful.Fed || t.Sent.Count > 0
	for i, a := range t.Answers {
		e.final = t.closes && i == len(t.Answers)-1 && t.Err == nil && len(t.refused) == 0 && !a.PerRecord
		if err := e.answer(t, a); err != nil {
			return err
		}
	}
	if t.Err != nil {
		return t.Err
	}
	if err := e.cursor.finish(); err != nil {
		return err
	}
	if t.closes && !e.closed {
		return e.sendPart(e.gathered, false)
	}
	return nil
}

func (e *emitter) answer(t *Task, a *Answer) error {
	if a.Failure != nil {
		return e.failure(a)
	}
	e.streak = 0
	if t.AlreadyDone {
		return nil
	}
	format, err := e.formatOf(t, a)
	if err != nil {
		return err
	}
	if !a.PerRecord {
		return e.parse(a.From, format, a.Out.Chunks)
	}
	i := a.From
	for _, c := range a.Out.Chunks {
		answers, err := c.Load(&e.decoded)
		if err != nil {
			return err
		}
		for _, text := range answers.All() {
			if err := e.parse(i, format, []pile.Chunk{pile.Text(text)}); err != nil {
				return err
			}
			i++
		}
	}
	return nil
}

// formatOf returns the format of an answer. A daemon names its columns once, for all its answers.
func (e *emitter) formatOf(t *Task, a *Answer) (*record.Format, error) {
	if a.HeaderRow == nil {
		return t.Formats.Out, nil
	}
	if !bytes.Equal(a.HeaderRow, e.tableRow) || t.Formats != e.tableFormats {
		text, err := charset.NewReader(bytes.NewReader(a.HeaderRow), e.Encoding)
		if err != nil {
			return nil, err
		}
		e.parser.Begin(t.Formats.Out)
		if err := e.parser.ReadAll(text, make([]byte, 4<<10)); err != nil {
			return nil, err
		}
		e.table, e.tableRow, e.tableFormats = e.parser.Cutter.Format().Midway(), a.HeaderRow, t.Formats
	}
	return e.table, nil
}

// parse passes on the records of one answer. i is the first of the sent records that it answers.
func (e *emitter) parse(i int, format *record.Format, text []pile.Chunk) error {
	if e.Keep != nil {
		rec, err := e.cursor.seek(i)
		if err != nil {
			return err
		}
		if err := e.prefixer.Read(e.task.Formats.In, rec, e.cursor.chunk.Meta); record.IsGone(err) {
			return stream.Usage(err)
		} else if err != nil {
			return e.cursor.reject(rec, err.Error(), nil)
		}
	}
	if err := e.read(format, text); err != nil {
		return err
	}
	// Most formats pass over a blank line, but the record that it answers must not vanish.
	if e.Keep != nil && e.parser.Found == 0 && isBlank(text, format) {
		return e.pass(e.prefixer.Alone(e.parser.Cutter.Format()), keptFormat, true)
	}
	return nil
}

func (e *emitter) read(format *record.Format, text []pile.Chunk) error {
	e.parser.Begin(format)
	if !charset.IsUTF8(e.Encoding) && e.Encoding != "" {
		r, err := charset.NewReader(&pile.Reader{Chunks: text}, e.Encoding)
		if err != nil {
			return err
		}
		if len(e.scratch) == 0 {
			e.scratch = make([]byte, 64<<10)
		}
		return e.parser.ReadAll(r, e.scratch)
	}
	for n, c := range text {
		recs, err := c.Load(&e.scratch)
		if err != nil {
			return err
		}
		if n == len(text)-1 {
			return e.parser.Feed(recs.Data, cut.EOF)
		}
		if err := e.parser.Feed(recs.Data, cut.More); err != nil {
			return err
		}
	}
	return e.parser.Feed(nil, cut.EOF)
}

func (e *emitter) failure(a *Answer) error {
	f := &stream.CommandFailure{Status: a.Failure.Status, Stderr: a.Failure.Stderr}
	for i := a.From; i < a.To; i++ {
		rec, err := e.cursor.seek(i)
		if err != nil {
			return err
		}
		if i-a.From == BrokenAfter { // a large window need not repeat stderr for every record
			f = &stream.CommandFailure{Status: f.Status}
		}
		if err := e.cursor.reject(rec, a.Failure.Reason, f); err != nil {
			return err
		}
		if err := e.addFailed(rec); err != nil {
			return err
		}
	}
	if e.Mode == protocol.PerRecord && e.backlog.Replayed(e.meta) {
		return nil // failures of earlier runs are replayed in a row, which is no sign of a broken command
	}
	e.streak++
	if e.streak >= BrokenAfter {
		return a.Failure.Fatal("", fmt.Sprintf(", %d times in a row: the command seems broken, and not its input", e.streak))
	}
	return nil
}

// records takes the parser's records, applies --keep, and adds them to the batch in hand.
func (e *emitter) records(recs frame.Records, f *record.Format, last bool) (err error) {
	if e.unended != nil {
		return e.unended
	}
	if last {
		if err := e.checkEnd(recs); err != nil {
			return err
		}
	}
	if e.Keep != nil {
		recs, err = e.prefixer.Join(recs, f, e.parser.Reject)
		if err != nil || recs.Count == 0 {
			return err
		}
		f = keptFormat
	}
	recs, err = e.inBatchEra(recs, f)
	if err != nil || recs.Count == 0 {
		return err
	}
	return e.pass(recs, f, last)
}

// pass adds records to the batch in hand. last says that they end an answer.
func (e *emitter) pass(recs frame.Records, f *record.Format, last bool) error {
	const gather = 32 << 10
	if err := e.announcer.Change(f, e.begun); err != nil {
		return err
	}
	e.begun = true
	more := !last || !e.final
	if len(recs.Data) < gather && (more || e.gathered.Count > 0) {
		e.gathered.AppendAll(recs)
		if len(e.gathered.Data) < 4*gather {
			return nil
		}
		return e.sendPart(e.gathered, more)
	}
	if e.gathered.Count > 0 {
		if err := e.sendPart(e.gathered, true); err != nil {
			return err
		}
	}
	return e.sendPart(recs, more)
}

// sendPart sends one part of the batch in hand. If any records are gathered, recs must be those.
func (e *emitter) sendPart(recs frame.Records, more bool) error {
	b := frame.Batch{Meta: *e.meta, Records: recs, More: more}
	b.Exact, e.begun, e.closed = false, more, !more
	b.Pending, b.Stamp = b.Pending || e.holdsTime(), e.OutputStamp(b.Stamp)
	defer e.gathered.Reset()
	if !more {
		if err := e.backlog.EndBatch(); err != nil {
			return err
		}
	}
	return e.out.Batch(&b)
}

// isBlank reports whether an answer in format f has a line, and no value in it. Printing nothing is how a filter drops a
// record.
func isBlank(answer []pile.Chunk, f *record.Format) bool {
	if len(answer) != 1 || len(answer[0].Recs.Data) == 0 {
		return false
	}
	empty := " \t\r\n" + string(f.End())
	if f.IsTable() {
		empty += `,"` + f.Spec().Sep
	}
	return len(bytes.Trim(answer[0].Recs.Data, empty)) == 0
}

// inBatchEra returns records of format f as they must be written in the batch in hand, which cannot change its era.
func (e *emitter) inBatchEra(recs frame.Records, f *record.Format) (frame.Records, error) {
	batch := e.announcer.Format
	if !e.begun || batch == nil || batch.Spec().Era == f.Spec().Era {
		return recs, nil
	}
	var out frame.Records
	restamper := eras.NewRestamper(f, batch.Spec().Era)
	for _, rec := range recs.All() {
		text, problem := restamper.Restamp(rec)
		if problem == nil {
			out.Append(text)
		} else if err := e.parser.Reject(f.Trim(rec), problem); err != nil {
			return out, err
		}
	}
	return out, nil
}

// checkEnd looks at the last records of an answer. If they lack their newline, one is added when the next answer is
// written behind them. Where that would corrupt the output, checkEnd sets unended.
func (e *emitter) checkEnd(recs frame.Records) error {
	if e.OutputNamed || e.Keep != nil || e.Mode == protocol.Daemon || bytes.HasSuffix(recs.Data, []byte{'\n'}) {
		return nil
	}
	t, h := e.task, e.task.Formats.Header
	var fault string
	switch {
	case bytes.IndexByte(recs.Data, 0) >= 0, !utf8.Valid(recs.Data) && !t.endsOpen:
		fault = "is not text"
	case e.Mode == protocol.PerRecord, t.Meta.Window != nil, h.Sized, t.endsOpen:
		// If the user has chosen what a run gets, its answer ends a record. Or else the input lacked that newline too.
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

// BrokenAfter is how many failures in a row mean that the command is to blame, and not its records.
const BrokenAfter = 100
