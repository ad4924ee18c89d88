package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
)

// The first columns of a row. Its keys follow, then the results of the plan, and then the columns that the user has named.
const (
	startColumn = iota
	endColumn
	partialColumn
	keyColumns
)

// rowMaker makes a group's row, for input of one format. It is the expr.RowScope of the user's expressions.
type rowMaker struct {
	*Config
	plan   *plan
	input  *rows.Reader
	format *record.Format

	// These have an entry for each column. A result has no name.
	names  []string
	kinds  []value.Kind
	values []value.Value

	objects      record.Objects
	firstResult  int
	programs     []*expr.Program // of Config.Columns
	quotedNames  [][]byte        // `"name":` for each column
	sortColumns  []int
	label        []byte
	members      []value.Member
	keyOfMembers []int
	// bare has, for each of Config.Columns that is just an aggregate, the column of its result, and otherwise -1.
	// Only the others can fail, or look at the keys.
	bare                []int
	allBare, sortsByKey bool
	// bounds is what all rows of the current window start with.
	bounds []byte
	times  [2]value.TimeWriter // for the start and the end
}

func newRowMaker(c *Config, p *plan, input *rows.Reader, key *keys.Binding) (*rowMaker, error) {
	m := &rowMaker{Config: c, plan: p, input: input}
	m.objects = record.Objects{Meanings: map[string]record.Meaning{}, Zone: input.Format().Spec().Zone, OwnBounds: true}
	bound := record.MeansTime
	if c.Counted {
		bound = record.MeansString
	}
	// No name repeats among these three.
	_ = m.addColumn("window_start", value.Null, bound, c.Bounded)
	_ = m.addColumn("window_end", value.Null, bound, c.Bounded)
	_ = m.addColumn("window_partial", value.Bool, record.MeansString, c.Refreshed)
	if key != nil {
		for i, name := range key.AllNames() {
			if err := m.addColumn(name, key.Kinds()[i], key.Meanings()[i], true); err != nil {
				return nil, fmt.Errorf("--key: %w", err)
			}
		}
	}
	m.firstResult = len(m.names)
	for range p.results {
		_ = m.addColumn("", value.Null, record.MeansString, false)
	}
	for _, column := range c.Columns {
		program, err := expr.CompileRow(m, column.Expr)
		if err == nil {
			err = m.addColumn(column.Name, program.Kind(), program.Meaning(), true)
		}
		if err != nil {
			return nil, fmt.Errorf("--agg: %w", err)
		}
		m.programs = append(m.programs, program)
		m.bare = append(m.bare, -1)
		if calls := column.Aggregates(); len(calls) == 1 && calls[0].Source == column.String() {
			m.bare[len(m.bare)-1] = m.firstResult + p.resultOf(calls[0])
		}
	}
	m.allBare = !slices.Contains(m.bare, -1)
	for _, s := range c.Sort {
		column := m.column(s.Name)
		if column < 0 {
			return nil, fmt.Errorf("--sort orders the rows of --agg: %w", &record.NoFieldError{Name: s.Name, Have: m.objects.Members})
		}
		m.sortColumns = append(m.sortColumns, column)
		m.sortsByKey = m.sortsByKey || column < m.firstResult
	}
	if key != nil && len(key.AllNames()) > len(key.Names()) {
		// Only the records will tell whether the text of --key is a list or one field's name, so the fields cannot be listed.
		m.objects.Members = nil
	}
	m.values, m.format = make([]value.Value, len(m.names)), m.Format()
	return m, nil
}

func (m *rowMaker) addColumn(name string, kind value.Kind, meaning record.Meaning, written bool) error {
	if written {
		if slices.Contains(m.objects.Members, name) {
			return fmt.Errorf("a row would have two fields called %q; give one another name, with NAME=", name)
		}
		m.objects.Members, m.objects.Meanings[name] = append(m.objects.Members, name), meaning
	}
	quoted := jsontext.AppendBytes(nil, []byte(name))
	m.names, m.kinds, m.quotedNames = append(m.names, name), append(m.kinds, kind), append(m.quotedNames, append(quoted, ':'))
	return nil
}

// column returns the last column with that name, or -1.
func (m *rowMaker) column(name string) int {
	for i, known := range slices.Backward(m.names) {
		if known == name && name != "" && (m.Bounded || i > endColumn) {
			return i
		}
	}
	return -1
}

// Format returns the format of the rows, as far as their columns have been added.
func (m *rowMaker) Format() *record.Format {
	f, _ := m.objects.Format() // only its zone could be refused, and that is the input's
	return f
}

// Want offers the bounds, the keys and the earlier columns.
func (m *rowMaker) Want(name string) (column int, kind value.Kind, err error) {
	column = m.column(name)
	if column >= 0 {
		return column, m.kinds[column], nil
	}
	known := "; outside one, a row has only: " + strings.Join(m.objects.Members, " ")
	if len(m.objects.Members) == 0 {
		known = ""
	}
	if name == "count" {
		return 0, value.Null, errors.New("count is a function; write count()")
	}
	return 0, value.Null, fmt.Errorf("%[1]s is neither a key nor inside an aggregate, as in sum(%[1]s) or first(%[1]s)%[2]s", name, known)
}

// Aggregate implements expr.RowScope.
func (m *rowMaker) Aggregate(call expr.Aggregate) (column int, kind value.Kind, meaning record.Meaning, err error) {
	argument, err := expr.CompileArgument(m.input, call)
	if err != nil {
		return 0, value.Null, meaning, err
	}
	kind = value.Float
	if slices.Contains([]string{"min", "max", "first", "last"}, call.Function) {
		kind, meaning = argument.Kind(), argument.Meaning()
		// Text may come out as the number or the time that it spells.
		if kind == value.String {
			kind = value.Null
		}
		if name, ok := call.Argument.Field(); ok && name == m.Time {
			meaning = record.MeansTime
		}
	}
	return m.firstResult + m.plan.resultOf(call), kind, meaning, nil
}

// begin starts on the rows of a window.
func (m *rowMaker) begin(b engine.Bounds) {
	for i, bound := range [...]int64{startColumn: b.Start, endColumn: b.End} {
		m.values[i] = value.OfInt(bound)
		if !b.Counted {
			m.values[i] = value.OfTime(time.Unix(0, bound).In(m.Zone))
		}
	}
	m.values[partialColumn] = value.OfBool(b.Partial)
	m.bounds = append(m.bounds[:0], '{')
	if m.Bounded {
		m.bounds = m.appendBound(m.appendBound(m.bounds, startColumn), endColumn)
	}
	if m.Refreshed {
		m.bounds = m.appendColumn(m.bounds, partialColumn)
	}
}

func (m *rowMaker) appendBound(dst []byte, column int) []byte {
	if m.values[column].Kind() != value.Time {
		return m.appendColumn(dst, column)
	}
	dst = append(append(dst, m.quotedNames[column]...), '"')
	return append(m.times[column].Append(dst, m.values[column]), '"', ',')
}

func (m *rowMaker) appendColumn(dst []byte, column int) []byte {
	return append(m.values[column].AppendMember(append(dst, m.quotedNames[column]...)), ',')
}

// readKeys fills in the keys of the row of g.
func (m *rowMaker) readKeys(g group) {
	clear(m.values[keyColumns:m.firstResult])
	m.label = g.appendLabel(m.label[:0])
	m.members, m.keyOfMembers = m.Keys.Members(m.members[:0], m.label), m.keyOfMembers[:0]
	for _, member := range m.members {
		// A key that only an earlier format had is not shown.
		if i := slices.Index(m.names[keyColumns:m.firstResult], string(member.Name)); i >= 0 {
			m.values[keyColumns+i], m.keyOfMembers = member.Value, append(m.keyOfMembers, keyColumns+i)
		}
	}
}

// evaluate fills in the rest of the row of g. fault is why the row is a reject, and err why the tool must stop.
func (m *rowMaker) evaluate(g group) (fault, err error) {
	for i, r := range m.plan.results {
		m.values[m.firstResult+i], err = r.of(g)
		if err != nil {
			return nil, err
		}
	}
	named := m.values[len(m.values)-len(m.programs):]
	for i, p := range m.programs {
		if m.bare[i] >= 0 {
			named[i] = m.values[m.bare[i]]
			continue
		}
		named[i] = value.Value{}
		v, err := p.Value(m.values)
		if err == nil {
			named[i] = *v
		}
		fault = cmp.Or(fault, err)
	}
	return fault, nil
}

// appendRow appends the row that evaluate has filled in, as a line of JSON.
func (m *rowMaker) appendRow(dst []byte) []byte {
	dst = append(dst, m.bounds...)
	for _, column := range m.keyOfMembers {
		dst = m.appendColumn(dst, column)
	}
	for column := len(m.values) - len(m.programs); column < len(m.values); column++ {
		dst = m.appendColumn(dst, column)
	}
	return append(dst[:len(dst)-1], '}', '\n')
}

// appendOrder appends bytes that sort as --sort orders the row.
func (m *rowMaker) appendOrder(dst []byte) []byte {
	for i, s := range m.Sort {
		dst = s.AppendKey(dst, m.values[m.sortColumns[i]])
	}
	return dst
}
