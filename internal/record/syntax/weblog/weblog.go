// Package weblog splits the lines of a web server's access log.
//
// clf.go reads the common and combined formats. For any other, --log-format gives the server's own description:
// directive.go reads that text, variables.go knows its variables, plan.go makes steps of them, and line.go follows the
// steps through a line. skim.go is a quicker way through the most usual lines of both kinds, and columns.go reads their fields.
package weblog

import (
	"slices"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Layout is what the lines of one access log hold.
type Layout struct {
	Names []string
	Types []Type // of Names; those that it lacks at the end are text
	// request is the first of the three cells that a request is parted into, if there is one.
	request int
	// plan is nil for the common and combined formats.
	plan *plan
}

// Type is the type that a server gives a field. The zero Type is text.
type Type struct {
	Kind   value.Kind
	Layout string // of a time
	// Loose marks a number that may also be a list, or whatever a client sent. Such a value stays text.
	Loose bool
}

// Compile returns the layout that the text of --log-format describes, or for no text that of the common and combined
// formats. oneLine says that a record cannot hold a line end.
func Compile(logFormat string, oneLine bool) (*Layout, error) {
	if logFormat == "" {
		return &Layout{Names: clfNames, Types: []Type{clfTime: timeType, clfStatus: intType, clfBytes: intType}, request: clfMethod}, nil
	}
	l := &Layout{}
	return l, l.compileLogFormat(logFormat, oneLine)
}

// Scanner takes one line after another apart.
type Scanner struct {
	*Layout
	cells [][]byte
	arena *lex.Arena
	// escaped says that the line holds a backslash.
	escaped bool
	// skipRequest says that nobody wants the method, the path or the protocol.
	skipRequest bool
	// checking says that the lines have not been checked before, so the layout of each must be checked to its end.
	checking bool
}

// NewScanner returns a scanner that fills cells, one for each of l.Names. It keeps decoded text in a.
func (l *Layout) NewScanner(cells [][]byte, a *lex.Arena) Scanner {
	return Scanner{Layout: l, cells: cells, arena: a}
}

// Want tells s that only these cells will be looked at.
func (s *Scanner) Want(cells []int) {
	s.skipRequest = !slices.ContainsFunc(cells, func(cell int) bool { return cell >= s.request && cell < s.request+3 })
}

// Check makes s refuse every line that does not fit. It returns the least number of cells to ask Split for.
func (s *Scanner) Check() (need int) {
	s.checking = true
	if s.plan == nil {
		return clfBytes + 1
	}
	return 1
}

// Split fills at least the first need cells from a line.
func (s *Scanner) Split(text []byte, need int) error {
	if s.plan != nil {
		return s.splitLogLine(text, need)
	}
	return s.splitCLF(text, need)
}
