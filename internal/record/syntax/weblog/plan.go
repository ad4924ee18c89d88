package weblog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// plan says how to find the fields of a --log-format in a line.
type plan struct {
	lead     string
	steps    []step
	escaping escaping
	// clfSteps is how many steps reach to the bytes, if lines start as in clf, and so suit [Shortcut].
	clfSteps int
}

// step is a variable, and what its neighbours mean for finding its end.
type step struct {
	variable
	cell int // the first of three, for a request that is parted
	// set holds the bytes of its values, or is nil where the class has other rules.
	set *lex.ByteSet
	// raw says that it may hold quotes with no backslash. optional says that it may be empty.
	raw, optional bool
	// closed says that it cannot hold the text after it, and so has only one possible end.
	closed bool
	// rival is the text before it, if it may hold that while an earlier end is in doubt.
	rival string
	// settles says that no end is in doubt once the text after it has been found.
	settles bool
	last    bool
}

// compileLogFormat sets the names, types and plan of a --log-format.
func (l *Layout) compileLogFormat(text string, oneLine bool) error {
	t, err := parseLogFormat(text)
	if err != nil {
		return fmt.Errorf("--log-format: %w", err)
	}
	if len(t.vars) > maxVariables {
		return fmt.Errorf("--log-format: it has more than the limit of %d variables", maxVariables)
	}
	vars := joinVars(t.vars)
	last := &vars[len(vars)-1]
	last.next = strings.TrimRight(last.next, " \t\r\n")
	if oneLine && (strings.Contains(t.lead, "\n") || slices.ContainsFunc(vars, func(v variable) bool { return strings.Contains(v.next, "\n") })) {
		return errors.New("--log-format: it holds a line end; paste it with its quotes, or if entries do have several lines, give --record-lines")
	}
	l.plan = &plan{lead: t.lead, escaping: t.escaping}
	for _, v := range vars {
		l.plan.steps = append(l.plan.steps, step{variable: v})
	}
	l.nameSteps(l.plan.steps)
	l.plan.prepare()
	l.plan.clfSteps = l.plan.countCLFSteps()
	return nil
}

// maxVariables bounds the depth of a [search].
const maxVariables = 1000

// joinVars makes one of the variables that are one value, or that cannot be told apart.
func joinVars(vars []variable) []variable {
	joined := vars[:1:1]
	for _, v := range vars[1:] {
		switch before := &joined[len(joined)-1]; {
		case before.joinTime(v):
		case before.next == "" && (!before.isHost() || !v.isPath()):
			before.join(v)
		default:
			joined = append(joined, v)
		}
	}
	for i := range joined {
		v := &joined[i]
		if v.class == classLayout && !timeparse.HasDay(v.layout) { // with no day, it is no instant
			v.name, v.role, v.typ = "time_text", "", Type{}
		}
		if i > 0 && joined[i-1].next == "" {
			v.class = classRooted
			if joined[i-1].class != classCount {
				joined[i-1].class = classHost
			}
		}
	}
	return joined
}

// nameSteps gives each step its cell, and each cell its name and type.
func (l *Layout) nameSteps(steps []step) {
	holders := map[string]*step{}
	for i := range steps {
		step := &steps[i]
		roles := []string{step.role}
		if step.role == roleRequest {
			roles = []string{roleRequest, "method", "path", "protocol"}
		}
		for _, role := range roles {
			if holder := holders[role]; role != "" && (holder == nil || step.rank < holder.rank) {
				holders[role] = step
			}
		}
	}
	var order []int // the cells with the names of clf come first, so that it is the others that get a number
	for i := range steps {
		step := &steps[i]
		step.cell = len(l.Names)
		names, typ := []string{step.name}, step.typ
		if holders[step.role] == step {
			names = []string{step.role}
			switch step.role {
			case roleRequest:
				names, l.request = []string{"method", "path", "protocol"}, step.cell
			case "time":
				typ.Kind = value.Time
			}
			for n := range names {
				order = append(order, step.cell+n)
			}
		} else {
			step.role = ""
		}
		if typ.Kind == value.Time {
			typ.Layout = step.layout
		}
		for _, name := range names {
			l.Names, l.Types = append(l.Names, name), append(l.Types, typ)
		}
	}
	for _, step := range steps {
		if step.role == "" {
			order = append(order, step.cell)
		}
	}
	names := make([]string, len(order))
	for i, cell := range order {
		names[i] = l.Names[cell]
	}
	for i, name := range lex.Distinct(names) {
		l.Names[order[i]] = name
	}
}

// countCLFSteps returns what [plan.clfSteps] must be.
func (p *plan) countCLFSteps() int {
	start := p.lead
	for i, step := range p.steps {
		if step.role == "time" && step.class != classStamp || p.escaping != escapeDefault {
			break
		}
		start += "$" + step.role
		if strings.Replace(start, "$ident", "-", 1) == `$host - $user [$time] "$request" $status $bytes` {
			return i + 1
		}
		start += step.next
	}
	return 0
}

// prepare works out, from the text around each step, how sure its end is.
func (p *plan) prepare() {
	lead := p.lead
	doubt := 0 // the first step since the last end that was sure
	for i := range p.steps {
		step := &p.steps[i]
		step.raw, step.last = p.escaping == escapeNone, i == len(p.steps)-1
		step.optional = p.escaping != escapeDefault || strings.HasSuffix(step.name, "_port") // a Unix socket has none
		step.settleClass(lead)
		if doubt < i && lead != "" {
			// Any value may be a dash, and blanks may follow the last.
			if c := lead[len(lead)-1]; step.mayHold(c) && !step.class.isTime() || c == '-' || step.last && lex.IsBlank(c) {
				step.rival = lead
			}
		}
		step.settles = doubt == i && step.closed && step.next != "" || hasFixedPoint(step.next, p.steps[doubt:i+1])
		if step.settles {
			doubt = i + 1
		}
		lead = cmp.Or(step.next, lead)
	}
}

// settleClass fits the step's class to the text before and after it.
func (step *step) settleClass(lead string) {
	beforeQuote := strings.HasPrefix(step.next, `"`)
	switch {
	case step.class == classWord && !step.raw && beforeQuote && strings.HasSuffix(lead, `"`):
		step.class = classText // the quotes are enough
	case step.class == classList && !beforeQuote && step.next != "" && (!lex.IsBlank(step.next[0]) || strings.HasPrefix(step.next, " :")):
		step.class = classText // what follows may pass for more of the list
	}
	step.set = classBytes[step.class]
	if step.next == "" {
		step.closed = step.class > classRooted
	} else {
		step.closed = step.class.isTime() || step.class == classList || !step.mayHold(step.next[0])
	}
}

// mayHold reports whether c can be in a value, other than behind a backslash.
func (step *step) mayHold(c byte) bool {
	if step.set != nil {
		return step.set[c]
	}
	return step.raw || c != '"'
}

// hasFixedPoint reports whether text has a byte that none of the steps before it can hold, such as a quote.
func hasFixedPoint(text string, before []step) bool {
	// The quotes of an empty user are known for what they are only if its start is sure.
	emptyUser := slices.ContainsFunc(before[1:], func(step step) bool { return step.class == classUser })
	return slices.ContainsFunc([]byte(text), func(c byte) bool {
		return (c != '"' || !emptyUser) && !slices.ContainsFunc(before, func(step step) bool { return step.mayHold(c) })
	})
}

// class says what a server can write for a variable.
type class uint8

// The classes up to classRooted can hold nearly anything, since a client chooses it.
const (
	classText    class = iota
	classUser          // Apache writes an empty one as ""
	classRequest       // it usually ends with a protocol
	classURL           // it usually has no blank
	classProxies       // it is usually a list of addresses
	classRooted        // a path that follows a host at once
	classWord
	classHost // a word that a path follows at once
	classAddress
	classCount
	classStatus
	classDecimal
	classList   // a word for each server that was tried: "502, 502 : 200"
	classStamp  // 04/Mar/2026:10:00:00 +0100
	classISO    // 2026-03-04T10:00:00+01:00
	classLayout // a time in the layout of its variable
)

func (c class) isTime() bool { return c >= classStamp }

var (
	wordBytes    = lex.NewByteSet(func(c byte) bool { return c > ' ' && c != '"' })
	hostBytes    = lex.NewByteSet(func(c byte) bool { return wordBytes[c] && c != '/' })
	countBytes   = lex.NewByteSet(func(c byte) bool { return lex.IsDigit(c) || c == '-' })
	decimalBytes = lex.NewByteSet(func(c byte) bool { return countBytes[c] || c == '.' })
	addressBytes = lex.NewByteSet(func(c byte) bool { return decimalBytes[c] || lex.IsLetter(c) || c == ':' || c == '%' })
)

// classBytes holds what the values of a class are made of. The classes that it lacks have other rules.
var classBytes = map[class]*lex.ByteSet{
	classWord: wordBytes, classHost: hostBytes, classAddress: addressBytes,
	classCount: countBytes, classStatus: countBytes, classDecimal: decimalBytes,
}

// span returns the length of the longest value that text can start with.
func (step *step) span(text []byte) int {
	if step.set != nil {
		return step.set.Span(text)
	}
	switch step.class {
	case classStamp:
		if n := len("04/Mar/2026:10:00:00 +0100"); len(text) >= n && text[2] == '/' && text[11] == ':' && text[20] == ' ' {
			return n
		}
	case classISO:
		if n := len("2026-03-04T10:00:00+01:00"); len(text) >= n && text[4] == '-' && text[10] == 'T' {
			return n
		}
	case classLayout:
		if n, ok := timeparse.LayoutLength(text, step.layout); ok {
			return n
		}
	case classList:
		return listSpan(text)
	default:
		if step.raw {
			return len(text)
		}
		end := lex.ClosingQuote(text, 0)
		switch {
		case end < 0:
			return len(text)
		case end == 0 && step.class == classUser && lex.HasPrefix(text, `""`) && lex.HasPrefix(text[2:], step.next):
			return 2
		}
		return end
	}
	if lex.HasPrefix(text, "-") {
		return 1
	}
	return 0
}

func listSpan(text []byte) int {
	for n := 0; ; {
		n += wordBytes.Span(text[n:])
		switch {
		case n > 0 && lex.HasPrefix(text[n-1:], ", "):
			n += len(" ")
		case lex.HasPrefix(text[n:], " : "):
			n += len(" : ")
		default:
			return n
		}
	}
}

// fits reports whether the server can have written value, which is within the step's span.
func (step *step) fits(value []byte) bool {
	const mostDigits = 18 // so that it is sure to be an int
	if len(value) == 0 {
		return step.optional || step.class < classRooted || step.class == classWord || step.class == classHost || step.class == classList
	}
	if len(value) == 1 && value[0] == '-' {
		return step.class != classRooted || !step.optional
	}
	switch step.class {
	case classUser: // a dash beside it is more likely a field that the format lacks
		return !hasLoneDash(value)
	case classWord, classHost, classList:
		return value[len(value)-1] != '\\' || !strings.HasPrefix(step.next, `"`)
	case classRooted:
		return value[0] == '/' || string(value) == "*"
	case classAddress:
		return lex.IsDigit(value[0]) && lex.IsDigit(value[len(value)-1]) || bytes.IndexByte(value, ':') >= 0
	case classStatus:
		return isStatus(value)
	case classCount:
		return lex.SkipDigits(value, 0) == len(value) && len(value) <= mostDigits
	case classDecimal:
		point := lex.SkipDigits(value, 0)
		return point > 0 && point <= mostDigits && (point == len(value) || value[point] == '.' && point+1 < len(value) && lex.SkipDigits(value, point+1) == len(value))
	}
	return true
}

// isUsual reports whether an ordinary client would have sent value. That decides where a line can be read in several ways.
func (step *step) isUsual(value []byte) bool {
	if step.class > classRooted || len(lex.NilIfDash(value)) == 0 {
		return true
	}
	if hasLoneDash(value) || step.raw && bytes.IndexByte(value, '"') >= 0 {
		return false
	}
	switch step.class {
	case classRequest:
		return bytes.Count(value, []byte{' '}) == 2 && isProtocol(value[bytes.LastIndexByte(value, ' ')+1:])
	case classURL:
		return bytes.IndexByte(value, ' ') < 0
	case classProxies:
		return lex.IsAddress(value) && listSpan(value) == len(value) && value[len(value)-1] != ','
	}
	return true
}
