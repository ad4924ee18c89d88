// Package record says what the records of a text are, and finds the fields in them.
//
// A record stays the bytes that were read. A [Format] says where records end and which fields they have. From it come
// [Fields], which pick some typed values out of a record, a [Splitter], which gives all of them, and a [Checker].
// Package cut finds the records in text, and package encode writes them in another notation.
//
// A Format is immutable and may be shared. Everything made from it keeps scratch memory, and belongs to one goroutine.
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

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/syntax/weblog"
	"shellstreaming/internal/record/timeparse"
)

// Format is a checked and compiled [Spec].
type Format struct {
	spec   Spec
	syntax *syntax
	raw    json.RawMessage
	delim  []byte
	sep    []byte
	loc    *time.Location

	sightings *Sightings // may be nil
	echoed    bool       // see [Format.Echoing]

	names []string // of the fields; nil where each record names its own
	types []Type   // of names

	// header is the text of a table's header row, or if it has none, of the row that its names would make.
	header []byte
	// headerCells has the cells of a table's header row. Nameless ones at its end may not be among the names.
	headerCells []string

	log *weblog.Layout // for clf

	pattern, start, end *regexp.Regexp
	groups              []int // for each group of pattern, its place in names, or -1
}

// New checks and compiles a format. Its errors speak of command-line options.
func New(s Spec) (*Format, error) {
	s.Syntax = cmp.Or(s.Syntax, SyntaxLines)
	f := &Format{spec: s, delim: []byte(cmp.Or(s.Delimiter, "\n")), sep: []byte(s.Sep)}
	var err error
	f.loc, err = timeparse.LoadZone(cmp.Or(s.Zone, "UTC"))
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
	case s.Escape != "" && (len(s.Escape) > 1 || lex.IsBlank(s.Escape[0]) || strings.Contains(s.Sep+s.Delimiter+`"`, s.Escape)):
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
			return fmt.Errorf("--type: %w", &NoFieldError{Name: name, Have: f.AllNames()})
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
	return lex.TrimEnd(rec, f.delim)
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

// IsTable reports whether f is CSV or TSV.
func (f *Format) IsTable() bool { return f.spec.Syntax == SyntaxCSV || f.spec.Syntax == SyntaxTSV }

// Known reports whether f is complete. A table's is not until its separator and columns have been found.
func (f *Format) Known() bool { return !f.IsTable() || f.names != nil && len(f.sep) > 0 }

// OneLine reports whether every record is one line that a newline ends.
func (f *Format) OneLine() bool {
	return f.EndsWithNewline() && !f.IsGrouped() && !f.IsTable() && !f.spec.Documents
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
		return input.Unwatched(), nil
	}
	s := input.spec
	s.Zone = cmp.Or(f.spec.Zone, s.Zone)
	s.Types = map[string]Type{}
	maps.Copy(s.Types, input.spec.Types)
	maps.Copy(s.Types, f.spec.Types)
	return New(s)
}

// with returns a copy of f whose spec has been changed, without compiling it. So change may touch only what [New] does
// not compile.
func (f *Format) with(change func(*Spec)) *Format {
	g := *f
	change(&g.spec)
	g.raw, _ = json.Marshal(g.spec) // it was marshaled before
	return &g
}

// EndsWithNewline reports whether the delimiter is a newline.
func (f *Format) EndsWithNewline() bool { return len(f.delim) == 1 && f.delim[0] == '\n' }

// IsGrouped reports whether options make one record of several lines.
func (f *Format) IsGrouped() bool {
	return f.spec.RecordLines > 1 || f.start != nil || f.end != nil || f.spec.Whole
}

// typed returns the names that have a declared type, in a fixed order.
func (f *Format) typed() []string { return slices.Sorted(maps.Keys(f.spec.Types)) }

// WithInput returns f with in as its [Input].
func (f *Format) WithInput(in Input) *Format {
	if f.spec.Input == in {
		return f
	}
	return f.with(func(s *Spec) { s.Input = in })
}

// OfRecords returns the format of the records that a cutter of f gives, as a stream's header carries it.
func (f *Format) OfRecords() *Format { return f.WithInput(Input{}) }

// Identity returns the part of f that must stay the same for one run to go on reading where another has stopped. It
// leaves out Documents, since JSON Lines are documents too.
func (f *Format) Identity() json.RawMessage {
	in := f.spec.Input
	in.Documents = false
	return f.WithInput(in).raw
}

// Midway returns f for text from the middle of an input, such as a daemon's later answers. Such text has no lines to
// skip.
func (f *Format) Midway() *Format {
	in := f.spec.Input
	in.Skip, in.OwnHeader, in.AfterGap = 0, false, false
	return f.WithInput(in)
}

// HasHead reports whether the input starts with lines that are no records.
func (f *Format) HasHead() bool { return !f.Known() || f.spec.Skip > 0 }
