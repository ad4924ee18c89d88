// Package formatflag holds the options that describe text, which ss-source takes
// for its input and ss-shell for its command's output.
package formatflag

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/record/timeparse"
)

// Flags holds the values of the options.
type Flags struct {
	set *pflag.FlagSet
	// ofCommand says that the options describe the output of a command, and not a source's input.
	ofCommand bool
	formats   []string // what --format takes

	format, columns, pattern, sep, zone, encoding string
	delimiter, lines, start, end                  string
	logFormat, items, skip, comment, escape       string
	types, nulls                                  []string
	null, whole                                   bool
}

// Add declares the options in fs. With ofCommand they describe the output of a command, which allows --format same.
func Add(fs *pflag.FlagSet, ofCommand bool) *Flags {
	o := &Flags{set: pflag.NewFlagSet("", pflag.ContinueOnError), ofCommand: ofCommand, formats: record.FormatNames()}
	if ofCommand {
		o.formats = append(o.formats, "same")
	}
	s := o.set
	s.SortFlags = false
	s.StringVar(&o.format, "format", "", "the `NAME` of the format: "+strings.Join(o.formats, ", ")+" (default lines)")
	s.StringVar(&o.columns, "columns", "", "split each line into columns with these `NAMES`, such as a,b:int,c")
	s.StringVar(&o.sep, "sep", "", "the `CHAR` between columns (default: blanks; detected in csv)")
	s.StringVar(&o.pattern, "pattern", "", "the fields are the named groups of `REGEX`")
	s.StringVar(&o.logFormat, "log-format", "", "a web server's log in `FORMAT`: the log_format of nginx or the LogFormat of Apache")
	s.StringVar(&o.items, "items", "", "the records are the items of the JSON array at `PATH`; . is the top")
	s.StringVar(&o.skip, "skip", "", "skip the first `N` lines")
	s.StringVar(&o.comment, "comment", "", "skip the lines that start with `TEXT`")
	s.StringVar(&o.escape, "escape", "", "`CHAR` escapes a quote in a table")
	s.StringArrayVar(&o.nulls, "null-as", nil, "read the value `TEXT` as null; repeatable")
	s.StringArrayVar(&o.types, "type", nil, "declare `NAME:TYPE`, where TYPE is string, int, float, time or time:LAYOUT")
	s.StringVar(&o.zone, "tz", "", "the `ZONE` of times that name none (default: the local zone)")
	s.BoolVarP(&o.null, "null", "z", false, "records end with NUL")
	s.StringVar(&o.delimiter, "delimiter", "", "records end with `STR`")
	s.StringVar(&o.lines, "record-lines", "", "a record is `N` lines")
	s.StringVar(&o.start, "record-start", "", "a record starts at each line that matches `REGEX`")
	s.StringVar(&o.end, "record-end", "", "a record ends with each line that matches `REGEX`")
	s.BoolVar(&o.whole, "whole", false, "a record is a whole file, or all that a run of a command prints")
	s.StringVar(&o.encoding, "encoding", "", "convert the text from the encoding `NAME` to UTF-8")
	fs.AddFlagSet(s)
	return o
}

// Encoding returns the value of --encoding, for package charset.
func (o *Flags) Encoding() string { return o.encoding }

// Given reports whether any of the options was given.
func (o *Flags) Given() bool { return len(o.given()) > 0 }

// Named reports whether any option says what a record is, even if it only says that a record is a line.
func (o *Flags) Named() bool {
	silent := []string{"encoding", "tz", "type", "skip", "comment", "null-as"}
	return slices.ContainsFunc(o.given(), func(name string) bool { return !slices.Contains(silent, name) })
}

func (o *Flags) given() (names []string) {
	o.set.VisitAll(func(f *pflag.Flag) {
		if f.Changed {
			names = append(names, f.Name)
		}
	})
	return names
}

// Format returns the format that the options describe. An error is one of usage.
func (o *Flags) Format() (*record.Format, error) {
	s, err := o.Spec()
	if err != nil {
		return nil, err
	}
	return record.New(s)
}

// Spec is Format for a caller that completes the description. It has no syntax unless the options name one.
func (o *Flags) Spec() (s record.Spec, err error) {
	for _, step := range []func(*record.Spec) error{o.check, o.setSyntax, o.setFields, o.setBounds, o.setSkips} {
		if err := step(&s); err != nil {
			return s, err
		}
	}
	// The zone goes by name, so that it is the same zone on every host.
	s.Zone = o.zone
	if strings.EqualFold(s.Zone, "local") || s.Zone == "" && s.Syntax != record.SyntaxSame {
		s.Zone = timeparse.LocalZone()
	}
	return s, nil
}

func (o *Flags) check(*record.Spec) error {
	for _, name := range o.given() {
		switch value := o.set.Lookup(name).Value.String(); {
		case value == "" && name == "delimiter":
			return errors.New("--delimiter is empty; for records that a blank line ends, write --record-end '^$'")
		case value == "":
			return fmt.Errorf("--%s is empty", name)
		case !utf8.ValidString(value):
			return fmt.Errorf("--%s is not UTF-8", name)
		case o.format == "same" && o.ofCommand && !slices.Contains([]string{"format", "type", "tz", "encoding"}, name):
			return fmt.Errorf("--format same takes all from the input's format; drop --%s", name)
		}
	}
	if _, err := charset.Lookup(o.encoding); err != nil {
		return fmt.Errorf("--encoding: %w", err)
	}
	return nil
}

func (o *Flags) setSyntax(s *record.Spec) error {
	if slices.Contains([]string{"nginx", "apache", "combined", "common"}, o.format) {
		return fmt.Errorf("unknown format %q; the usual access log of nginx or Apache is clf, and --log-format reads others", o.format)
	}
	if o.format != "" && !slices.Contains(o.formats, o.format) {
		return fmt.Errorf("unknown format %q; there are: %s", o.format, strings.Join(o.formats, " "))
	}
	s.Syntax = record.Syntax(o.format)
	plain := o.format == "" || s.Syntax == record.SyntaxLines
	table := s.Syntax == record.SyntaxCSV || s.Syntax == record.SyntaxTSV
	json := o.format == "json" || o.format == "jsonl"
	switch {
	case o.items != "" && (o.pattern != "" || o.columns != "" || o.logFormat != "" || o.format != "" && !json):
		return errors.New("--items reads JSON; drop --format, --log-format, --columns or --pattern")
	case o.logFormat != "" && (o.pattern != "" || o.columns != "" || !plain && s.Syntax != record.SyntaxCLF):
		return errors.New("--log-format names the fields itself; drop --format, --columns or --pattern")
	case o.pattern != "" && o.columns != "":
		return errors.New("--pattern and --columns both name the fields; give one")
	case o.pattern != "" && !plain:
		return fmt.Errorf("--pattern and --format %s both name the fields; give one", o.format)
	case o.columns != "" && !plain && !table:
		return fmt.Errorf("--format %s names its own fields; drop --columns, or give their types with --type", o.format)
	case o.sep != "" && o.columns == "" && !table:
		return errors.New("--sep needs --columns, or --format csv or tsv")
	case o.items != "" || o.format == "json":
		s.Syntax, s.Documents, s.Items = record.SyntaxJSONL, true, o.items
	case o.logFormat != "":
		s.Syntax = record.SyntaxCLF
	case o.pattern != "":
		s.Syntax = record.SyntaxPattern
	case o.columns != "" && plain:
		s.Syntax = record.SyntaxColumns
	}
	s.Pattern, s.LogFormat, s.Nulls = o.pattern, o.logFormat, o.nulls
	if o.escape != `"` { // a doubled quote needs no option
		s.Escape = Unescape(o.escape)
	}
	// In a command's output, no formula is guarded for a spreadsheet.
	s.Verbatim = o.ofCommand && s.Syntax == record.SyntaxCSV
	s.Sep = Unescape(o.sep)
	if o.sep == "tab" {
		s.Sep = "\t"
	}
	return nil
}

func (o *Flags) setFields(s *record.Spec) error {
	s.Types = map[string]record.Type{}
	if o.columns != "" {
		for column := range strings.SplitSeq(o.columns, ",") {
			name, typ, typed := strings.Cut(strings.TrimSpace(column), ":")
			if name == "" {
				return fmt.Errorf("--columns %q has a column with no name; a type that holds a comma needs --type", o.columns)
			}
			s.Columns = append(s.Columns, name)
			if !typed {
				continue
			}
			t, err := record.ParseType(typ)
			if err != nil {
				return fmt.Errorf("--columns: %w", err)
			}
			s.Types[name] = t
		}
	}
	for _, arg := range o.types {
		name, t, err := cutType(arg)
		if err != nil {
			return fmt.Errorf("--type: %w", err)
		}
		s.Types[name] = t
	}
	return nil
}

// cutType parts NAME:TYPE at the first colon that a type follows: names and layouts hold colons too.
func cutType(arg string) (string, record.Type, error) {
	err := fmt.Errorf("%q is not NAME:TYPE, as in amount:float", arg)
	for i := 1; i < len(arg); i++ {
		if arg[i] != ':' {
			continue
		}
		var t record.Type
		t, err = record.ParseType(arg[i+1:])
		if kind, _, _ := strings.Cut(arg[i+1:], ":"); err == nil || kind == "time" || kind == "int" || kind == "float" {
			return arg[:i], t, err
		}
	}
	return "", record.Type{}, err
}

func (o *Flags) setBounds(s *record.Spec) error {
	s.Delimiter, s.RecordStart, s.RecordEnd, s.Whole = Unescape(o.delimiter), o.start, o.end, o.whole
	if o.null {
		if o.delimiter != "" {
			return errors.New("-z and --delimiter both say how records end; give one")
		}
		s.Delimiter = "\x00"
	}
	if s.Delimiter == "\n" {
		s.Delimiter = ""
	}
	if o.lines != "" {
		var err error
		s.RecordLines, err = strconv.Atoi(o.lines)
		if err != nil || s.RecordLines < 1 {
			return fmt.Errorf("--record-lines %q is not a number of 1 or more", o.lines)
		}
	}
	// Options that say where documents end take the place of their brackets.
	if s.Items == "" && (s.Delimiter != "" || s.RecordLines > 0 || s.RecordStart != "" || s.RecordEnd != "" || s.Whole) {
		s.Documents = false
	}
	return nil
}

func (o *Flags) setSkips(s *record.Spec) (err error) {
	s.Comment = o.comment
	if strings.ContainsAny(o.comment, "\r\n") {
		return errors.New("--comment holds a line end")
	}
	if o.skip == "" {
		return nil
	}
	s.Skip, err = strconv.Atoi(o.skip)
	if err != nil || s.Skip < 0 {
		return fmt.Errorf("--skip %q is not a number of lines, such as 2", o.skip)
	}
	s.NoTitle = true
	return nil
}

// Unescape decodes \t, \n, \r, \0, \\ and \xHH for ASCII. Any other backslash stands for itself.
func Unescape(s string) string {
	var out []byte
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '\\' && i+1 < len(s) {
			if n := strings.IndexByte(`tnr0\`, s[i+1]); n >= 0 {
				c, i = "\t\n\r\x00\\"[n], i+1
			} else if s[i+1] == 'x' && i+4 <= len(s) {
				if code, err := strconv.ParseUint(s[i+2:i+4], 16, 7); err == nil {
					c, i = byte(code), i+3
				}
			}
		}
		out = append(out, c)
	}
	return string(out)
}
