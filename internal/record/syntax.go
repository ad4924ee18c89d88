package record

import (
	"cmp"
	"errors"
	"slices"

	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/skim"
	"shellstreaming/internal/record/syntax/jsonl"
	"shellstreaming/internal/record/syntax/logfmt"
	"shellstreaming/internal/record/syntax/syslog"
	"shellstreaming/internal/record/syntax/weblog"
	"shellstreaming/internal/record/value"
)

// syntax is all that the rest of the code needs to know of one [Syntax].
type syntax struct {
	name Syntax
	// implied says that --format does not offer the name, since other options choose the syntax.
	implied bool
	// alias is a further name that --format offers. Package formatflag gives it its meaning.
	alias string

	// names holds the fields, if every format of the syntax has the same ones. types holds their types, in the same
	// order; a field that has none there is text. Where the fields depend on the Spec, compile sets both on f.
	names   []string
	types   []Type
	compile func(f *Format) error

	// split fills at least the first need of s.cells from a record's text. A nil cell is null, and an error makes the
	// record a reject.
	split func(s *scanner, text []byte, need int) error
	// pairs takes the place of names and split where each record names its own fields. It appends them to members.
	pairs func(text []byte, members []value.Member, a *lex.Arena) ([]value.Member, error)

	// skimmer, if set, returns the quick way through the usual lines of s's format, or nil if it has none. It is asked only if
	// the format is known, and if newlines end its records, which no option groups.
	skimmer func(s *scanner) skim.Skimmer

	// acceptsAll says that split never fails, so that only declared types need a check.
	acceptsAll bool
	// check sets how much of each record a [Checker] reads. If it is nil, the checker reads all fields.
	check func(x *Fields)

	// keepsBlank says that a blank line is a record. isRemark, if set, tells further lines that are not records.
	keepsBlank bool
	isRemark   func(text []byte) bool
	// counted says that a record may have its length before it and no line end after it, as in RFC 6587.
	counted bool
	// dashIsNull, if set, reports whether a field has "-" for null.
	dashIsNull func(cell int) bool
}

// syntaxes lists the syntaxes, in the order in which --help names them.
var syntaxes = []syntax{
	{
		name: SyntaxLines, names: []string{"line"}, split: (*scanner).splitLine, skimmer: (*scanner).skimWords,
		acceptsAll: true, keepsBlank: true,
	},
	{
		name: SyntaxJSONL, alias: "json", // Fields reads JSON by paths, so it has no split
		skimmer: func(s *scanner) skim.Skimmer { return &jsonl.Skimmer{Nulls: s.spec.Nulls} },
		check:   func(x *Fields) { x.paths.All = true },
	},
	{name: SyntaxCSV, compile: (*Format).compileColumns, split: (*scanner).splitRow, skimmer: (*scanner).skimRows},
	{name: SyntaxTSV, compile: (*Format).compileColumns, split: (*scanner).splitRow, skimmer: (*scanner).skimRows},
	{
		name: SyntaxCLF, compile: (*Format).compileLog,
		split:      func(s *scanner, text []byte, need int) error { return s.access.Split(text, need) },
		check:      func(x *Fields) { x.need = max(x.need, x.access.Check()) },
		skimmer:    func(s *scanner) skim.Skimmer { return s.access.Skimmer(&s.times) },
		dashIsNull: func(int) bool { return true },
	},
	{
		name: SyntaxSyslog, names: []string{"time", "host", "app", "pid", "message"}, types: []Type{{Kind: value.Time}},
		split: allCells(syslog.Split), isRemark: syslog.IsJournalRemark, counted: true,
		dashIsNull: func(cell int) bool { return cell != syslog.Message },
	},
	{name: SyntaxLogfmt, pairs: logfmt.Split},
	{
		name: SyntaxColumns, implied: true, compile: (*Format).compileColumns, split: (*scanner).splitColumns,
		skimmer: (*scanner).skimColumns, acceptsAll: true,
	},
	{name: SyntaxPattern, implied: true, compile: (*Format).compilePattern, split: (*scanner).splitPattern},
	{name: SyntaxSame, implied: true},
}

// allCells returns a [syntax.split] for a function that sets every cell of a record.
func allCells(split func(text []byte, cells [][]byte) error) func(*scanner, []byte, int) error {
	return func(s *scanner, text []byte, _ int) error { return split(text, s.cells) }
}

// FormatNames returns the names that --format offers for input.
func FormatNames() (names []string) {
	for _, s := range syntaxes {
		if !s.implied {
			names = append(names, string(s.name))
		}
		if s.alias != "" {
			names = append(names, s.alias)
		}
	}
	return names
}

// IsRecord reports whether a line is a record, good or bad, and not a blank line or a remark.
func (f *Format) IsRecord(text []byte) bool {
	return f.syntax.keepsBlank || lex.SkipBlanks(text, 0) < len(text) && (f.syntax.isRemark == nil || !f.syntax.isRemark(text))
}

// Counted reports whether a record may have its length before it, in place of a line end after it.
func (f *Format) Counted() bool { return f.syntax.counted && f.OneLine() }

// DashIsNull reports whether the format writes null in that field as "-", which is then never its value.
func (f *Format) DashIsNull(name string) bool {
	i := f.column(name)
	return i >= 0 && f.syntax.dashIsNull != nil && f.syntax.dashIsNull(i) || slices.Contains(f.spec.Dashed, name)
}

func (f *Format) compileLog() (err error) {
	f.log, err = weblog.Compile(f.spec.LogFormat, f.OneLine())
	if err != nil {
		return err
	}
	f.names = f.log.Names
	for i, t := range f.log.Types {
		f.types = append(f.types, Type{Kind: t.Kind, Layout: t.Layout})
		if t.Loose {
			f.types[i].descent = asRead
		}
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
