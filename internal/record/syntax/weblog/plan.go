package weblog

import (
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
	// If lines start as in clf, and so suit a [Skimmer], clfSteps is the number of steps up to and including the bytes.
	// Else it is 0.
	clfSteps int
}

// step is a variable, with what the text around it means for finding the end of its value.
type step struct {
	variable
	cell int // the first of three, for a request that is parted
	// set holds the bytes that a value may have, or is nil where the class has other rules.
	set *lex.ByteSet
	// raw says that a value may hold quotes with no backslash. optional says that it may be empty.
	raw, optional bool
	// closed says that a value cannot hold the text that follows it, and so has only one possible end.
	closed bool
	// rival is the text before the value. It is set only if the value may hold that text too, while the end of an
	// earlier value is in doubt. To find it in the value shows that the line may have another reading.
	rival string
	// settles says that, once the text after the value has been found, the ends of all values so far are certain.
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

// joinVars joins the variables that are parts of one value, or that have no text between them to tell them apart.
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
	var withRole, others []int // cells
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
				withRole = append(withRole, step.cell+n)
			}
		} else {
			step.role = ""
			others = append(others, step.cell)
		}
		if typ.Kind == value.Time {
			typ.Layout = step.layout
		}
		for _, name := range names {
			l.Names, l.Types = append(l.Names, name), append(l.Types, typ)
		}
	}
	// The cells with a name from clf come first, so that they keep it and any namesake gets a number.
	order := slices.Concat(withRole, others)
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

// settleClass adjusts the step's class to the text before and after it, and works out whether the step is closed.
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
	// Apache writes an empty user as "". Those quotes can be told from others only if it is certain where the user
	// starts.
	emptyUser := slices.ContainsFunc(before[1:], func(step step) bool { return step.class == classUser })
	return slices.ContainsFunc([]byte(text), func(c byte) bool {
		return (c != '"' || !emptyUser) && !slices.ContainsFunc(before, func(step step) bool { return step.mayHold(c) })
	})
}
