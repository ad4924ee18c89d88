package reshape

import (
	"bytes"
	"slices"
	"sync/atomic"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/split/object"
)

// Draft reshapes the rows of one reader, one at a time. It belongs to one goroutine.
type Draft struct {
	outlook
	ending
	reader  *rows.Reader
	steps   []func() error
	tallies []*tally
	// afterBinding has functions to call once all steps and the ending are bound.
	afterBinding []func()

	encoder *encode.Encoder
	// isPlainJSON says that records are JSON, which the encoder would at most make compact.
	isPlainJSON bool
	// splitter is set if a record can repeat a name, which the encoder then writes as id_2. It tells that from a real id_2.
	splitter *record.Splitter
	// respelt has each column that this table spells unlike the first table, and the spelling that the objects use.
	respelt [][2]string

	// These describe the row in hand. Once loaded is set, object holds its record, with edits[:applied] done to it.
	row     rows.Row
	columns []value.Value
	edits   []edit
	loaded  bool
	applied int
	object  *object.Object
	text    []byte
	members []value.Member
}

// edit is one change that a step has made to the row in hand.
type edit struct {
	name   string
	value  value.Value
	action action
}

// action says which method of object.Object applies an edit.
type action uint8

const (
	set action = iota
	setNested
	add
	repeat
	remove
)

// tally is one core's share of a counter.
type tally struct {
	count int64
	total *atomic.Int64
	_     [48]byte // keeps the tallies of two cores out of one cache line
}

// NewDraft asks r for the columns that p needs. windowed says that the batches are windows. An error is one of usage.
func (p *Plan) NewDraft(r *rows.Reader, windowed bool) (*Draft, error) {
	d := &Draft{outlook: newOutlook(r.Format()), reader: r, object: object.New()}
	for _, step := range p.Steps {
		run, err := step.bind(d)
		if err != nil {
			return nil, err
		}
		d.steps = append(d.steps, run)
	}
	if err := d.bindEnding(p, windowed); err != nil {
		return nil, err
	}
	for _, finish := range d.afterBinding {
		finish()
	}
	return d, d.prepareLoading()
}

func (d *Draft) prepareLoading() error {
	f, spec := d.input.Unwatched(), d.input.Spec()
	retyped := len(spec.Types) > 0 || spec.Heritage != nil && len(spec.Heritage.AsRead) > 0
	d.isPlainJSON = spec.Syntax == record.SyntaxJSONL && !retyped && spec.Nulls == nil && !d.takesBounds
	if f.Names() == nil && (spec.Syntax != record.SyntaxJSONL || d.takesBounds) {
		d.splitter = f.NewSplitter()
	}
	asRead := outlook{input: f}
	for _, column := range f.Names() {
		if name := asRead.spell(column); name != column {
			d.respelt = append(d.respelt, [2]string{column, name})
		}
	}
	d.disturbed = d.disturbed || d.takesBounds || d.respelt != nil || f.Names() == nil
	d.encoder = encode.New(encode.Options{To: encode.JSON, Window: d.takesBounds, KeepBytes: true})
	return d.encoder.SetFormat(f)
}

func (d *Draft) newTally(total *atomic.Int64) *tally {
	t := &tally{total: total}
	d.tallies = append(d.tallies, t)
	return t
}

// Count adds what d has counted since the last call to the counters of the steps.
func (d *Draft) Count() {
	for _, t := range d.tallies {
		t.total.Add(t.count)
		t.count = 0
	}
}

// Begin runs the steps on a row. An error makes the row a reject.
func (d *Draft) Begin(row rows.Row) error {
	d.row, d.columns, d.edits, d.loaded, d.applied = row, row.Fields(), d.edits[:0], false, 0
	for _, step := range d.steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// edit adds an edit. It is filled in place, which is measurably faster than building and appending it.
func (d *Draft) edit(a action, name string, v value.Value) {
	n := len(d.edits)
	d.edits = slices.Grow(d.edits, 1)[:n+1]
	e := &d.edits[n]
	e.action, e.name, e.value = a, name, v
}

// applyEdits brings d.object up to date.
func (d *Draft) applyEdits() error {
	if !d.loaded {
		if err := d.load(); err != nil {
			return err
		}
		d.loaded = true
	}
	for ; d.applied < len(d.edits); d.applied++ {
		switch e := &d.edits[d.applied]; e.action {
		case set, setNested:
			d.object.Set(e.name, e.value, e.action == setNested)
		case add:
			d.object.Add(e.name, e.value)
		case repeat:
			d.object.Repeat(e.name, e.value)
		case remove:
			d.object.Remove(e.name, false)
		}
	}
	return d.object.Err()
}

// load makes d.object the record as it came.
func (d *Draft) load() (err error) {
	rec := d.row.Record()
	d.object.Reset()
	if d.isPlainJSON {
		if text := d.input.Trim(rec); seemsCompact(text) && d.object.Load(text) {
			return nil
		}
	}
	d.text, err = d.encoder.Append(d.text[:0], rec, d.row.Context())
	if err != nil {
		return err
	}
	switch text := d.text[:len(d.text)-1]; {
	case !d.disturbed:
		d.object.LoadWhole(text)
	case text[0] != '{':
		d.object.LoadValue(text)
	case !d.object.Load(text):
		return d.object.Err()
	}
	for _, pair := range d.respelt {
		d.object.Rename(pair[0], pair[1])
	}
	if d.splitter != nil {
		d.members = d.members[:0]
		d.object.MarkRepeats(d.isOwnName)
	}
	return nil
}

// seemsCompact reports whether text is on one line, and has no blank after its first key.
func seemsCompact(text []byte) bool {
	keyEnd, start := jsontext.SkipKey(text, 1)
	return start == keyEnd+1 && bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0
}

// isOwnName reports whether the record in hand has a field that it calls by this name.
func (d *Draft) isOwnName(name string) bool {
	if len(d.members) == 0 {
		d.members, _ = d.splitter.AppendMembers(d.members, d.row.Record()) // The encoder has accepted it.
	}
	return hasName(d.members, name)
}
