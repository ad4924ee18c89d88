package builtin

import (
	"errors"
	"regexp"

	"shellstreaming/internal/record/expr/pattern"
	"shellstreaming/internal/record/value"
)

// maxSearches is the most searches that a call keeps, if its regular expression varies.
const maxSearches = 64

func (c *Call) readRegex(v value.Value) (value.Value, error) {
	c.search = c.searches[string(v.Bytes())]
	if c.search != nil {
		return v, nil
	}
	if len(v.Bytes()) > maxSetting {
		return v, errors.New("the regular expression is longer than the limit of 64 KiB")
	}
	compiled, err := regexp.Compile(v.String())
	if err != nil {
		return v, err
	}
	if c.searches == nil || len(c.searches) == maxSearches {
		c.searches = map[string]*pattern.Search{}
	}
	c.search = pattern.NewSearch(compiled)
	c.searches[compiled.String()] = c.search
	return v, nil
}

// readReplacement checks a replacement at the start, if the regular expression is known by then.
func (c *Call) readReplacement(v value.Value) (value.Value, error) {
	if c.search == nil {
		return v, nil
	}
	return v, c.search.SetReplacement(v.Bytes())
}

func extract(c *Call) (value.Value, error) {
	part, ok := c.search.Extract(c.args[0].Bytes())
	if !ok {
		return value.Value{}, nil
	}
	return c.text(part)
}

func replace(c *Call) (_ value.Value, err error) {
	if err := c.search.SetReplacement(c.args[2].Bytes()); err != nil {
		return value.Value{}, err
	}
	text := c.args[0].Bytes()
	limit := max(maxText, len(text))
	c.buf, err = c.search.AppendReplaced(c.buf[:0], text, limit)
	switch {
	case err != nil:
		return value.Value{}, err
	case len(c.buf) > limit:
		return value.Value{}, errTooLong
	}
	return c.text(c.buf)
}
