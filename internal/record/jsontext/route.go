package jsontext

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"shellstreaming/internal/record/lex"
)

var ErrCutShort = errors.New("the input ends inside the JSON document, so items may be missing; see that all of it was written")

// leg is a part of the way through a document to its items, and out again.
type leg uint8

// The numbers of the legs are stored in state files.
const (
	BetweenDocuments leg = iota
	atValue              // the next value is on the path
	inObject             // before a key of an object that is on the path
	inArray              // before an item of an array that is on the path
	InOtherValue         // in a value that is not on the path
	AmongItems
	PastItems
)

// Route is how far a document has been read on the way to its items. It holds no text, so it
// passes values of any size. As JSON it is stored in state files, so its keys never change.
type Route struct {
	Leg leg `json:"leg"`
	// Open counts the objects and arrays that are open around the items.
	Open int `json:"open,omitempty"`
	// Matched is how many bytes of the path their keys have matched.
	Matched int `json:"matched,omitempty"`
	// Index counts the items met in the innermost of them, if that is an array. Otherwise it is 0.
	Index int `json:"index,omitempty"`
	// AfterItem says that a good item has come, and no comma since.
	AfterItem bool `json:"after_item,omitempty"`
	// Other follows a value that is passed over.
	Other Nesting `json:"other,omitzero"`
}

// Step deals with the token that starts text, and returns its length, or -1 if it needs more.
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

// enter goes into a value that is on the path, of which rest is left.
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

// arrive is called behind the items.
func (r *Route) arrive() {
	r.Leg, r.AfterItem = PastItems, false
	if r.Open == 0 {
		*r = Route{}
	}
}

// PassOver goes on through what is not on the path, and returns how much of text that is.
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
