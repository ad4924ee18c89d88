package shell

import (
	"bytes"
	"fmt"
	"io"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stream"
)

// keptFormat is the format of the output under --keep.
var keptFormat = record.JSONL()

// emitter passes finished tasks on, in order.
type emitter struct {
	*pool
	announcer announcer
	parser    parser
	task      *task
	cursor    cursor
	// final says that the answer in hand ends its batch.
	final bool
	// gathered is small output that waits to go in one part. begun says that the batch has parts, out or gathered.
	gathered      frame.Records
	meta          *frame.Meta
	begun, closed bool

	prefixer     prefixer
	table        *record.Format // of the header row that daemons last printed
	tableRow     []byte
	tableFormats *formats
	scratch      []byte
	decoded      []byte

	streak   int
	stateful stateful
	// unended, if set, is why no output may follow that of the last answer.
	unended error
	undone
}

func newEmitter(p *pool) *emitter {
	e := &emitter{pool: p, announcer: announcer{Protocol: p.Protocol, out: p.out}, prefixer: prefixer{Protocol: p.Protocol}}
	e.parser = parser{Protocol: p.Protocol, emit: e.records, where: func() string { return e.task.where() }}
	return e
}

func (e *emitter) run() error {
	var t *task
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

func (e *emitter) emit(t *task) error {
	switch {
	case t.mark != nil:
		return e.passMark(t.mark)
	case t.meta == nil && e.Keep != nil:
		return e.announcer.announce(t.formats.header, keptFormat)
	case t.meta == nil:
		return e.announcer.announce(t.formats.header, t.formats.out)
	}
	e.task, e.meta, e.closed = t, t.meta, false
	if t.skipped {
		return e.passSkipped(t)
	}
	e.cursor = cursor{stage: e.stage, task: t, scratch: e.cursor.scratch}
	e.stateful.fed = e.stateful.fed || t.sent.count > 0
	for i, a := range t.answers {
		e.final = t.closes && i == len(t.answers)-1 && t.err == nil && len(t.refused) == 0 && !a.perRecord
		if err := e.answer(t, a); err != nil {
			return err
		}
	}
	if t.err != nil {
		return t.err
	}
	if err := e.cursor.finish(); err != nil {
		return err
	}
	if t.closes && !e.closed {
		return e.sendPart(e.gathered, false)
	}
	return nil
}

func (e *emitter) answer(t *task, a *answer) error {
	if a.failure != nil {
		return e.failure(a)
	}
	e.streak = 0
	format, err := e.formatOf(t, a)
	if err != nil {
		return err
	}
	if !a.perRecord {
		return e.parse(a.from, format, a.out.chunks)
	}
	i := a.from
	for _, c := range a.out.chunks {
		answers, err := c.load(&e.decoded)
		if err != nil {
			return err
		}
		for _, text := range answers.All() {
			if err := e.parse(i, format, []chunk{textChunk(text)}); err != nil {
				return err
			}
			i++
		}
	}
	return nil
}

// formatOf returns the format of an answer. A daemon names its columns once, for all its answers.
func (e *emitter) formatOf(t *task, a *answer) (*record.Format, error) {
	if a.headerRow == nil {
		return t.formats.out, nil
	}
	if !bytes.Equal(a.headerRow, e.tableRow) || t.formats != e.tableFormats {
		text, err := charset.NewReader(bytes.NewReader(a.headerRow), e.Encoding)
		if err != nil {
			return nil, err
		}
		e.parser.begin(t.formats.out)
		if err := e.parser.readAll(text, make([]byte, 4<<10)); err != nil {
			return nil, err
		}
		e.table, e.tableRow, e.tableFormats = e.parser.cutter.Format().Midway(), a.headerRow, t.formats
	}
	return e.table, nil
}

// parse passes on the records of one answer, which starts with that to sent record i.
func (e *emitter) parse(i int, format *record.Format, text []chunk) error {
	if e.Keep != nil {
		rec, err := e.cursor.seek(i)
		if err != nil {
			return err
		}
		if err := e.prefixer.read(e.task.formats.in, rec, e.cursor.chunk.meta); record.IsGone(err) {
			return stream.Usage(err)
		} else if err != nil {
			return e.cursor.reject(rec, err.Error(), nil)
		}
	}
	if err := e.read(format, text); err != nil {
		return err
	}
	// Most formats pass over a blank line, but the record that it answers must not vanish.
	if e.Keep != nil && e.parser.found == 0 && isBlank(text, format) {
		return e.pass(e.prefixer.alone(e.parser.cutter.Format()), keptFormat, true)
	}
	return nil
}

// read feeds the parser one answer.
func (e *emitter) read(format *record.Format, text []chunk) error {
	e.parser.begin(format)
	if !charset.IsUTF8(e.Encoding) && e.Encoding != "" {
		r, err := charset.NewReader(&chunkReader{chunks: text}, e.Encoding)
		if err != nil {
			return err
		}
		if len(e.scratch) == 0 {
			e.scratch = make([]byte, 64<<10)
		}
		return e.parser.readAll(r, e.scratch)
	}
	for n, c := range text {
		recs, err := c.load(&e.scratch)
		if err != nil {
			return err
		}
		if n == len(text)-1 {
			return e.parser.feed(recs.Data, cut.EOF)
		}
		if err := e.parser.feed(recs.Data, cut.More); err != nil {
			return err
		}
	}
	return e.parser.feed(nil, cut.EOF)
}

func (e *emitter) failure(a *answer) error {
	f := &stream.CommandFailure{Status: a.failure.status, Stderr: a.failure.stderr}
	for i := a.from; i < a.to; i++ {
		rec, err := e.cursor.seek(i)
		if err != nil {
			return err
		}
		if i-a.from == brokenAfter { // a large window need not repeat it for ever
			f = &stream.CommandFailure{Status: f.Status}
		}
		if err := e.cursor.reject(rec, a.failure.reason, f); err != nil {
			return err
		}
		if err := e.addFailed(rec); err != nil {
			return err
		}
	}
	if e.Mode == PerRecord && e.backlog.replayed(e.meta) {
		return nil // those that failed in earlier runs come in a row, however far apart they were
	}
	e.streak++
	if e.streak >= brokenAfter {
		return a.failure.fatal("", fmt.Sprintf(", %d times in a row: the command seems broken, and not its input", e.streak))
	}
	return nil
}

// records adds output to the batch in hand.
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
		recs, err = e.prefixer.join(recs, f, e.parser.reject)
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
	if err := e.announcer.change(f, e.begun); err != nil {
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

// sendPart sends recs, which are the gathered ones if there are any.
func (e *emitter) sendPart(recs frame.Records, more bool) error {
	b := frame.Batch{Meta: *e.meta, Records: recs, More: more}
	b.Exact, e.begun, e.closed = false, more, !more
	b.Pending, b.Stamp = b.Pending || e.holdsTime(), e.outputStamp(b.Stamp)
	defer e.gathered.Reset()
	if !more {
		if err := e.backlog.endBatch(); err != nil {
			return err
		}
	}
	return e.out.Batch(&b)
}

// chunkReader reads the bytes of chunks.
type chunkReader struct {
	chunks        []chunk
	rest, scratch []byte
}

// empty reports whether all has been read.
func (r *chunkReader) empty() bool { return len(r.rest) == 0 && len(r.chunks) == 0 }

// peek returns the next bytes without copying them. It returns none only at the end.
func (r *chunkReader) peek() ([]byte, error) {
	for len(r.rest) == 0 && len(r.chunks) > 0 {
		recs, err := r.chunks[0].load(&r.scratch)
		if err != nil {
			return nil, err
		}
		r.rest, r.chunks = recs.Data, r.chunks[1:]
	}
	return r.rest, nil
}

// skip passes over n of the bytes that Peek has returned.
func (r *chunkReader) skip(n int) { r.rest = r.rest[n:] }

func (r *chunkReader) Read(p []byte) (int, error) {
	text, err := r.peek()
	if err == nil && len(text) == 0 {
		err = io.EOF
	}
	n := copy(p, text)
	r.skip(n)
	return n, err
}
