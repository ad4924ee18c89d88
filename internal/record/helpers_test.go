package record

import (
	"flag"
	"fmt"
	"log"
	"strings"
	"testing"
)

// TestMain makes the property tests the same in each run. -rapid.seed=0 tries new cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func mustFormat(t testing.TB, s Spec) *Format {
	t.Helper()
	f, err := New(s)
	if err != nil {
		t.Fatal(err)
	}
	// Every format is used as the next tool would get it.
	f, err = Parse(f.JSON())
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func types(t testing.TB, nameAndType ...string) map[string]Type {
	t.Helper()
	all := map[string]Type{}
	for i := 0; i < len(nameAndType); i += 2 {
		typ, err := ParseType(nameAndType[i+1])
		if err != nil {
			t.Fatal(err)
		}
		all[nameAndType[i]] = typ
	}
	return all
}

// outcome is all that cutting an input gave.
type outcome struct {
	format   *Format
	records  []string
	formats  []*Format // of each record
	rejects  []string  // "line: reason"
	warnings []string
	held     int // the most input that was left unused
	err      error
}

// cutAll gives text to a cutter, step bytes at a time.
func cutAll(f *Format, text string, step, maxRecord, limit int) (o outcome) {
	c := NewCutter(f, maxRecord)
	c.Limit = limit
	for used, given := 0, 0; ; {
		given = min(len(text), given+step)
		edge := More
		if given == len(text) {
			edge = EOF
		}
		for again := true; again; {
			var p Piece
			p, o.err = c.Cut([]byte(text[used:given]), edge)
			for _, rec := range p.Records.All() {
				o.records, o.formats = append(o.records, string(rec)), append(o.formats, p.Format)
			}
			for _, r := range p.Rejects {
				o.rejects = append(o.rejects, fmt.Sprintf("%d: %v", r.Line, r.Err))
			}
			o.warnings, o.format = append(o.warnings, p.Warnings...), c.Format()
			if o.err != nil {
				return o
			}
			used += p.Used
			again = p.Again || limit > 0 && p.Used > 0
		}
		o.held = max(o.held, given-used)
		if edge == EOF {
			if used != len(text) {
				o.err = fmt.Errorf("%d bytes were left at the end", len(text)-used)
			}
			return o
		}
	}
}

// cutResumed is cutAll, but after each cut a new cutter goes on from the stored format of the last.
func cutResumed(t testing.TB, f *Format, text string, step int) (records []string) {
	for used, given := 0, 0; ; {
		given = min(len(text), given+step)
		edge := More
		if given == len(text) {
			edge = EOF
		}
		c := NewCutter(f, 0)
		p, err := c.Cut([]byte(text[used:given]), edge)
		for _, rec := range p.Records.All() {
			records = append(records, string(rec))
		}
		if err != nil || edge == EOF && !p.Again {
			return records
		}
		f, used = mustFormat(t, c.Format().Spec()), used+p.Used
	}
}

func cutText(f *Format, text string) outcome { return cutAll(f, text, len(text), 0, 0) }

// convert returns text as an encoder writes it, then a line for each reject or failure.
func convert(t testing.TB, s Spec, options EncoderOptions, text string) string {
	t.Helper()
	o := cutText(mustFormat(t, s), text)
	e := NewEncoder(options)
	var out []byte
	for i, rec := range o.records {
		f, err := Parse(o.formats[i].JSON())
		if err == nil && (i == 0 || o.formats[i] != o.formats[i-1]) {
			err = e.SetFormat(f)
		}
		if err != nil {
			t.Fatal(err)
		}
		out, err = e.Append(out, []byte(rec), nil)
		if err != nil {
			o.rejects = append(o.rejects, "encoding: "+err.Error())
		}
	}
	out = append(e.AppendHeader(nil), out...)
	for _, r := range o.rejects {
		out = fmt.Appendf(out, "! %s\n", r)
	}
	if o.err != nil {
		out = fmt.Appendf(out, "!! %v\n", o.err)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// matches compares line by line. A wanted line that ends in "…" is the start of one.
func matches(got, want string) bool {
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	if len(gotLines) != len(wantLines) {
		return false
	}
	for i, line := range wantLines {
		if start, open := strings.CutSuffix(line, "…"); line != gotLines[i] && (!open || !strings.HasPrefix(gotLines[i], start)) {
			return false
		}
	}
	return true
}

// expectJSON checks pairs of input and output.
func expectJSON(t *testing.T, s Spec, pairs ...string) {
	t.Helper()
	expect(t, s, EncoderOptions{}, pairs...)
}

func expect(t *testing.T, s Spec, o EncoderOptions, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := convert(t, s, o, pairs[i]); !matches(got, pairs[i+1]) {
			t.Errorf("%q\n got: %s\nwant: %s", pairs[i], got, pairs[i+1])
		}
	}
}

func only(fields ...string) EncoderOptions { return EncoderOptions{Fields: fields} }
