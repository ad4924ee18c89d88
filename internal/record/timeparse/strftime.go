package timeparse

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
)

// Strftime writes a time as date(1) does in the C locale. Each of its parts appends some of the text.
type Strftime []func(dst []byte, t time.Time) []byte

var (
	// anyDirective matches all that date(1) might take for a directive.
	anyDirective = regexp.MustCompile(`(?s)%[-_0^#+]*[0-9]*[EO]?:*.?`)
	// timefmtDirective matches those on which timefmt and date(1) agree. They differ on widths below the usual one.
	timefmtDirective = regexp.MustCompile(`^%(` + strings.Join([]string{
		`[cDFnrRtTxX%]`,
		`:{0,3}z`,
		`[-_0^#]?[aAbBhp]|P`,
		`[-_0]?[CdegGHIjklmMsSuUVwWyY]`,
		`[_0]?([2-9][CdegHIklmMSuUVwWy]|[3-9]j|[4-9][GY])`,
	}, "|") + `)$`)
	// localDirective matches those that ask for the locale's own era or digits. The C locale has none.
	localDirective    = regexp.MustCompile(`^%(E[cCxXyY]|O[bBdehHImMSuUVwWy])$`)
	fractionDirective = regexp.MustCompile(`^%[1-9]?N$`)
)

// directiveCures says what to write for some directives that are refused.
var directiveCures = map[byte]string{
	'Z': "a time keeps its offset, but not the name of its zone; use %z",
	'f': "for microseconds, use %6N",
	'L': "for milliseconds, use %3N",
}

// ParseStrftime reads a layout. It refuses any directive that would not come out as it does from date(1).
func ParseStrftime(text string) (Strftime, error) {
	var layout Strftime
	// Neighbouring directives go to timefmt together, since each call works out the date anew.
	common, from := "", 0
	for _, at := range anyDirective.FindAllStringIndex(text, -1) {
		directive := text[at[0]:at[1]]
		common, from = common+text[from:at[0]], at[1]
		switch {
		case timefmtDirective.MatchString(directive):
			common += directive
		case localDirective.MatchString(directive):
			common += "%" + directive[2:]
		case fractionDirective.MatchString(directive):
			digits, _ := strconv.Atoi(directive[1 : len(directive)-1])
			layout, common = append(layout, timefmtPart(common), fractionPart(cmp.Or(digits, 9))), ""
		case directive == "%q":
			layout, common = append(layout, timefmtPart(common), appendQuarter), ""
		default:
			cure := cmp.Or(directiveCures[directive[len(directive)-1]], "use those that ss-formats(7) lists, or %% for a %")
			return nil, fmt.Errorf("%q is no directive for a time: %s", directive, cure)
		}
	}
	return append(layout, timefmtPart(common+text[from:])), nil
}

// Append appends the text of t.
func (l Strftime) Append(dst []byte, t time.Time) []byte {
	for _, part := range l {
		dst = part(dst, t)
	}
	return dst
}

func timefmtPart(layout string) func([]byte, time.Time) []byte {
	return func(dst []byte, t time.Time) []byte { return timefmt.AppendFormat(dst, t, layout) }
}

func fractionPart(digits int) func([]byte, time.Time) []byte {
	return func(dst []byte, t time.Time) []byte {
		var buf [10]byte
		return append(dst, strconv.AppendInt(buf[:0], 1e9+int64(t.Nanosecond()), 10)[1:1+digits]...)
	}
}

func appendQuarter(dst []byte, t time.Time) []byte { return append(dst, '1'+byte(t.Month()-1)/3) }
