package expr

import (
	"strings"
	"unicode"
)

// Named is an expression that gives its value to a field.
type Named struct {
	Name string
	*Expr
}

// SplitList splits text at the commas that stand outside parentheses, quotes and backquotes. It trims nothing.
func SplitList(text string) (items []string) {
	var quote byte
	from, depth := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"', c == '\'', c == '`':
			quote = c
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ',' && depth == 0:
			items, from = append(items, text[from:i]), i+1
		}
	}
	return append(items, text[from:])
}

// ParseAssignments reads "NAME=EXPR, …". A name may occur twice.
func ParseAssignments(text string) ([]Named, error) {
	return (&parser{text: text}).list()
}

// ParseAggregates is like ParseAssignments, but the expressions may hold aggregates, and one
// without NAME= has its [Expr.DefaultName].
func ParseAggregates(text string) ([]Named, error) {
	return (&parser{text: text, ofRows: true}).list()
}

func (p *parser) list() (list []Named, err error) {
	if err := p.start(); err != nil {
		return nil, err
	}
	for {
		item, err := p.item()
		if err != nil {
			return nil, err
		}
		list = append(list, item)
		if p.token.kind == endToken {
			return list, nil
		}
		if err := p.expect(",", "an operator or a comma"); err != nil {
			return nil, err
		}
	}
}

func (p *parser) item() (item Named, err error) {
	first := p.token
	named := first.kind == fieldToken && p.peek().is("=")
	if named {
		if first.text == "" {
			return item, p.fault(first.from, "the name is empty")
		}
		if err := p.skip(2); err != nil {
			return item, err
		}
	}
	root, err := p.binary(0)
	if err != nil {
		return item, err
	}
	item = Named{first.text, &Expr{root, p.text}}
	switch {
	case named && !p.isWord("as"):
		return item, nil
	case p.isWord("as") && p.peek().kind == fieldToken:
		return item, p.fault(p.token.from, "the name comes first: write %s=%s", p.spelling(p.peek()), root.source)
	case p.token.is("=") && !named && !strings.ContainsAny(root.source, "(`"):
		return item, p.fault(first.from, "such a name needs backquotes: write `%s`=", strings.Trim(root.source, `"'`))
	case !p.ofRows && !named && (p.token.kind == endToken || p.token.is(",")):
		return item, p.fault(first.from, "this needs a name: write NAME=%s", root.source)
	}
	item.Name = item.DefaultName()
	return item, nil
}

// Field returns the name of the field, if e is nothing but a field.
func (e *Expr) Field() (name string, ok bool) {
	if e.root.kind != fieldToken {
		return "", false
	}
	return e.root.text, true
}

// Fields returns the names of the fields that e reads. A name may occur twice.
func (e *Expr) Fields() (names []string) {
	for _, n := range e.root.appendAll(nil) {
		if n.kind == fieldToken {
			names = append(names, n.text)
		}
	}
	return names
}

// operatorWords spells the operators in a default name.
var operatorWords = strings.NewReplacer(
	"==", " eq ", "!=", " ne ", "<=", " le ", ">=", " ge ", "=~", " matches ", "!~", " not matches ", "&&", " and ", "||", " or ",
	"<", " lt ", ">", " gt ", "!", " not ", "+", " plus ", "-", " minus ", "*", " times ", "/", " per ", "%", " mod ",
)

// DefaultName returns a name for the value of e. A field keeps its own. Any other expression
// gets its words, joined by underscores: sum(bytes) is sum_bytes, and a/b is a_per_b.
func (e *Expr) DefaultName() string {
	if name, ok := e.Field(); ok {
		return name
	}
	var words []string
	p := &parser{text: e.root.source}
	for err := p.next(); err == nil && p.token.kind != endToken; err = p.next() {
		text := p.token.text
		switch p.token.kind {
		case operatorToken:
			text = operatorWords.Replace(text)
		case constantToken:
			text = p.spelling(p.token)
		}
		words = append(words, strings.FieldsFunc(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
		})...)
	}
	name := strings.Join(words, "_")
	if _, reserved := constants[name]; reserved || name == "" || unicode.IsDigit(rune(name[0])) {
		return strings.TrimSuffix("value_"+name, "_")
	}
	return name
}
