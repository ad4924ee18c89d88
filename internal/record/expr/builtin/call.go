package builtin

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr/pattern"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// Accepts reports whether f takes so many arguments.
func (f *Function) Accepts(args int) bool {
	return args == len(f.takes) || f.optional && args == len(f.takes)-1 || f.repeats && args > len(f.takes)
}

// TakesText reports whether argument i is meant to be text.
func (f *Function) TakesText(i int) bool {
	return f.parameter(i).isText || f.parameter(i) == aTextOrJSON
}

func (f *Function) parameter(i int) *parameter { return f.takes[min(i, len(f.takes)-1)] }

// parameter says how an argument is read.
type parameter struct {
	// isText says that any value is first turned into its text.
	isText bool
	// read returns the value as the function wants it, and may store what it makes of it in the call.
	// A constant is read only once, at the start. read is never given null.
	read func(c *Call, v value.Value) (value.Value, error)
	// check is for [Call.Check].
	check func(source string, kind value.Kind) error
}

var (
	aValue       = &parameter{}
	aText        = &parameter{isText: true}
	aTextOrJSON  = &parameter{read: (*Call).readTextOrJSON}
	aSeparator   = &parameter{isText: true, read: readSeparator}
	aRegex       = &parameter{isText: true, read: (*Call).readRegex}
	aReplacement = &parameter{isText: true, read: (*Call).readReplacement}
	aNetwork     = &parameter{isText: true, read: (*Call).readNetwork}
	aNumber      = &parameter{read: readNumber, check: checkNumber}
	aWhole       = &parameter{read: readWhole, check: checkNumber}
	aPosition    = &parameter{read: readWhole, check: checkPosition}
	aQuantity    = &parameter{read: readQuantity}
	aTime        = &parameter{read: (*Call).readTime, check: checkTime}
	aReadLayout  = &parameter{isText: true, read: readLayout}
	aWriteLayout = &parameter{isText: true, read: (*Call).readStrftime}
)

// Call is one use of a function in a program. It belongs to one goroutine.
type Call struct {
	function *Function
	varying  []argument
	hasNull  bool // says that a constant argument is null
	times    *timeparse.Parser
	zone     *time.Location
	args     []value.Value // are those of the present row, as their parameters have read them
	untyped  bool          // says that a text result is untyped
	buf      []byte        // is for the result's text
	arena    lex.Arena     // is for the arguments' text

	// The parameters leave these here.
	search   *pattern.Search
	searches map[string]*pattern.Search
	network  netip.Prefix
	layout   timeparse.Strftime
	setting  string // is the text that network or layout was made from

	lastTime value.Value // is the time whose text is in buf
}

// text returns a result that is text.
func (c *Call) text(text []byte) (value.Value, error) {
	if c.untyped {
		return value.OfUntyped(text), nil
	}
	return value.OfString(text), nil
}

func (c *Call) asText(v value.Value) value.Value {
	if v.Kind() == value.String {
		return v
	}
	start := len(c.arena)
	c.arena = v.AppendText(c.arena)
	return value.OfString(c.arena[start:])
}

func (c *Call) read(as *parameter, v value.Value) (value.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	if as.isText {
		v = c.asText(v)
	}
	if as.read == nil {
		return v, nil
	}
	return as.read(c, v)
}

// NewCall prepares one use of f with so many arguments, for records of a format. untyped says whether a text result is.
func (f *Function) NewCall(format *record.Format, args int, untyped bool) *Call {
	return &Call{function: f, times: format.TimeParser(), zone: format.Location(), args: make([]value.Value, args), untyped: untyped}
}

// Check refuses argument i by what is known at the start: how it was written, and its kind, which is Null if that varies.
func (c *Call) Check(i int, source string, kind value.Kind) error {
	if check := c.function.parameter(i).check; check != nil {
		return check(source, kind)
	}
	return nil
}

// SetConstant reads an argument that is the same for all rows.
func (c *Call) SetConstant(i int, v value.Value) error {
	v, err := c.read(c.function.parameter(i), v)
	c.args[i], c.hasNull = v.Clone(), c.hasNull || v.IsNull()
	return err
}

// SetVarying says how to get an argument for each row.
func (c *Call) SetVarying(i int, get func() *value.Value) {
	c.varying = append(c.varying, argument{i, c.function.parameter(i), get})
}

// argument is an argument that must be evaluated for each row.
type argument struct {
	index int
	as    *parameter
	get   func() *value.Value
}

// Evaluate returns the result for the present row, which lasts until its next call.
func (c *Call) Evaluate() (value.Value, error) {
	if c.hasNull {
		return value.Value{}, nil
	}
	c.arena = c.arena[:0]
	for _, arg := range c.varying {
		v, err := c.read(arg.as, *arg.get())
		if err != nil || v.IsNull() {
			return value.Value{}, err
		}
		c.args[arg.index] = v
	}
	return c.function.eval(c)
}

func readNumber(_ *Call, v value.Value) (value.Value, error) { return Number(v) }

// readWhole reads a count or a position. One that is larger than any text is made smaller, so that sums of them cannot overflow.
func readWhole(_ *Call, v value.Value) (value.Value, error) {
	const most = 1 << 40
	n, err := Number(v)
	switch f := n.Float(); {
	case err != nil || n.IsNull():
		return n, err
	case f != math.Trunc(f):
		return n, fmt.Errorf("%s is not a whole number", Show(v))
	default:
		return value.OfInt(int64(max(-most, min(f, most)))), nil
	}
}

func checkNumber(source string, kind value.Kind) error {
	switch kind {
	case value.Bool:
		return fmt.Errorf("%s is true or false, and not a number; int(%[1]s) is 1 or 0", source)
	case value.Time:
		return fmt.Errorf("%s is a time, and not a number; int(%[1]s) is its seconds since 1970", source)
	}
	return nil
}

func checkPosition(source string, kind value.Kind) error {
	if source == "0" {
		return errors.New("positions count from 1, or back from -1")
	}
	return checkNumber(source, kind)
}

func checkTime(source string, kind value.Kind) error {
	switch {
	case kind == value.Bool:
		return fmt.Errorf("%s is true or false, and not a time", source)
	case strings.HasPrefix(source, `"%`), strings.HasPrefix(source, "'%"):
		return errors.New("the time comes first, and the layout second")
	}
	return nil
}
