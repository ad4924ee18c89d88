package expr

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	constantToken
	fieldToken
	operatorToken
	// The parser makes these of a name that stands before a parenthesis.
	callToken
	aggregateToken
)

type token struct {
	kind     tokenKind
	text     string // an operator, or a field's name
	value    value.Value
	from, to int
}

var (
	operators = []string{"==", "!=", "<=", ">=", "=~", "!~", "&&", "||", "<", ">", "!", "+", "-", "*", "/", "%", "(", ")", ",", "="}
	constants = map[string]value.Value{"true": value.OfBool(true), "false": value.OfBool(false), "null": {}}
	// misspelt holds operators of other languages, and ours for them.
	misspelt = map[string]string{
		"=": "==", "&": "&&", "|": "||", "~": "=~", "and": "&&", "or": "||", "not": "!", "in": "in", "is": "==", "like": "=~",
		"between": "x >= a && x <= b", "when": "if(condition, a, b)", "?": "if(condition, a, b)", ".": "concat(a, b)",
		";": "a comma between the items of a list",
	}

	numberForm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	dateForm   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d|\d{4}/\d\d/\d\d)`)
)

func isNamePart(r rune) bool {
	return r == '_' || r == '$' || r == '@' || r == '.' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// fault returns an error about the text at that byte.
func (p *parser) fault(at int, format string, args ...any) error {
	return fmt.Errorf("at character %d: %s", utf8.RuneCountInString(p.text[:at])+1, fmt.Sprintf(format, args...))
}

// next reads the token after p.token.
func (p *parser) next() error {
	p.done = p.token.to
	rest := strings.TrimLeftFunc(p.text[p.done:], unicode.IsSpace)
	at := len(p.text) - len(rest)
	t, length, err := p.scan(rest, at)
	t.from, t.to = at, at+length
	p.token = t
	return err
}

// skip moves on by so many tokens.
func (p *parser) skip(tokens int) (err error) {
	for ; tokens > 0 && err == nil; tokens-- {
		err = p.next()
	}
	return err
}

// peek returns the token after p.token. A fault in it is left for next to find.
func (p *parser) peek() token {
	ahead := *p
	if err := ahead.next(); err != nil {
		return token{}
	}
	return ahead.token
}

func (p *parser) spelling(t token) string { return p.text[t.from:t.to] }

// isWord reports whether p.token is that word in any case, and not in backquotes.
func (p *parser) isWord(word string) bool { return strings.EqualFold(p.spelling(p.token), word) }

func (p *parser) scan(rest string, at int) (t token, length int, err error) {
	if rest == "" {
		return token{}, 0, nil
	}
	if strings.HasPrefix(rest, "<>") {
		return t, 0, p.fault(at, "<> is no operator; write !=")
	}
	for _, op := range operators {
		if strings.HasPrefix(rest, op) {
			return token{kind: operatorToken, text: op}, len(op), nil
		}
	}
	word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, isNamePart))]
	number := numberForm.FindString(rest)
	switch first, size := utf8.DecodeRuneInString(rest); {
	case first == '"', first == '\'', first == '`':
		return p.scanQuoted(rest, at)
	case dateForm.MatchString(rest):
		return t, 0, p.fault(at, "a date needs quotes, as in %q", dateForm.FindString(rest))
	case number != "":
		v, ok := value.ParseNumber([]byte(number))
		if len(word) > len(number) {
			number = word
			v, ok = withUnit(word)
		}
		if !ok {
			return t, 0, p.fault(at, "%s is not a number, a duration or a size; put text in quotes, and such a field's name in backquotes", number)
		}
		return token{kind: constantToken, value: v}, len(number), nil
	case first == '.' && word != ".":
		return t, 0, p.fault(at, "a field's name has no dot before it: write %s", strings.TrimLeft(word, "."))
	case (word == "" || word == ".") && misspelt[rest[:size]] != "":
		return t, 0, p.fault(at, "%c is no operator; write %s", first, misspelt[rest[:size]])
	case word == "" && first == '[':
		return t, 0, p.fault(at, "[ is no operator; write an array's first item as tags.0, and a list as x in (a, b)")
	case word == "":
		return t, 0, p.fault(at, "%q is no operator; put text in quotes, and a field's name that holds it in backquotes", first)
	}
	if v, ok := constants[word]; ok {
		return token{kind: constantToken, value: v}, len(word), nil
	}
	return token{kind: fieldToken, text: word}, len(word), nil
}

// withUnit reads a duration as seconds, or else a size as bytes. So 5m is minutes, and 5M is a size.
func withUnit(word string) (v value.Value, ok bool) {
	d, err := lex.ParseDuration(word)
	switch {
	case err != nil:
		size, err := lex.ParseSize(word)
		return value.OfInt(size), err == nil
	case d%time.Second == 0:
		return value.OfInt(int64(d / time.Second)), true
	}
	return value.OfFloat(float64(d) / float64(time.Second)), true
}

// scanQuoted reads a string, or a name in backquotes. A backslash that starts no
// escape stays, so that a regular expression needs no more of them.
func (p *parser) scanQuoted(rest string, at int) (t token, length int, err error) {
	quote, text := rest[0], []byte{}
	for i := 1; i < len(rest); i++ {
		c := rest[i]
		switch {
		case c == quote && quote == '`':
			return token{kind: fieldToken, text: string(text)}, i + 1, nil
		case c == quote:
			return token{kind: constantToken, value: value.OfString(text)}, i + 1, nil
		case c != '\\' || i+1 == len(rest):
		case strings.IndexByte("\\\"'`", rest[i+1]) >= 0:
			i++
			c = rest[i]
		case strings.IndexByte("nrtu", rest[i+1]) >= 0:
			if r, _, tail, err := strconv.UnquoteChar(rest[i:], '"'); err == nil {
				text, i = utf8.AppendRune(text, r), len(rest)-len(tail)-1
				continue
			}
		}
		text = append(text, c)
	}
	return t, 0, p.fault(at, "this %c is never closed", quote)
}
