package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// logPlan says how to find the fields of a --log-format in a line.
type logPlan struct {
	lead     string
	steps    []logStep
	escaping escaping
	// clfSteps is how many steps reach to the bytes, if lines start as in clf, and so suit [plainCLF].
	clfSteps int
}

// logStep is a variable, and what its neighbours mean for finding its end.
type logStep struct {
	logVar
	cell int // the first of three, for a request that is parted
	// set holds the bytes of its values, or is nil where the class has other rules.
	set *byteSet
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
func (l *logLayout) compileLogFormat(text string, oneLine bool) error {
	t, err := parseLogFormat(text)
	if err != nil {
		return fmt.Errorf("--log-format: %w", err)
	}
	if len(t.vars) > maxLogVars {
		return fmt.Errorf("--log-format: it has more than the limit of %d variables", maxLogVars)
	}
	vars := joinVars(t.vars)
	last := &vars[len(vars)-1]
	last.next = strings.TrimRight(last.next, " \t\r\n")
	if oneLine && (strings.Contains(t.lead, "\n") || slices.ContainsFunc(vars, func(v logVar) bool { return strings.Contains(v.next, "\n") })) {
		return errors.New("--log-format: it holds a line end; paste it with its quotes, or if entries do have several lines, give --record-lines")
	}
	l.plan = &logPlan{lead: t.lead, escaping: t.escaping}
	for _, v := range vars {
		l.plan.steps = append(l.plan.steps, logStep{logVar: v})
	}
	l.nameSteps(l.plan.steps)
	l.plan.prepare()
	l.plan.clfSteps = l.plan.countCLFSteps()
	return nil
}

// maxLogVars bounds the depth of a [logSearch].
const maxLogVars = 1000

// joinVars makes one of the variables that are one value, or that cannot be told apart.
func joinVars(vars []logVar) []logVar {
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
		if v.class == classLayout && !hasDay(v.layout) { // with no day, it is no instant
			v.name, v.role, v.typ = "time_text", "", logType{}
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
func (l *logLayout) nameSteps(steps []logStep) {
	holders := map[string]*logStep{}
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
				typ.Kind = Time
			}
			for n := range names {
				order = append(order, step.cell+n)
			}
		} else {
			step.role = ""
		}
		if typ.Kind == Time {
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
	for i, name := range distinct(names) {
		l.Names[order[i]] = name
	}
}

// countCLFSteps returns what [logPlan.clfSteps] must be.
func (p *logPlan) countCLFSteps() int {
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
func (p *logPlan) prepare() {
	lead := p.lead
	doubt := 0 // the first step since the last end that was sure
	for i := range p.steps {
		step := &p.steps[i]
		step.raw, step.last = p.escaping == escapeNone, i == len(p.steps)-1
		step.optional = p.escaping != escapeDefault || strings.HasSuffix(step.name, "_port") // a Unix socket has none
		step.settleClass(lead)
		if doubt < i && lead != "" {
			// Any value may be a dash, and blanks may follow the last.
			if c := lead[len(lead)-1]; step.mayHold(c) && !step.class.isTime() || c == '-' || step.last && isBlank(c) {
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
func (step *logStep) settleClass(lead string) {
	beforeQuote := strings.HasPrefix(step.next, `"`)
	switch {
	case step.class == classWord && !step.raw && beforeQuote && strings.HasSuffix(lead, `"`):
		step.class = classText // the quotes are enough
	case step.class == classList && !beforeQuote && step.next != "" && (!isBlank(step.next[0]) || strings.HasPrefix(step.next, " :")):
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
func (step *logStep) mayHold(c byte) bool {
	if step.set != nil {
		return step.set[c]
	}
	return step.raw || c != '"'
}

// hasFixedPoint reports whether text has a byte that none of the steps before it can hold, such as a quote.
func hasFixedPoint(text string, before []logStep) bool {
	// The quotes of an empty user are known for what they are only if its start is sure.
	emptyUser := slices.ContainsFunc(before[1:], func(step logStep) bool { return step.class == classUser })
	return slices.ContainsFunc([]byte(text), func(c byte) bool {
		return (c != '"' || !emptyUser) && !slices.ContainsFunc(before, func(step logStep) bool { return step.mayHold(c) })
	})
}
