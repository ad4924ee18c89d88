package jsontext

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"shellstreaming/internal/record/lex"
)

// ErrCutShort reports a document whose end is missing.
var ErrCutShort = errors.New("the input ends inside the JSON document, so items may be missing; see that all of it was written")

// leg is one stretch of a [Route]. Its numbers are stored in state files, so they never change.
type leg uint8

// The legs, in the order in which they are met.
const (
	BetweenDocuments leg = iota
	atValue              // the next value is on the path
	inObject             // before a key of an object that is on the path
	inArray              // before an item of an array that is on the path
	InOtherValue         // in a value that is not on the path
	AmongItems
	PastItems
)

// Route is how far a document has been read, on the way to the array that --items names and out again. It holds no text,
// so it can pass over values of any size. It is stored as JSON in state files, so its keys never change.
type Route struct {
	Leg leg `json:"leg"`
	// Open counts the objects and arrays that are open around the items.
	Open int `json:"open,omitempty"`
	// Matched is how many bytes of the path have been matched by the keys that lead into them.
	Matched int `json:"matched,omitempty"`
	// Index counts the items met in the innermost of them, if that is an array. Otherwise it is 0.
	Index int `json:"index,omitempty"`
	// AfterItem says that a good item has come, and no comma since.
	AfterItem bool `json:"after_item,omitempty"`
	// Other tracks the brackets of a value that is being passed over.
	Other Nesting `json:"other,omitzero"`
}

// Step reads the token that starts text, on the way along the path items. It returns the token's length, or -1 if it
// needs more text.
func (r *Route) Step(text []byte, items string) (int, error) {
	// The path may be written as jq has it.
	path := strings.TrimPrefix(strings.TrimSuffix(items, "[]"), ".")
	rest := path[min(r.Matched, len(path)):]
	switch c := text[0]; {
	case r.Leg == AmongItems:
		r.arrive()
		return 1, nil
	case r.Leg == BetweenDocuments || r.Leg == atValue:
		return r.enter(text, rest, items)
	case c == '}' || c == ']':
		return 0, errNoItems(items, "has nothing")
	case r.Leg == inArray:
		r.follow(strconv.Itoa(r.Index), rest)
		r.Index++
		return 0, nil
	}
	keyEnd, value := SkipKey(text, 0)
	switch {
	case value < 0 && ^value < len(text) && (text[^value] != '\\' || len(text)-^value >= len(`\u0000`)):
		return 0, fmt.Errorf("not JSON: %s stands where a key should", lex.Quote(text))
	case value < 0:
		return -1, nil
	}
	r.follow(string(Unescape(new(lex.Arena), text[1:keyEnd-1])), rest)
	return value, nil
}

// enter goes into a value that is on the path. rest is the part of the path that has not been matched yet.
func (r *Route) enter(text []byte, rest, items string) (int, error) {
	const null = "null"
	switch c := text[0]; {
	case rest == "" && c == '[':
		r.Leg = AmongItems
	case rest == "" && len(text) < len(null) && lex.HasPrefix([]byte(null), string(text)):
		return -1, nil
	case rest == "" && lex.HasPrefix(text, null): // as some programs write an empty array
		r.arrive()
		return len(null), nil
	case c == '{' && rest != "":
		r.Leg, r.Open, r.Index = inObject, r.Open+1, 0
	case c == '[':
		r.Leg, r.Open, r.Index = inArray, r.Open+1, 0
	case r.Leg == BetweenDocuments && c != '{':
		return 0, fmt.Errorf("not a JSON object or array: %s; --skip and --comment pass over other text", lex.Quote(text))
	default:
		return 0, errNoItems(items, "has no array, but "+lex.Quote(text[:1])+",")
	}
	return 1, nil
}

func errNoItems(items, problem string) error {
	return fmt.Errorf("the document %s at --items %s; name the keys that lead to the array, as in --items data.rows, or . for the top", problem, items)
}

// follow chooses the leg for the value of key.
func (r *Route) follow(key, rest string) {
	r.Leg = InOtherValue
	if rest == key || strings.HasPrefix(rest, key+".") {
		r.Leg = atValue
		r.Matched += len(key) + len(".")
	}
}

// arrive is called after the items, and after each bracket that closes around them.
func (r *Route) arrive() {
	r.Leg, r.AfterItem = PastItems, false
	if r.Open == 0 {
		*r = Route{}
	}
}

// PassOver reads on through a value that is not on the path, and returns how much of text it has used.
func (r *Route) PassOver(text []byte) int {
	n := r.Other.Pass(text)
	switch {
	case n == len(text):
	case r.Leg == PastItems:
		if text[n] != ',' {
			r.Open--
		}
		r.arrive()
		return n + 1
	case r.Index > 0:
		r.Leg = inArray
	default:
		r.Leg = inObject
	}
	return n
}
