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
	misfit   atomic.Pointer[error]
	exposure atomic.Pointer[string]
}

// Exposure returns a warning if a parsed field has been replaced or dropped while the text that holds it went on.
// Otherwise it returns "".
func (p *Parse) Exposure() string {
	if warning := p.exposure.Load(); warning != nil {
		return *warning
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
	// hidden has the fields that later steps replace or drop. It is empty if the text that is parsed does not go on.
	// holder tells the user where that text is, and how to hide it.
	hidden []string
	holder string
	// checkLine is from [Draft.guardLine].
	checkLine func() error
	members   []value.Member
	text      []byte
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
	replaced := ""
	if slices.Contains(f.Names(), source.name) { // The parsed field takes the place of its source.
		replaced = source.name
	}
	checkLine, err := d.guardLine(replaced)
	if err != nil {
		return nil, fmt.Errorf("--parse: %w", err)
	}
	earlier, isText := len(d.hidden), d.mayBeText(source.name) && (!d.open || source.name != "line")
	d.parse(f, source.name)
	r := &parser{Parse: p, draft: d, source: source, format: f, splitter: f.NewSplitter(), unparsed: d.newTally(p.Unparsed)}
	r.isJSON, r.checkLine = spec.Syntax == record.SyntaxJSONL, checkLine
	d.afterBinding = append(d.afterBinding, func() { r.watchHidden(d.hidden[earlier:], isText) })
	return r.run, nil
}

// watchHidden prepares to warn of parsed fields that later steps hide, if the text that they came from goes on.
// isText says that this is the record's whole text, which lives on in the record's fields.
func (p *parser) watchHidden(hidden []string, isText bool) {
	d, source := p.draft, p.source.name
	if record.IsWord(source) && !d.has(source) {
		source = "line"
	}
	isInput := func(name string) bool { return slices.Contains(d.input.AllNames(), name) }
	switch {
	case isText:
		// A user who hides a field of the input too has most likely found the one that holds the value.
		if d.keeps == nil && !slices.ContainsFunc(hidden, isInput) {
			p.hidden, p.holder = hidden, "the field that it is a part of; to hide it, --parse that field in place of "+p.Field+", and drop it"
		}
	case record.IsContext(source) && !d.has(source), overlapsAny(source, hidden):
	case d.keeps == nil || d.isKept(source):
		p.hidden, p.holder = hidden, "the text of "+source+"; to hide it, drop that too"
	}
}

func (p *parser) run() error {
	if err := p.checkLine(); err != nil {
		return fmt.Errorf("--parse: %w", err)
	}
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
	if len(p.hidden) == 0 || p.exposure.Load() != nil {
		return
	}
	for i := range p.hidden {
		if slices.ContainsFunc(p.members, func(m value.Member) bool { return overlap(lex.String(m.Name), p.hidden[i]) }) {
			p.exposure.CompareAndSwap(nil, new(fmt.Sprintf("the old value of %s still shows in %s", p.hidden[i], p.holder)))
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
