// Package record finds records in text and fields in records.
//
// A record stays the bytes that were read. A [Format] says where records end
// and what their fields are; from it come a [Cutter] that parts text into
// records, [Fields] that pick typed [Value]s out of one, and an [Encoder] that
// writes one as JSON, CSV or TSV.
//
// A Format is immutable and may be shared. Everything made from it keeps
// scratch memory, and belongs to one goroutine.
package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// MaxFields is the most columns of a table, or members of a record that names its own fields.
const MaxFields = 16384

// MaxDepth is the most arrays and objects that may lie inside each other.
const MaxDepth = 1000

// Syntax names the way in which a record holds its fields.
type Syntax string

// The syntaxes. SyntaxSame stands for another stream's, until [Format.Resolve].
const (
	SyntaxLines   Syntax = "lines"
	SyntaxJSONL   Syntax = "jsonl"
	SyntaxCSV     Syntax = "csv"
	SyntaxTSV     Syntax = "tsv"
	SyntaxCLF     Syntax = "clf"
	SyntaxSyslog  Syntax = "syslog"
	SyntaxLogfmt  Syntax = "logfmt"
	SyntaxColumns Syntax = "columns"
	SyntaxPattern Syntax = "pattern"
	SyntaxSame    Syntax = "same"
)

// Spec describes a format. As JSON it is stored in stream headers, so its keys never change.
type Spec struct {
	Syntax Syntax `json:"syntax"`

	// Columns names the fields of csv, tsv and columns. While a table has
	// none, its header row is yet to be read.
	Columns []string `json:"columns,omitempty"`
	// Others holds the columns of all the tables that are read with this one.
	// Those that it lacks are null, where otherwise they would be an error.
	Others []string `json:"others,omitempty"`
	Sep    string   `json:"separator,omitempty"`
	// Padded says that blanks around a table's values are not part of them.
	Padded bool `json:"padded,omitempty"`
	// BareNull says that in a table an empty value is null, unless it is in quotes.
	BareNull bool `json:"bare_null,omitempty"`
	// Escape, if set, takes the meaning from a quote or a separator after it in a table.
	Escape string `json:"escape,omitempty"`
	// Verbatim says that no apostrophe in a table was put there to guard a formula.
	Verbatim bool `json:"verbatim,omitempty"`
	// Header is a table's header row as it was read, without its delimiter.
	Header  []byte `json:"header_row,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	// LogFormat is the web server's own description of a clf line, as nginx or Apache take it.
	LogFormat string          `json:"log_format,omitempty"`
	Types     map[string]Type `json:"types,omitempty"`
	// Nulls holds the texts that stand for null.
	Nulls []string `json:"nulls,omitempty"`

	// Zone is the zone of times that name none, as [LoadZone] takes it. Empty is UTC.
	Zone string `json:"zone,omitempty"`
	Era
	// Trails is set only by [Cutter.Format], for another cutter to go on from.
	Trails []Trail `json:"trails,omitempty"`

	// Delimiter ends a line. Empty is a newline.
	Delimiter   string `json:"delimiter,omitempty"`
	RecordLines int    `json:"record_lines,omitempty"`
	RecordStart string `json:"record_start,omitempty"`
	RecordEnd   string `json:"record_end,omitempty"`
	Whole       bool   `json:"whole,omitempty"`
	Input

	// Gone holds the fields of a [Context] that the batches no longer have, each with
	// the reason and the cure. To ask for one is an error, unless records have their own.
	Gone map[string]string `json:"gone,omitempty"`
	// Heritage is set in the output of a command.
	Heritage *Heritage `json:"heritage,omitempty"`
}

// Format is a checked and compiled [Spec].
type Format struct {
	spec   Spec
	syntax *syntax
	raw    json.RawMessage
	delim  []byte
	sep    []byte
	loc    *time.Location

	sightings *Sightings // may be nil
	settled   bool       // see [Format.Echoing]

	names []string // of the fields, where all records have the same
	types []Type   // of names

	// header is the text of a table's header row, or of the one that its names would make.
	header []byte
	// headerCells has the cells of a table's header row. Nameless ones at its end may not be among the names.
	headerCells []string

	log *logLayout // for clf

	pattern, start, end *regexp.Regexp
	groups              []int // for each group of pattern, its place in names, or -1
}

// New checks and compiles a format. Its errors speak of command-line options.
func New(s Spec) (*Format, error) {
	s.Syntax = cmp.Or(s.Syntax, SyntaxLines)
	f := &Format{spec: s, delim: []byte(cmp.Or(s.Delimiter, "\n")), sep: []byte(s.Sep)}
	var err error
	f.loc, err = LoadZone(cmp.Or(s.Zone, "UTC"))
	if err != nil {
		return nil, err
	}
	for _, step := range []func() error{f.compileBounds, f.compileNames, f.compileTypes} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	f.raw, err = json.Marshal(s)
	return f, err
}

func (f *Format) compileBounds() (err error) {
	s := &f.spec
	ways := 0
	for _, given := range []bool{s.RecordLines != 0, s.RecordStart != "", s.RecordEnd != "", s.Whole} {
		if given {
			ways++
		}
	}
	switch {
	case ways > 1:
		return errors.New("give only one of --record-lines, --record-start, --record-end and --whole")
	case ways > 0 && f.IsTable():
		return fmt.Errorf("a record of --format %s is a row; drop --record-lines, --record-start, --record-end or --whole", s.Syntax)
	case s.Whole && s.Delimiter != "":
		return errors.New("--whole does not cut its input; drop -z or --delimiter")
	case s.RecordLines < 0:
		return errors.New("--record-lines must be 1 or more")
	case bytes.Contains(f.sep, f.delim):
		return errors.New("--sep holds the end of a record; choose another")
	case f.IsTable() && bytes.IndexByte(f.sep, '"') >= 0:
		return errors.New("--sep cannot be the quote")
	case s.Escape != "" && !f.IsTable():
		return errors.New("--escape needs --format csv or tsv")
	case s.Escape != "" && (len(s.Escape) > 1 || isBlank(s.Escape[0]) || strings.Contains(s.Sep+s.Delimiter+`"`, s.Escape)):
		return errors.New(`--escape must be one ASCII character that has no other meaning in the table, such as '\'`)
	case s.Documents && (ways > 0 || s.Delimiter != ""):
		return errors.New("--items finds the ends of the records itself; drop the options that say how records end")
	}
	f.start, err = compile("--record-start", s.RecordStart)
	if err != nil {
		return err
	}
	f.end, err = compile("--record-end", s.RecordEnd)
	return err
}

func compile(option, expr string) (*regexp.Regexp, error) {
	if expr == "" {
		return nil, nil
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	return re, nil
}

func (f *Format) compileNames() error {
	i := slices.IndexFunc(syntaxes, func(s syntax) bool { return s.name == f.spec.Syntax })
	if i < 0 {
		return fmt.Errorf("unknown format %q; there are: %s", f.spec.Syntax, strings.Join(FormatNames(), " "))
	}
	f.syntax = &syntaxes[i]
	f.names, f.types = f.syntax.names, f.syntax.types
	if f.syntax.compile == nil {
		return nil
	}
	return f.syntax.compile(f)
}

func (f *Format) compileColumns() error {
	columns := f.spec.Columns
	switch {
	case len(columns) == 0 && f.IsTable():
		return nil
	case len(columns) == 0:
		return errors.New("--columns names no column")
	case len(columns) > MaxFields:
		return fmt.Errorf("%d columns are more than the limit of %d", len(columns), MaxFields)
	}
	seen := make(map[string]bool, len(columns))
	for _, name := range columns {
		if seen[name] {
			return fmt.Errorf("--columns names %q twice", name)
		}
		seen[name] = true
	}
	f.names = columns
	if f.IsTable() {
		f.compileHeader()
	}
	return nil
}

func (f *Format) compilePattern() (err error) {
	f.pattern, err = compile("--pattern", cmp.Or(f.spec.Pattern, "^"))
	if err != nil {
		return err
	}
	for _, name := range f.pattern.SubexpNames() {
		if name != "" && !slices.Contains(f.names, name) {
			f.names = append(f.names, name)
		}
		f.groups = append(f.groups, slices.Index(f.names, name))
	}
	if f.names == nil {
		return errors.New(`--pattern has no named group, so no field; name one as in (?P<id>\d+)`)
	}
	return nil
}

func (f *Format) compileTypes() error {
	if f.names == nil {
		return nil
	}
	f.types = slices.Concat(f.types, make([]Type, len(f.names)-len(f.types)))
	for _, name := range f.inherited() {
		if i := f.column(name); i >= 0 {
			f.types[i] = f.spec.Heritage.typeOf(name)
		}
	}
	for _, name := range f.typed() {
		if i := f.column(name); i >= 0 {
			f.types[i] = f.spec.Types[name]
			f.types[i].wary = f.IsTable() && f.spec.Sep == ";" && f.types[i].Layout == ""
		} else if wordNumber(name) < 0 && !f.isOther(name) {
			return fmt.Errorf("--type: %w", &NoFieldError{Name: name, Have: f.allNames()})
		}
	}
	return nil
}

// Parse reads the format in a stream's header. An empty one is lines.
func Parse(raw []byte) (*Format, error) {
	var s Spec
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, &s); err != nil {
			return nil, fmt.Errorf("the stream's format: %w", err)
		}
	}
	f, err := New(s)
	if err != nil {
		return nil, fmt.Errorf("the stream's format: %w", err)
	}
	return f, nil
}

// builtin compiles a format that cannot be wrong.
func builtin(s Spec) *Format {
	f, _ := New(s)
	return f
}

// Lines returns the default format.
func Lines() *Format { return builtin(Spec{Syntax: SyntaxLines}) }

// JSONL returns the format of JSON Lines with no declared types.
func JSONL() *Format { return builtin(Spec{Syntax: SyntaxJSONL}) }

// Column returns the format of lines that are each one value.
func Column(name string, t Type) *Format {
	return builtin(Spec{Syntax: SyntaxColumns, Columns: []string{name}, Types: map[string]Type{name: t}})
}

// Spec returns the description of f. Its slices and maps must not be changed.
func (f *Format) Spec() Spec { return f.spec }

// JSON returns f as a stream's header carries it.
func (f *Format) JSON() json.RawMessage { return f.raw }

// Equal reports whether f and g are the same in every respect.
func (f *Format) Equal(g *Format) bool {
	return f == g || f != nil && g != nil && bytes.Equal(f.raw, g.raw)
}

// Name returns the name of the syntax, such as "csv".
func (f *Format) Name() string { return string(f.spec.Syntax) }

// Types returns the type of each of [Format.Names], be it declared or inherited. They must not be changed.
func (f *Format) Types() []Type { return f.types }

// Names returns the fields in order, or nil where each record names its own.
func (f *Format) Names() []string { return f.names }

// TypeOf returns the type of one of [Format.Names]: the zero Type if it has none, or only an inherited one.
func (f *Format) TypeOf(name string) Type {
	if i := f.column(name); i >= 0 && f.types[i].descent == declared {
		return f.types[i]
	}
	return Type{}
}

// End returns what ends a record: nothing for a whole file or answer.
func (f *Format) End() []byte {
	if f.spec.Whole {
		return nil
	}
	return f.delim
}

// Trim returns a record's text: rec without its end, or a carriage return before a newline.
func (f *Format) Trim(rec []byte) []byte {
	if f.spec.Whole {
		return rec
	}
	return trimEnd(rec, f.delim)
}

// trimEnd returns a line without the delimiter that ends it. With a newline it also drops a carriage return.
func trimEnd(line, delim []byte) []byte {
	if string(delim) != "\n" {
		return bytes.TrimSuffix(line, delim)
	}
	return trimNewline(line)
}

// trimNewline returns a line without its LF or CRLF.
func trimNewline(line []byte) []byte {
	n := len(line)
	if n > 0 && line[n-1] == '\n' {
		n--
	}
	if n > 0 && line[n-1] == '\r' {
		n--
	}
	return line[:n]
}

// Delimiter returns what ends a line.
func (f *Format) Delimiter() []byte { return f.delim }

// Bounds returns the patterns of --record-start and --record-end. Either may be nil.
func (f *Format) Bounds() (start, end *regexp.Regexp) { return f.start, f.end }

// CountLines counts the lines of text, as a source numbers them: by the end that its records have.
func (f *Format) CountLines(text []byte) int {
	if end := f.End(); len(end) > 0 {
		return bytes.Count(text, end)
	}
	return 0
}

// HeaderRow returns the header row with its end, or nil if the input had none.
func (f *Format) HeaderRow() []byte {
	if f.spec.Header == nil {
		return nil
	}
	return slices.Concat(f.spec.Header, f.delim)
}

// IsTable reports whether f is CSV or TSV.
func (f *Format) IsTable() bool { return f.spec.Syntax == SyntaxCSV || f.spec.Syntax == SyntaxTSV }

// Known reports whether f is complete. A table's is not until its separator and columns have been found.
func (f *Format) Known() bool { return !f.IsTable() || f.names != nil && len(f.sep) > 0 }

// OneLine reports whether every record is one line that a newline ends.
func (f *Format) OneLine() bool {
	return f.newlines() && !f.grouped() && !f.IsTable() && !f.spec.Documents
}

// IsSame reports whether f stands for the format of another stream.
func (f *Format) IsSame() bool { return f.spec.Syntax == SyntaxSame }

// Resolve returns f, or if f [Format.IsSame], input with the types and zone that f declares.
// A cutter of the result expects no header row.
func (f *Format) Resolve(input *Format) (*Format, error) {
	if !f.IsSame() {
		return f, nil
	}
	if len(f.spec.Types) == 0 && f.spec.Zone == "" {
		return input.unwatched(), nil
	}
	s := input.spec
	s.Zone = cmp.Or(f.spec.Zone, s.Zone)
	s.Types = map[string]Type{}
	maps.Copy(s.Types, input.spec.Types)
	maps.Copy(s.Types, f.spec.Types)
	return New(s)
}

// WithOthers returns f as one of several tables, which have these columns between them.
// A cutter of the result passes them on to the format that it finds.
func (f *Format) WithOthers(names []string) *Format {
	s := f.spec
	s.Others = slices.Clone(names)
	return f.withSpec(s)
}

// withSpec returns f as s describes it. s may differ from f's own only in what [New] does not compile.
func (f *Format) withSpec(s Spec) *Format {
	g := *f
	g.spec = s
	g.raw, _ = json.Marshal(s) // it was marshaled before
	return &g
}

// isOther reports whether name is a column that f lacks, and that other rows of the stream may have.
func (f *Format) isOther(name string) bool {
	for i := len(f.names); i < len(f.headerCells); i++ {
		if name == columnName(i) {
			return true
		}
	}
	return slices.ContainsFunc(f.spec.Others, func(other string) bool { return strings.EqualFold(other, name) })
}

// allNames returns the columns of f's fellow tables, then the rest of its own.
func (f *Format) allNames() []string {
	all := slices.Clone(f.spec.Others)
	for _, name := range f.names {
		if !slices.Contains(f.spec.Others, name) {
			all = append(all, name)
		}
	}
	return all
}

func (f *Format) newlines() bool { return len(f.delim) == 1 && f.delim[0] == '\n' }

// grouped reports whether options make one record of several lines.
func (f *Format) grouped() bool {
	return f.spec.RecordLines > 1 || f.start != nil || f.end != nil || f.spec.Whole
}

// typed returns the names that have a declared type, in a fixed order.
func (f *Format) typed() []string { return slices.Sorted(maps.Keys(f.spec.Types)) }

// column returns the place of a field in names, or -1. Of columns, $N is the Nth. Exports
// differ in the case of their headers, so in a table any case will do that leaves no doubt.
func (f *Format) column(name string) int {
	if i := slices.Index(f.names, name); i >= 0 {
		return i
	}
	if n := wordNumber(name); n > 0 && n <= len(f.names) && len(f.spec.Columns) > 0 {
		return n - 1
	}
	alike := func(have string) bool { return strings.EqualFold(have, name) }
	if i := slices.IndexFunc(f.names, alike); i >= 0 && f.IsTable() && name != "line" && !slices.ContainsFunc(f.names[i+1:], alike) {
		return i
	}
	return -1
}
