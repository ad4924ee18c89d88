package sink

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/stage/sink/outfile"
	"shellstreaming/internal/sys/pack"
)

// Template is a file's name, in which {FIELD} and {FIELD:LAYOUT} stand for values of a record.
type Template struct {
	text   string
	folder string // all that comes before the first part with a field
	slots  []slot
	suffix string
}

// slot is a field, with the fixed text before it.
type slot struct {
	before, field, layout string
	time                  timeparse.Strftime
}

// ParseTemplate reads a file's name. {{ and }} stand for braces.
func ParseTemplate(text string) (*Template, error) {
	if text == "" {
		return nil, errors.New("the file's name is empty")
	}
	t := &Template{text: text}
	var fixed strings.Builder
	for rest := text; rest != ""; {
		switch {
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}"):
			fixed.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] == '{':
			inside, after, closed := strings.Cut(rest[1:], "}")
			s := slot{before: fixed.String(), field: inside}
			if name, layout, _ := strings.Cut(inside, ":"); strings.Contains(layout, "%") {
				s.field, s.layout = name, layout
			}
			if !closed || s.field == "" {
				return nil, fmt.Errorf("%s: a { must start {FIELD} or {FIELD:%%F}; write {{ for a brace", text)
			}
			var err error
			s.time, err = timeparse.ParseStrftime(s.layout)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", text, err)
			}
			t.slots, rest = append(t.slots, s), after
			fixed.Reset()
		default:
			fixed.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	t.suffix = fixed.String()
	if t.IsFixed() {
		return t, nil
	}
	t.folder, t.slots[0].before = filepath.Split(t.slots[0].before)
	t.folder = filepath.Join(t.folder, ".")
	if sample := t.fill(func(s string) string { return s }, "x"); !filepath.IsLocal(sample) || filepath.Clean(sample) != sample {
		return nil, fmt.Errorf("%s: from its first field on, the name cannot hold //, /./ or /../, or end in /", text)
	}
	return t, nil
}

func (t *Template) String() string { return t.text }

// IsFixed reports whether t has no fields, and so names one file.
func (t *Template) IsFixed() bool { return len(t.slots) == 0 }

// packing returns the compression that the fixed end of the name promises, or nil. t may be nil.
func (t *Template) packing() *pack.Packing {
	if t == nil {
		return nil
	}
	packing, _ := pack.ByName(t.suffix)
	return packing
}

// Form returns the form that the name promises: that of a table, or else JSON.
func (t *Template) Form() Form {
	_, stem := pack.ByName(t.suffix)
	if form := Form(strings.ToLower(strings.TrimPrefix(filepath.Ext(stem), "."))); form.isDelimited() {
		return form
	}
	return JSON
}

// path returns the path of the file that has that name within the folder.
func (t *Template) path(name string) string {
	if t.IsFixed() {
		return t.suffix
	}
	return filepath.Join(t.folder, name)
}

// fill returns a name within the folder. It puts value in place of each field, and of each folder that a time's layout
// makes. It passes the text between the fields through fixed.
func (t *Template) fill(fixed func(string) string, value string) string {
	var name strings.Builder
	for _, s := range t.slots {
		parts := strings.Split(string(s.time.Append(nil, time.Time{})), "/")
		for i, part := range parts {
			if s.layout == "" || strings.Trim(part, ".") != "" {
				parts[i] = value
			}
		}
		name.WriteString(fixed(s.before) + strings.Join(parts, "/"))
	}
	return name.String() + fixed(t.suffix)
}

func (t *Template) pattern() outfile.Pattern {
	quote := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	var rest strings.Builder
	for _, s := range t.slots {
		fmt.Fprintf(&rest, "%s{%s}", s.before, strings.TrimSuffix(s.field+":"+s.layout, ":"))
	}
	return outfile.Pattern{Folder: t.folder, Template: rest.String() + t.suffix, Glob: t.fill(quote.Replace, "*")}
}

// namer names the files of records of one format.
type namer struct {
	*Template
	columns    []int // the column of each slot's field
	times      *timeparse.Parser
	buf, value []byte
}

func (t *Template) bind(r *rows.Reader) (*namer, error) {
	n := &namer{Template: t, times: r.Format().TimeParser()}
	for _, s := range t.slots {
		column, _, err := r.Want(s.field)
		if err != nil {
			return nil, err
		}
		n.columns = append(n.columns, column)
	}
	return n, nil
}

// name returns the name of a row's file within the folder. It lasts until the next call.
func (n *namer) name(row rows.Row) ([]byte, error) {
	name := n.buf[:0]
	for i, s := range n.slots {
		field := *row.Field(n.columns[i])
		name = append(name, s.before...)
		// Equal values name one file. A window's bounds are all in the zone that the user chose, and stay in it.
		if s.field == "window_start" || s.field == "window_end" {
			n.value = field.AppendText(n.value[:0])
		} else {
			n.value = field.AppendKeyText(n.value[:0])
		}
		if len(n.value) == 0 {
			return nil, fmt.Errorf("%s has no value to name a file after", s.field)
		}
		if s.layout != "" {
			when, err := n.times.Time(field)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.field, err)
			}
			name = s.time.Append(name, when.Time())
			continue
		}
		first := len(name) == 0 || name[len(name)-1] == '/'
		if leavesFolder(n.value, first) {
			return nil, fmt.Errorf("%s: %.80q would leave the folder %s", s.field, n.value, n.folder)
		}
		name = appendEscaped(name, n.value, first)
	}
	n.buf = append(name, n.suffix...)
	return n.buf, nil
}

// leavesFolder reports whether value, as a path, leads up or starts at the root. first says that it starts a name.
func leavesFolder(value []byte, first bool) bool {
	if first && value[0] == '/' {
		return true
	}
	for part := range bytes.SplitSeq(value, []byte{'/'}) {
		if string(part) == ".." {
			return true
		}
	}
	return false
}

// appendEscaped writes %XX for each byte that would make a folder, hide the file or upset a terminal. It also escapes a %
// that looks like such an escape, so that no two values share a name.
func appendEscaped(dst, value []byte, first bool) []byte {
	isHex := func(i int) bool { return i < len(value) && unicode.Is(unicode.ASCII_Hex_Digit, rune(value[i])) }
	for i := 0; i < len(value); {
		r, size := utf8.DecodeRune(value[i:])
		if r == '/' || r == '.' && first && i == 0 || r == '%' && isHex(i+1) && isHex(i+2) || unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
			for _, c := range value[i : i+size] {
				dst = fmt.Appendf(dst, "%%%02X", c)
			}
		} else {
			dst = append(dst, value[i:i+size]...)
		}
		i += size
	}
	return dst
}
