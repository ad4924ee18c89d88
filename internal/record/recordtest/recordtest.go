// Package recordtest holds what the tests of the formats share. It takes text through a cutter and an encoder, as the
// tools do.
package recordtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/encode"
)

// Format compiles s, and returns it as the next tool would get it from a stream's header.
func Format(t testing.TB, s record.Spec) *record.Format {
	t.Helper()
	f, err := record.New(s)
	if err != nil {
		t.Fatal(err)
	}
	f, err = record.Parse(f.JSON())
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// Types returns the types for a Spec, from pairs of a name and a type.
func Types(t testing.TB, nameAndType ...string) map[string]record.Type {
	t.Helper()
	all := map[string]record.Type{}
	for i := 0; i < len(nameAndType); i += 2 {
		typ, err := record.ParseType(nameAndType[i+1])
		if err != nil {
			t.Fatal(err)
		}
		all[nameAndType[i]] = typ
	}
	return all
}

// Outcome is all that cutting an input gave.
type Outcome struct {
	Format   *record.Format
	Records  []string
	Formats  []*record.Format // of each record
	Rejects  []string         // "line: reason"
	Warnings []string
	Held     int // the most input that was left unused
	Err      error
}

// CutAll gives text to a cutter, step bytes at a time.
func CutAll(f *record.Format, text string, step, maxRecord, limit int) (o Outcome) {
	c := cut.NewCutter(f, maxRecord)
	c.Limit = limit
	for used, given := 0, 0; ; {
		given = min(len(text), given+step)
		edge := cut.More
		if given == len(text) {
			edge = cut.EOF
		}
		for again := true; again; {
			var p cut.Piece
			p, o.Err = c.Cut([]byte(text[used:given]), edge)
			for _, rec := range p.Records.All() {
				o.Records, o.Formats = append(o.Records, string(rec)), append(o.Formats, p.Format)
			}
			for _, r := range p.Rejects {
				o.Rejects = append(o.Rejects, fmt.Sprintf("%d: %v", r.Line, r.Err))
			}
			o.Warnings, o.Format = append(o.Warnings, p.Warnings...), c.Format()
			if o.Err != nil {
				return o
			}
			used += p.Used
			again = p.Again || limit > 0 && p.Used > 0
		}
		o.Held = max(o.Held, given-used)
		if edge == cut.EOF {
			if used != len(text) {
				o.Err = fmt.Errorf("%d bytes were left at the end", len(text)-used)
			}
			return o
		}
	}
}

// CutResumed is CutAll, but after each cut a new cutter goes on from the stored format of the last.
func CutResumed(t testing.TB, f *record.Format, text string, step int) (records []string) {
	for used, given := 0, 0; ; {
		given = min(len(text), given+step)
		edge := cut.More
		if given == len(text) {
			edge = cut.EOF
		}
		c := cut.NewCutter(f, 0)
		p, err := c.Cut([]byte(text[used:given]), edge)
		for _, rec := range p.Records.All() {
			records = append(records, string(rec))
		}
		if err != nil || edge == cut.EOF && !p.Again {
			return records
		}
		f, used = Format(t, c.Format().Spec()), used+p.Used
	}
}

// CutText gives all of text to a cutter at once.
func CutText(f *record.Format, text string) Outcome { return CutAll(f, text, len(text), 0, 0) }

// Convert returns text as an encoder writes it, then a line for each reject or failure.
func Convert(t testing.TB, s record.Spec, options encode.Options, text string) string {
	t.Helper()
	o := CutText(Format(t, s), text)
	e := encode.New(options)
	var out []byte
	for i, rec := range o.Records {
		f, err := record.Parse(o.Formats[i].JSON())
		if err == nil && (i == 0 || o.Formats[i] != o.Formats[i-1]) {
			err = e.SetFormat(f)
		}
		if err != nil {
			t.Fatal(err)
		}
		out, err = e.Append(out, []byte(rec), nil)
		if err != nil {
			o.Rejects = append(o.Rejects, "encoding: "+err.Error())
		}
	}
	out = append(e.AppendHeader(nil), out...)
	for _, r := range o.Rejects {
		out = fmt.Appendf(out, "! %s\n", r)
	}
	if o.Err != nil {
		out = fmt.Appendf(out, "!! %v\n", o.Err)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Matches compares line by line. A wanted line that ends in "…" is the start of one.
func Matches(got, want string) bool {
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

// ExpectJSON is [Expect] for all fields as JSON.
func ExpectJSON(t *testing.T, s record.Spec, pairs ...string) {
	t.Helper()
	Expect(t, s, encode.Options{}, pairs...)
}

// Expect checks pairs of input and output, as [Convert] gives it and [Matches] compares it.
func Expect(t *testing.T, s record.Spec, o encode.Options, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := Convert(t, s, o, pairs[i]); !Matches(got, pairs[i+1]) {
			t.Errorf("%q\n got: %s\nwant: %s", pairs[i], got, pairs[i+1])
		}
	}
}

// Only returns the options that write just these fields as JSON.
func Only(fields ...string) encode.Options { return encode.Options{Fields: fields} }

// StaysValid checks that whatever the cutter accepts can be written in every notation, and is valid as JSON.
func StaysValid(t *testing.T, f *record.Format, text string) {
	o := CutText(f, text)
	for _, to := range []encode.Notation{encode.JSON, encode.CSV, encode.TSV} {
		for i, rec := range o.Records {
			e := encode.New(encode.Options{To: to, Guard: true})
			if err := e.SetFormat(o.Formats[i]); err != nil {
				t.Fatal(err)
			}
			out, err := e.Append(nil, []byte(rec), nil)
			if err != nil || to != encode.CSV && bytes.Count(out, []byte{'\n'}) != 1 || to == encode.JSON && (!json.Valid(out) || !utf8.Valid(out)) {
				t.Fatalf("%q is written as %q, %v", rec, out, err)
			}
		}
	}
}

// FuzzSyntax runs [StaysValid] on any text in a format.
func FuzzSyntax(f *testing.F, s record.Spec, seeds ...string) {
	format := Format(f, s)
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { StaysValid(t, format, text) })
}

// Example is a typical record of a format, and a field late in it.
type Example struct {
	Format      *record.Format
	Line, Field string
}

// Samples returns an example of each common format.
func Samples(t testing.TB) map[string]Example {
	const agent = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
	csv := record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Columns: []string{"host", "time", "method", "path", "status", "bytes", "agent"}}
	const access = `192.0.2.17 - - [04/Mar/2026:10:05:03 +0000] "GET /articles/2026/streams.html HTTP/1.1" 200 20302 "https://example.org/articles/" "` + agent + "\"\n"
	return map[string]Example{
		"clf":   {Format(t, record.Spec{Syntax: record.SyntaxCLF}), access, "status"},
		"nginx": {Format(t, record.Spec{Syntax: record.SyntaxCLF, LogFormat: NginxCombined}), access, "status"},
		"csv":   {Format(t, csv), "192.0.2.17,2026-03-04T10:05:03Z,GET,/articles/2026/streams.html,200,20302," + agent + "\n", "status"},
		"jsonl": {
			record.JSONL(),
			`{"host":"192.0.2.17","time":"2026-03-04T10:05:03Z","method":"GET","path":"/articles/2026/streams.html","status":200,"bytes":20302,"agent":"` + agent + "\"}\n", "status",
		},
		"syslog": {Format(t, record.Spec{Syntax: record.SyntaxSyslog, Zone: "Europe/Berlin"}), "Mar  4 10:05:03 web sshd[812]: Accepted publickey for deploy from 192.0.2.17\n", "time"},
		"logfmt": {Format(t, record.Spec{Syntax: record.SyntaxLogfmt}), `time=2026-03-04T10:05:03Z level=info msg="request done" path=/articles status=200` + "\n", "status"},
	}
}

// The combined log format, as each server describes it.
const (
	NginxCombined  = `$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"`
	ApacheCombined = `%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"`
)

// Tables whose separator and columns are yet to be found.
var (
	CSV = record.Spec{Syntax: record.SyntaxCSV}
	TSV = record.Spec{Syntax: record.SyntaxTSV}
)

// JoinLines puts a newline between lines.
func JoinLines(each ...string) string { return strings.Join(each, "\n") }
