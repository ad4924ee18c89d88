package builtin

import (
	"bytes"
	"errors"
	"regexp"
	"time"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

func now(c *Call) (value.Value, error) {
	return value.OfTime(time.Now().In(c.zone)), nil
}

func (c *Call) readTime(v value.Value) (value.Value, error) { return c.parseTime(v, "") }

func readLayout(_ *Call, v value.Value) (value.Value, error) {
	return v, timeparse.CheckLayout(lex.String(v.Bytes()))
}

func toTime(c *Call) (value.Value, error) {
	if len(c.args) == 1 {
		return c.parseTime(c.args[0], "")
	}
	return c.parseTime(c.args[0], lex.String(c.args[1].Bytes()))
}

// typeOption matches the cure that suits a field, for which a call has its own.
var typeOption = regexp.MustCompile(`(?:--type )?(?:'FIELD:time:([^']+)'|FIELD:time:(\S+))`)

func (c *Call) parseTime(v value.Value, layout string) (value.Value, error) {
	if v.Kind() == value.Time {
		return v, nil
	}
	text := bytes.TrimSpace(c.asText(v).Bytes())
	if len(text) == 0 {
		return value.Value{}, nil
	}
	// Whether a number is doubted must not depend on the rows before it. Ten digits are taken for an epoch time.
	c.times.Wary = len(text) < len("1700000000")
	t, err := c.times.Parse(text, layout)
	if err != nil {
		return t, errors.New(typeOption.ReplaceAllString(err.Error(), `time(x, "$1$2")`))
	}
	return t, nil
}

func (c *Call) readStrftime(v value.Value) (value.Value, error) {
	if c.layout != nil && c.setting == string(v.Bytes()) {
		return v, nil
	}
	if len(v.Bytes()) > maxSetting {
		return v, errors.New("the layout is longer than the limit of 64 KiB")
	}
	if !bytes.Contains(v.Bytes(), []byte("%")) {
		return v, errors.New(Show(v) + ` has no directive; write a layout such as "%Y-%m-%d %H:%M"`)
	}
	var err error
	c.setting, c.lastTime = v.String(), value.Value{}
	c.layout, err = timeparse.ParseStrftime(c.setting)
	return v, err
}

// strftime writes a time at its own offset. Neighbouring records often have the same time.
func strftime(c *Call) (value.Value, error) {
	if t := c.args[0]; t != c.lastTime {
		c.buf, c.lastTime = c.layout.Append(c.buf[:0], t.Time()), t
	}
	return c.text(c.buf)
}
