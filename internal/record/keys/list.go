// Package keys is the meaning of --key, for all tools: which values of a row are its key, and how they are compared,
// stored, shown and hashed.
//
// A key has two forms as bytes. Rows belong together if [Binding.AppendKey] gives the same bytes for them. The label,
// from [Binding.AppendLabel], keeps the names and values just as they were, for the output.
package keys

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
)

// MaxKeys is the most keys in a list. It lets one byte of a label stand for a name.
const MaxKeys = 64

// List is the keys that the options --key name.
type List struct {
	// flag is the option's name, for messages.
	flag    string
	options []option
	// names holds every name that a key can have in some format. Labels refer to it by index, so its order never changes:
	// each option's text, and after it the text and the name of each of its items.
	names []string
	// confirmed says that a record has shown a text which is no list of keys to be the name of a field.
	confirmed atomic.Bool
}

// option is one --key. Its text is a field's name if the records have such a field, and else a list of items.
type option struct {
	text  string
	index int // of text in List.names
	items []item
}

// item is one key of a list. Its text, too, is a field's name if the format lists such a field.
type item struct {
	text  string
	index int // of text in List.names, where name follows it
	// name is a field's, unless there is an expression.
	name string
	expr *expr.Expr
	// err says why text can be nothing but a field's name.
	err error
}

func (it item) isField() bool { return it.expr == nil && it.err == nil }

// Parse reads the value of each --key. With none, it returns nil. Since any text may be the name of a field, most
// mistakes show only in [List.Bind].
func Parse(texts ...string) (*List, error) { return ParseOption("--key", texts...) }

// ParseOption is like Parse, for another option that is spelt like --key.
func ParseOption(flag string, texts ...string) (*List, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	l, count := &List{flag: flag}, 0
	for _, text := range texts {
		if text == "" {
			return nil, errors.New(flag + " needs the name of a field")
		}
		o := option{text: text, index: len(l.names)}
		l.names = append(l.names, text)
		for rest, more := text, true; more; count++ {
			if count == MaxKeys {
				return nil, fmt.Errorf("%s names more keys than the limit of %d", flag, MaxKeys)
			}
			var first string
			first, rest, more = cutItem(rest)
			it := parseItem(first)
			it.index = len(l.names)
			o.items, l.names = append(o.items, it), append(l.names, it.text, it.name)
		}
		l.options = append(l.options, o)
	}
	return l, nil
}

// String returns the keys as they follow the first --key on a command line.
func (l *List) String() string {
	texts := make([]string, len(l.options))
	for i, o := range l.options {
		texts[i] = o.text
	}
	return strings.Join(texts, " "+l.flag+" ")
}

// Fields returns the fields that the keys are made of, as records of f spell them. A nil list has none.
func (l *List) Fields(f *record.Format) (names []string) {
	if l == nil {
		return nil
	}
	for _, o := range l.options {
		if f.Lists(o.text) {
			names = append(names, o.text)
			continue
		}
		for _, it := range o.items {
			if it.expr == nil || f.Lists(it.text) {
				names = append(names, it.text)
			} else {
				names = append(names, it.expr.Fields()...)
			}
		}
	}
	for i, name := range names {
		names[i] = cmp.Or(f.ColumnName(name), name)
	}
	if slices.Contains(names, "window_key") { // The key of an earlier window was itself made of fields.
		names = append(names, f.Spec().KeyFields...)
	}
	return names
}

// An item that starts in one of these ways is written in the language of expressions. Any other is a field, spelt as it is.
var (
	assignment = regexp.MustCompile("^(`(\\\\.|[^`])*`\\s*|[^,=!<>()`]*)=($|[^=~])")
	expression = regexp.MustCompile("^(`|[A-Za-z_]\\w*\\()")
)

// cutItem returns the first item of a list, and what follows its comma.
func cutItem(list string) (first, rest string, more bool) {
	list = strings.TrimSpace(list)
	if assignment.MatchString(list) || expression.MatchString(list) {
		first = expr.SplitList(list)[0]
		_, rest, more = strings.Cut(list[len(first):], ",")
	} else {
		first, rest, more = strings.Cut(list, ",")
	}
	return strings.TrimSpace(first), rest, more
}

func parseItem(text string) item {
	it := item{text: text, name: text}
	switch {
	case text == "":
		it.err = errors.New("--key: a key is missing beside a comma")
		return it
	case assignment.MatchString(text):
		var named []expr.Named
		named, it.err = expr.ParseAssignments(text)
		if it.err == nil {
			it.name, it.expr = named[0].Name, named[0].Expr
		}
	case expression.MatchString(text):
		it.expr, it.err = expr.Parse(text)
		if it.err == nil {
			it.name = it.expr.DefaultName()
		}
	}
	if it.err != nil {
		it.err = fmt.Errorf("--key %s: %w", text, it.err)
	}
	return it
}
