package reshape

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/split/object"
)

// Parse reads the text of a field as one record, and adds that record's fields.
type Parse struct {
	Field string
	// Spec is the format of the text. With no zone, it gets that of the stream.
	Spec record.Spec
	// Unparsed counts the records that do not fit.
	Unparsed *atomic.Int64

	fitted atomic.Bool
	// misfit is why the first record that did not fit did not.
	misfit  atomic.Pointer[error]
	exposed atomic.Pointer[string]
}

// Exposed returns a parsed field that is replaced or dropped while the text that holds it goes on, or "".
func (p *Parse) Exposed() string {
	if name := p.exposed.Load(); name != nil {
		return *name
	}
	return ""
}

// Misfit returns why the first record did not fit, as long as none has. It may be called at any time.
func (p *Parse) Misfit() error {
	if reason := p.misfit.Load(); reason != nil && !p.fitted.Load() {
		return *reason
	}
	return nil
}

var (
	errNoText   = errors.New("it is null or blank")
	errNoObject = errors.New("it is no JSON object")
)

// parser is a Parse on one core.
type parser struct {
	*Parse
	draft    *Draft
	source   *field
	format   *record.Format
	splitter *record.Splitter
	isJSON   bool
	unparsed *tally
	// hidden has the fields that are hidden from this step on, unless the source is one of them.
	hidden  []string
	members []value.Member
	text    []byte
}

func (p *Parse) bind(d *Draft) (func() error, error) {
	source, err := d.field(p.Field)
	if err != nil {
		return nil, fmt.Errorf("--parse: %w", err)
	}
	spec := p.Spec
	spec.Era = d.input.Era()
	if spec.Zone == "" {
		spec.Zone = d.input.Spec().Zone
	}
	f, err := record.New(spec)
	if err != nil {
		return nil, fmt.Errorf("--parse %s: %w", p.Field, err)
	}
	earlier := len(d.hidden)
	d.parse(f, source.name)
	r := &parser{Parse: p, draft: d, source: source, format: f, splitter: f.NewSplitter(), unparsed: d.newTally(p.Unparsed)}
	r.isJSON = spec.Syntax == record.SyntaxJSONL
	d.afterBinding = append(d.afterBinding, func() {
		holder := source.name
		if record.IsWord(holder) && !d.has(holder) {
			holder = "line"
		}
		goesOn := d.has(holder) || holder != "line" && !record.IsContext(holder)
		if goesOn && d.keeps == nil && !overlapsAny(holder, d.hidden[earlier:]) {
			r.hidden = d.hidden[earlier:]
		}
	})
	return r.run, nil
}

func (p *parser) run() error {
	v, err := p.draft.get(p.source)
	if err != nil {
		return err
	}
	if reason := p.split(v); reason != nil {
		p.unparsed.count++
		if p.misfit.Load() == nil {
			p.misfit.CompareAndSwap(nil, new(reason))
		}
		return nil
	}
	if !p.fitted.Load() {
		p.fitted.Store(true)
	}
	mayRepeat := p.format.Names() == nil
	for i := range p.members {
		name, how := lex.String(p.members[i].Name), add
		switch {
		case mayRepeat && hasName(p.members[:i], name):
			how = repeat
		case object.Same(name, p.source.name):
			how = set
		}
		p.draft.edit(how, name, p.members[i].Value)
	}
	p.noteExposed()
	return nil
}

func (p *parser) noteExposed() {
	if len(p.hidden) == 0 || p.exposed.Load() != nil {
		return
	}
	for i := range p.hidden {
		if slices.ContainsFunc(p.members, func(m value.Member) bool { return overlap(lex.String(m.Name), p.hidden[i]) }) {
			p.exposed.CompareAndSwap(nil, &p.hidden[i])
		}
	}
}

func hasName(members []value.Member, name string) bool {
	for i := range members {
		if object.Same(lex.String(members[i].Name), name) {
			return true
		}
	}
	return false
}

// split fills p.members from a value, or says why that does not fit.
func (p *parser) split(v value.Value) (err error) {
	text := v.Bytes()
	if v.Kind() != value.String && v.Kind() != value.Raw {
		p.text = v.AppendText(p.text[:0])
		text = p.text
	}
	start := lex.SkipBlanks(text, 0)
	switch {
	case start == len(text):
		return errNoText
	case p.isJSON && text[start] != '{':
		return errNoObject
	}
	p.members, err = p.splitter.AppendMembers(p.members[:0], text)
	return err
}
