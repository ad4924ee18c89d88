package builtin

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"strings"
	"unicode/utf8"

	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Limits in bytes.
const (
	maxText    = 64 << 20 // that a function may make a text grow to
	maxSetting = 64 << 10 // of a regular expression or a layout that comes from a record
)

var errTooLong = fmt.Errorf("the result is longer than the limit of %d MiB", maxText>>20)

// changeCase keeps bytes that are not UTF-8, which bytes.Map would replace.
func changeCase(change func(rune) rune) func(*Call) (value.Value, error) {
	var ascii [utf8.RuneSelf]byte
	for i := range ascii {
		ascii[i] = byte(change(rune(i)))
	}
	return func(c *Call) (value.Value, error) {
		text, buf := c.args[0].Bytes(), c.buf[:0]
		for i := 0; i < len(text); i++ {
			if text[i] < utf8.RuneSelf {
				buf = append(buf, ascii[text[i]])
			} else if r, size := utf8.DecodeRune(text[i:]); size == 1 {
				buf = append(buf, text[i])
			} else {
				buf, i = utf8.AppendRune(buf, change(r)), i+size-1
			}
		}
		c.buf = buf
		return c.text(buf)
	}
}

func trim(c *Call) (value.Value, error) { return c.text(bytes.TrimSpace(c.args[0].Bytes())) }

func testText(holds func(text, part []byte) bool) func(*Call) (value.Value, error) {
	return func(c *Call) (value.Value, error) {
		return value.OfBool(holds(c.args[0].Bytes(), c.args[1].Bytes())), nil
	}
}

func (c *Call) readTextOrJSON(v value.Value) (value.Value, error) {
	if v.Kind() == value.Raw {
		return v, nil
	}
	return c.asText(v), nil
}

// items yields the text of each value in a JSON array or object, which is known to be valid.
func items(json []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		closer := byte(']')
		if json[0] == '{' {
			closer = '}'
		}
		for i, more := jsontext.FirstItem(json, 0); more; {
			if closer == '}' {
				_, i = jsontext.SkipKey(json, i)
			}
			end := jsontext.Skip(json, max(i, 0), 1)
			if i < 0 || end < 0 || !yield(json[i:end]) {
				return
			}
			i, more = jsontext.NextItem(json, end, closer)
		}
	}
}

func length(c *Call) (value.Value, error) {
	if c.args[0].Kind() != value.Raw {
		return value.OfInt(int64(utf8.RuneCountInString(lex.String(c.args[0].Bytes())))), nil
	}
	var n int64
	for range items(c.args[0].Bytes()) {
		n++
	}
	return value.OfInt(n), nil
}

func contains(c *Call) (value.Value, error) {
	whole, part := c.args[0].Bytes(), c.args[1].Bytes()
	if c.args[0].Kind() != value.Raw || whole[0] != '[' {
		return value.OfBool(bytes.Contains(whole, part)), nil
	}
	for item := range items(whole) {
		if v := value.OfJSON(&c.arena, item); !v.IsNull() && bytes.Equal(c.asText(v).Bytes(), part) {
			return value.OfBool(true), nil
		}
	}
	return value.OfBool(false), nil
}

func concat(c *Call) (value.Value, error) {
	c.buf = c.buf[:0]
	for i, v := range c.args {
		if i > 0 && len(c.buf)+len(v.Bytes()) > maxText {
			return value.Value{}, errTooLong
		}
		c.buf = v.AppendText(c.buf)
	}
	return c.text(c.buf)
}

func hash(c *Call) (value.Value, error) {
	sum := sha256.Sum256(c.args[0].Bytes())
	c.buf = hex.AppendEncode(c.buf[:0], sum[:])
	return c.text(c.buf)
}

// substr is as in SQL, where a negative count takes the characters before the position.
func substr(c *Call) (value.Value, error) {
	text, from := c.args[0].Bytes(), c.args[1].Int()-1
	if from < -1 {
		from += int64(utf8.RuneCountInString(lex.String(text))) + 1
	}
	to := int64(len(text))
	if len(c.args) > 2 {
		to = from + c.args[2].Int()
		from, to = min(from, to), max(from, to)
	}
	from = max(from, 0)
	text = text[skipCharacters(text, from):]
	return c.text(text[:skipCharacters(text, to-from)])
}

// skipCharacters returns the length in bytes of the first n characters of text.
func skipCharacters(text []byte, n int64) int {
	for i := range lex.String(text) {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(text)
}

func readSeparator(_ *Call, v value.Value) (value.Value, error) {
	if len(v.Bytes()) == 0 {
		return v, errors.New("the separator is empty; substr takes single characters")
	}
	return v, nil
}

func splitPart(c *Call) (value.Value, error) {
	rest, sep, n := c.args[0].Bytes(), c.args[1].Bytes(), c.args[2].Int()
	if n < 0 {
		n += int64(bytes.Count(rest, sep)) + 2
	}
	var part []byte
	for more := true; n > 0; n-- {
		if !more {
			return c.text(nil)
		}
		part, rest, more = bytes.Cut(rest, sep)
	}
	return c.text(part)
}

// urlDecode keeps an escape that is malformed or spells no UTF-8, so that nothing is lost.
func urlDecode(c *Call) (value.Value, error) {
	rest := c.args[0].Bytes()
	c.buf = c.buf[:0]
	for {
		at := bytes.IndexByte(rest, '%')
		if at < 0 {
			c.buf = append(c.buf, rest...)
			return c.text(c.buf)
		}
		c.buf, rest = append(c.buf, rest[:at]...), rest[at:]
		if r, length := unescape(rest); length > 0 {
			c.buf, rest = utf8.AppendRune(c.buf, r), rest[length:]
		} else {
			c.buf, rest = append(c.buf, '%'), rest[1:]
		}
	}
}

// unescape returns the character that the escapes at the start of text spell, and their length. That is 0 if they spell none.
func unescape(text []byte) (r rune, length int) {
	const escape = len("%00")
	decoded := make([]byte, 0, utf8.UTFMax)
	for ; !utf8.FullRune(decoded) && len(text) >= escape && text[0] == '%'; text = text[escape:] {
		b, ok := lex.ParseHex(text[1:], 2)
		if !ok {
			break
		}
		decoded = append(decoded, byte(b))
	}
	if !utf8.Valid(decoded) {
		return 0, 0
	}
	r, size := utf8.DecodeRune(decoded)
	return r, size * escape
}

// readNetwork takes a bare address for a network of one.
func (c *Call) readNetwork(v value.Value) (value.Value, error) {
	if c.network.IsValid() && c.setting == string(v.Bytes()) {
		return v, nil
	}
	text := strings.TrimSpace(v.String())
	network, err := netip.ParsePrefix(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil {
		network, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return v, fmt.Errorf(`%s is not a network, such as "10.0.0.0/8" or "2001:db8::/32"`, Show(v))
	}
	if mapping := 128 - 32; network.Addr().Is4In6() && network.Bits() >= mapping {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mapping)
	}
	c.network, c.setting = network, v.String()
	return v, nil
}

// cidr takes an address as servers log it: perhaps with a port or a zone, or IPv4 inside IPv6.
func cidr(c *Call) (value.Value, error) {
	text := lex.String(bytes.TrimSpace(c.args[0].Bytes()))
	if text == "" {
		return value.Value{}, nil
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		withPort, err := netip.ParseAddrPort(text)
		if err != nil {
			return value.Value{}, fmt.Errorf("%s is not an IP address", Show(c.args[0]))
		}
		address = withPort.Addr()
	}
	return value.OfBool(c.network.Contains(address.Unmap().WithZone(""))), nil
}
