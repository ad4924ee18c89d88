package lookup

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/sys/pack"
)

// MaxSize is the most text that a table may have once it is unpacked.
const MaxSize = 256 << 20

// mostBytes bounds the rows in memory, where a number such as 1e300 is much longer than its text.
const mostBytes = 4 * MaxSize

var errTooLarge = fmt.Errorf("the table is larger than the limit of %dM; cut it down to the rows and columns that you need", MaxSize>>20)

// text is the text of a file. It ends with an error where that grows too large.
type text struct {
	in   io.Reader
	size int64
	last byte
}

func (t *text) Read(p []byte) (int, error) {
	n, err := t.in.Read(p)
	if n > 0 {
		t.size, t.last = t.size+int64(n), p[n-1]
	}
	if t.size > MaxSize {
		return 0, errTooLarge
	}
	return n, err
}

func (c *Config) decode(raw io.Reader) *text {
	in, _ := charset.NewReader(pack.NewText(raw), c.Encoding) // the name has been checked with the options
	return &text{in: in}
}

// format returns the format of a file that starts with head.
func (c *Config) format(head []byte) (*record.Format, error) {
	s := c.Spec
	if s.Syntax != "" {
		return record.New(s)
	}
	head = lex.TrimBlanks(head)
	firstLine, _, _ := bytes.Cut(head, []byte{'\n'})
	_, stem := pack.ByName(strings.ToLower(c.Path))
	switch {
	case lex.HasPrefix(head, "{"):
		s.Syntax, s.Documents = record.SyntaxJSONL, true
	case lex.HasPrefix(head, "[") && lex.HasPrefix(lex.TrimBlanks(head[1:]), "{"):
		s.Syntax, s.Documents, s.Items = record.SyntaxJSONL, true, "."
	case strings.HasSuffix(stem, ".tsv"), bytes.ContainsRune(firstLine, '\t') && !bytes.ContainsAny(firstLine, ",;"):
		s.Syntax = record.SyntaxTSV
	default:
		s.Syntax = record.SyntaxCSV
	}
	return record.New(s)
}

// builder makes a table of records.
type builder struct {
	*Config
	table *Table
	// places has the place of each name among the table's columns, or -1 for the key.
	places map[string]int
	// fixed says that the table can get no further columns. ignored has those that it would have got.
	fixed    bool
	ignored  []string
	warnings []string

	keys     *rows.Reader
	splitter *record.Splitter
	members  []value.Member
	key      []byte
	// keyless is the line of the first row that has no key, if any.
	keyless int64
	// pointed counts the keys that are whole numbers written as text with a point, such as 200.0.
	pointed int
}

// newBuilder starts a table of about size bytes. If old is not nil, the table gets just the columns of old.
func (c *Config) newBuilder(size int64, old *Table) *builder {
	b := &builder{Config: c, table: &Table{rows: make([]byte, 0, size+size/2)}, places: map[string]int{}}
	if old != nil {
		for _, name := range old.Columns {
			b.placeOf(name)
		}
		b.fixed = true
	}
	return b
}

// read makes the table of all the records in text.
func (b *builder) read(text io.Reader) error {
	in := bufio.NewReader(text)
	head, err := in.Peek(in.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	f, err := b.format(head)
	if err != nil {
		return err
	}
	records := cut.NewReader(f, in, b.MaxRecord)
	records.OneByOne()
	for {
		piece, err := records.Next()
		if errors.Is(err, io.EOF) {
			return b.finish(records.Format(), len(lex.TrimBlanks(head)) == 0)
		}
		if err == nil {
			err = b.addPiece(piece)
		}
		if err != nil {
			return err
		}
	}
}

func (b *builder) addPiece(piece cut.Piece) error {
	b.warnings = append(b.warnings, piece.Warnings...)
	if len(piece.Rejects) > 0 {
		return fmt.Errorf("line %d: %w", piece.Rejects[0].Line, piece.Rejects[0].Err)
	}
	if piece.Records.Count == 0 {
		return nil
	}
	if piece.Format != b.table.format {
		if err := b.setFormat(piece.Format); err != nil {
			return err
		}
	}
	line := piece.Runs[0].Line
	if err := b.addRow(piece.Records.Data, line); err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

func (b *builder) setFormat(f *record.Format) (err error) {
	b.keys, err = rows.NewReader(f, b.Column)
	if err != nil || f.Names() != nil && !f.Lists(b.Column) {
		return b.noKey(f.Names())
	}
	b.table.format, b.splitter = f, f.NewSplitter()
	b.places[cmp.Or(f.ColumnName(b.Column), b.Column)] = -1
	for _, name := range f.Names() {
		b.placeOf(name)
	}
	for _, name := range b.table.Columns {
		if b.fixed && f.Names() != nil && !slices.Contains(f.Names(), name) {
			return fmt.Errorf("it no longer has the column %q", name)
		}
	}
	return nil
}

// NoKeyError reports a table that lacks the column of its keys.
type NoKeyError struct {
	Column string
	Have   []string
}

func (e *NoKeyError) Error() string {
	const most = 40
	list := fmt.Sprintf("%.80q", e.Have[:min(most, len(e.Have))])
	return fmt.Sprintf("no column %q; give --on FIELD=COLUMN, with one of: %s", e.Column, list[1:len(list)-1])
}

func (b *builder) noKey(have []string) error { return &NoKeyError{b.Column, have} }

// placeOf returns the place of a column, which it adds if it may. The place is -1 if the table does not keep the column.
func (b *builder) placeOf(name string) int {
	place, known := b.places[name]
	if known {
		return place
	}
	name, place = strings.Clone(name), -1
	if b.fixed {
		b.ignored = append(b.ignored, name)
	} else {
		place, b.table.Columns = len(b.table.Columns), append(b.table.Columns, name)
	}
	b.places[name] = place
	return place
}

func (b *builder) addRow(rec []byte, line int64) error {
	key, err := b.keys.One(rec, nil)
	if err != nil {
		return err
	}
	b.members, err = b.splitter.AppendMembers(b.members[:0], rec)
	if err != nil {
		return err
	}
	for i := range b.members {
		b.placeOf(lex.String(b.members[i].Name))
	}
	if len(b.places) > value.MaxFields {
		return fmt.Errorf("the table %w", value.ErrTooManyFields)
	}
	if key[0].IsNull() { // No record can find this row.
		b.keyless = cmp.Or(b.keyless, line)
		return nil
	}
	b.key = key[0].AppendKeyText(b.key[:0])
	if digits, ok := bytes.CutSuffix(b.key, []byte(".0")); ok && lex.SkipDigits(digits, 0) == len(digits) {
		b.pointed++
	}
	b.table.beginRow(b.key, line)
	// Of two members with one name the first counts, and so must be unpacked last.
	for i := range slices.Backward(b.members) {
		if place := b.places[string(b.members[i].Name)]; place >= 0 {
			b.table.addValue(place, b.members[i].Value)
		}
	}
	b.table.endRow()
	if len(b.table.rows) > mostBytes {
		return errTooLarge
	}
	return nil
}

// finish completes the table, whose last format is f.
func (b *builder) finish(f *record.Format, empty bool) error {
	if b.table.format == nil {
		if empty || !f.Known() || f.Names() == nil && !b.fixed {
			return errors.New("it is empty; a table needs at least the names of its columns")
		}
		if err := b.setFormat(f); err != nil {
			return err
		}
	}
	switch {
	case b.table.count == 0 && b.keyless > 0:
		return b.noKey(b.table.Columns)
	case len(b.table.Columns) == 0:
		return fmt.Errorf("it has no column but %q, so there is nothing to add; give it a second column", b.Column)
	case b.keyless > 0:
		b.warnings = append(b.warnings, fmt.Sprintf("line %d has no %s; no record can find such a row", b.keyless, b.Column))
	}
	if b.pointed > 0 && b.pointed == b.table.count { // Some programs export every number in this way.
		b.warnings = append(b.warnings, fmt.Sprintf("every key ends in .0, so no whole number finds a row; if the keys are numbers, add --type %s:float", b.Column))
	}
	if len(b.ignored) > 0 {
		b.warnings = append(b.warnings, fmt.Sprintf("new columns, such as %.80q, are added only after a restart", b.ignored[0]))
	}
	return b.table.index(b.Column)
}
