package keys

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
)

// Binding finds the keys in the rows of one reader. Its methods that take a row may run on several cores at once.
type Binding struct {
	*List
	format *record.Format
	keys   []key
	// Where each record names its own fields, any record may have one whose name is the whole text of the option. That
	// field is then its only key. whole holds that key, or is empty.
	whole []key
	// doubt says why the text is no list of keys. It is then taken for a field, until Check has settled that.
	doubt error
}

type key struct {
	name    int // its index in List.names
	column  int
	kind    value.Kind
	meaning record.Meaning
}

// Bind asks r for the columns of the keys. An error means that records of its format cannot have them.
func (l *List) Bind(r *rows.Reader) (*Binding, error) {
	b := &Binding{List: l, format: r.Format()}
	first := l.options[0]
	isPlain := first.items[0].text == first.text && first.items[0].isField()
	if len(l.options) > 1 || isPlain || b.format.ListsFields() {
		return b, b.bindOptions(r)
	}
	column := r.WantOptional(first.text)
	b.whole = []key{{name: first.index, column: column, meaning: b.format.MeaningOf(first.text)}}
	if err := b.bindOptions(r); err != nil {
		b.keys, b.whole, b.doubt = b.whole, nil, err
	}
	return b, nil
}

func (b *Binding) bindOptions(r *rows.Reader) error {
	for _, o := range b.options {
		items := o.items
		if b.format.Lists(o.text) {
			items = []item{{text: o.text, index: o.index}}
		}
		for _, it := range items {
			k, err := b.bindItem(r, it)
			if err != nil {
				return err
			}
			if name := b.names[k.name]; slices.Contains(b.Names(), name) {
				return fmt.Errorf("--key: two keys are called %q; drop one, or name it with NAME=", name)
			}
			b.keys = append(b.keys, k)
		}
	}
	return nil
}

func (b *Binding) bindItem(r *rows.Reader, it item) (k key, err error) {
	if it.isField() || b.format.Lists(it.text) {
		k = key{name: it.index, meaning: b.format.MeaningOf(it.text)}
		k.column, k.kind, err = r.Want(it.text)
		if err != nil && strings.ContainsAny(it.text, "+*/%<>=~") {
			err = fmt.Errorf("--key: an expression needs a name, as in 'NAME=%s'; there is %w", it.text, err)
		}
		return k, err
	}
	if it.err != nil {
		return k, it.err
	}
	k, err = b.bindExpression(r, it.expr)
	if err != nil {
		return k, fmt.Errorf("--key %s: %w", it.text, err)
	}
	k.name = it.index + 1
	return k, nil
}

func (b *Binding) bindExpression(r *rows.Reader, e *expr.Expr) (key, error) {
	var unless []int
	for _, k := range b.whole {
		unless = append(unless, k.column)
	}
	column, p, err := columnUnless(r, e, unless)
	if err != nil {
		return key{}, err
	}
	return key{column: column, kind: p.Kind(), meaning: p.Meaning()}, nil
}

// columnUnless returns the column of r that has the values of e: a plain field's own, or else a computed one. It does not
// evaluate e for a row that has the optional field in one of the columns unless.
func columnUnless(r *rows.Reader, e *expr.Expr, unless []int) (column int, p *expr.Program, err error) {
	p, err = expr.Compile(r, e)
	if err != nil {
		return 0, nil, err
	}
	if name, ok := e.Field(); ok {
		column, _, err = r.Want(name)
		return column, p, err
	}
	column, err = r.Compute(func() (rows.Computer, error) {
		own, err := expr.Compile(r, e)
		return func(fields []value.Value) (*value.Value, error) {
			for _, i := range unless {
				if !fields[i].IsAbsent() {
					return &fields[i], nil
				}
			}
			return own.Value(fields)
		}, err
	})
	return column, p, err
}

// Check must see each batch before its rows are used. It returns a mistake in the keys that could not be told from the
// name of a field until now, when the first records have no such field. b may be nil.
func (b *Binding) Check(batch *frame.Batch) error {
	if b == nil || b.doubt == nil || b.confirmed.Load() || batch.Records.Count == 0 {
		return nil
	}
	r, _ := rows.NewReader(b.format) // only a name can be refused
	column, found := r.WantOptional(b.options[0].text), errors.New("found")
	err := r.Each(batch, func(rows.Reject) error { return nil }, func(row rows.Row) error {
		if row.Field(column).IsAbsent() {
			return nil
		}
		return found
	})
	if !errors.Is(err, found) {
		return b.doubt
	}
	b.confirmed.Store(true)
	return nil
}

// Names returns the names of the keys.
func (b *Binding) Names() []string { return b.AllNames()[:len(b.keys)] }

// AllNames returns Names, and then the name of any field that is the only key of the records that have it.
func (b *Binding) AllNames() []string {
	return collect(b, func(k key) string { return b.names[k.name] })
}

// Meanings returns the meaning of each of AllNames.
func (b *Binding) Meanings() []record.Meaning {
	return collect(b, func(k key) record.Meaning { return k.meaning })
}

// Kinds returns the kind that each of AllNames has whenever it is not null, or Null if that varies.
func (b *Binding) Kinds() []value.Kind {
	return collect(b, func(k key) value.Kind { return k.kind })
}

func collect[T any](b *Binding, of func(key) T) (all []T) {
	for _, k := range slices.Concat(b.keys, b.whole) {
		all = append(all, of(k))
	}
	return all
}

// of returns the keys of a row.
func (b *Binding) of(row rows.Row) []key {
	if len(b.whole) > 0 && !row.Field(b.whole[0].column).IsAbsent() {
		return b.whole
	}
	return b.keys
}

// several, plus their number, is the first byte of two or more keys. No value's key starts with such a byte, so no row's
// key is the start of another's, even if they differ in number.
const several = 0x80

// AppendKey appends bytes that two rows share if and only if their keys are equal. They sort by the first key, then by the
// second and so on. Notes hold them, so they never change.
func (b *Binding) AppendKey(dst []byte, row rows.Row) []byte {
	keys := b.of(row)
	if len(keys) > 1 {
		dst = append(dst, several+byte(len(keys)))
	}
	for i := range keys {
		dst = row.Field(keys[i].column).AppendKey(dst)
	}
	return dst
}
