package record

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// staysValid checks that whatever the cutter accepts can be written in every notation, and is valid as JSON.
func staysValid(t *testing.T, f *Format, text string) {
	o := cutText(f, text)
	for _, to := range []Notation{ToJSON, ToCSV, ToTSV} {
		for i, rec := range o.records {
			e := NewEncoder(EncoderOptions{To: to, Guard: true})
			if err := e.SetFormat(o.formats[i]); err != nil {
				t.Fatal(err)
			}
			out, err := e.Append(nil, []byte(rec), nil)
			if err != nil || to != ToCSV && bytes.Count(out, []byte{'\n'}) != 1 || to == ToJSON && (!json.Valid(out) || !utf8.Valid(out)) {
				t.Fatalf("%q is written as %q, %v", rec, out, err)
			}
		}
	}
}

func fuzzSyntax(f *testing.F, s Spec, seeds ...string) {
	format := mustFormat(f, s)
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { staysValid(t, format, text) })
}

func FuzzCLF(f *testing.F) {
	fuzzSyntax(f, Spec{Syntax: SyntaxCLF}, samples(f)["clf"].line, `v:80 a, b - u [0] "G /\x22\" H/1" - - "\xc3\xa9" "cut`)
}

func FuzzSyslog(f *testing.F) {
	fuzzSyntax(f, Spec{Syntax: SyntaxSyslog}, samples(f)["syslog"].line,
		`9 <34>1 2026-03-04T10:00:00Z h a 1 - [a b="\"]"] m`, "Wed 2026-03-04 10:00:00 CET h a: m",
		"Tue Jun 23 13:17:42 +0200 2020 <4.6> h auth.info A b[1]: m")
}

func FuzzLogfmt(f *testing.F) {
	fuzzSyntax(f, Spec{Syntax: SyntaxLogfmt, Types: types(f, "n", "float:,")}, samples(f)["logfmt"].line, `n=1.234,5 a="\u00e9\"" a b`, "n= n", `"a b"="C:\\t\" c="\d"`)
}

func FuzzColumns(f *testing.F) {
	fuzzSyntax(f, Spec{Syntax: SyntaxColumns, Columns: []string{"a", "b", "c"}, Types: types(f, "a", "int:.", "b", "float")}, "1,000 -2e3 x y")
}

func FuzzTableHeader(f *testing.F) {
	f.Add("Title\n\na;\"b\"\n1,5;2\n", false)
	f.Add("sep=|\ra | b\r1 | \"2\r", true)
	f.Add("# a, b\na,b,\n1,2,\n\nb,a,c\n'=1,$'\\t',3\n", false)
	f.Fuzz(func(t *testing.T, text string, tabs bool) {
		s := Spec{Syntax: SyntaxCSV}
		if tabs {
			s.Syntax = SyntaxTSV
		}
		format := mustFormat(t, s)
		staysValid(t, format, text)
		cutAll(format, text, len(text)/3+1, 16, 0)
	})
}

func FuzzCutter(f *testing.F) {
	f.Add("a,\"b\n\"\"\"\r\n\naab\n\"x,y\n", uint8(3), uint8(5))
	f.Fuzz(func(t *testing.T, text string, step, which uint8) {
		format := mustFormat(t, cutSpecs[int(which)%len(cutSpecs)])
		sameAtAnyStep(t.Fatalf, format, text, int(step)+1, int(which)%3)
		const limit = 8
		o := cutAll(format, text, int(step)+1, limit, 0)
		if o.held > 2*limit+8 || slices.ContainsFunc(o.records, func(rec string) bool { return len(rec) > limit+2 }) {
			t.Fatalf("past the limit: %+v", o)
		}
	})
}

// FuzzCSV reads what encoding/csv reads, and writes what it reads back.
func FuzzCSV(f *testing.F) {
	f.Add("a,\"b,\"\"\n\",c\n1,,\" \"\r\n")
	format := mustFormat(f, Spec{Syntax: SyntaxCSV, Sep: ",", Verbatim: true, Columns: []string{"\x01", "\x02", "\x03"}})
	read := func(text string) ([][]string, error) {
		r := csv.NewReader(strings.NewReader(text))
		r.FieldsPerRecord = 3
		return r.ReadAll()
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := read(text)
		if err != nil || strings.Contains(text, "\x01") {
			return
		}
		e := NewEncoder(EncoderOptions{To: ToCSV})
		if err := e.SetFormat(format); err != nil {
			t.Fatal(err)
		}
		x, _ := format.Fields(format.Names()...)
		o := cutText(format, text)
		var got [][]string
		for _, rec := range o.records {
			values, _ := x.Read([]byte(rec), nil)
			row := make([]string, len(values))
			for i, v := range values {
				row[i] = strings.ReplaceAll(v.String(), "\r\n", "\n") // as encoding/csv does
			}
			out, _ := e.Append(nil, []byte(rec), nil)
			if back, err := read(string(out)); err != nil || !reflect.DeepEqual(back, [][]string{row}) {
				t.Fatalf("%q is written as %q", rec, out)
			}
			got = append(got, row)
		}
		empty := func(row []string) bool { return strings.Trim(strings.Join(row, ""), " \t\r\n") == "" }
		got, want = slices.DeleteFunc(got, empty), slices.DeleteFunc(want, empty)
		if o.rejects != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %q and rejects %q, want %q", got, o.rejects, want)
		}
	})
}

// FuzzJSON accepts what encoding/json accepts, and finds the same values.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(samples(f)["jsonl"].line))
	f.Add([]byte(` { "a" : [1.5e3, true, {"b":null}], "\u0062":"\ud83d\ude00\ud83d\n", "t":"2026-03-04" }`))
	f.Add([]byte("-0"))
	f.Add([]byte(`{"t":"2026-03-04","t":"never","a":[1],"a":["x"],"a.0":2,"a.0":"y"}`))
	typed := mustFormat(f, Spec{Syntax: SyntaxJSONL, Types: types(f, "t", "time", "a.0", "float", "a", "string")})
	decode := func(text []byte) (v any) {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		if err := d.Decode(&v); err != nil {
			return err
		}
		return v
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		staysValid(t, typed, string(text))
		v, err := ParseJSON(text)
		if len(text) < MaxDepth && json.Valid(text) != (err == nil) {
			t.Fatalf("the verdict is %v", err)
		}
		if err != nil {
			return
		}
		want := decode(text)
		if out := v.AppendJSON(nil); !reflect.DeepEqual(decode(out), want) {
			t.Fatalf("written as %s", out)
		}
		object, _ := want.(map[string]any)
		members, _, err := splitObject(text, nil, new(arena))
		if err != nil || len(members) < len(object) {
			t.Fatalf("%d members, %v", len(members), err)
		}
		if len(members) > len(object) || !utf8.Valid(text) { // a key is repeated, or cannot be named
			return
		}
		for key, value := range object {
			x, _ := JSONL().Fields(key)
			if got, err := x.Read(text, nil); err != nil || !reflect.DeepEqual(decode(got[0].AppendJSON(nil)), value) {
				t.Fatalf("%q is %v, %v; want %v", key, got, err, value)
			}
		}
	})
}

// FuzzTime writes every time that it reads as one that package time reads the same.
func FuzzTime(f *testing.F) {
	f.Add("2026-03-04T10:00:00.5+01:00", "")
	f.Add("Wed Mar  4 3:06:07 PM CET 2026", "")
	f.Add("-1772633167250.5", "")
	f.Add("4/3/26 063 10:00:00.5 am +01", "%d/%m/%y %j %r %z")
	format := mustFormat(f, Spec{Zone: "Europe/Berlin", Era: Era{AsOf: 1772614800}})
	f.Fuzz(func(t *testing.T, text, layout string) {
		if checkLayout(layout) != nil {
			return
		}
		v, err := format.TimeParser().parse([]byte(text), layout)
		if err != nil {
			return
		}
		if back, err := time.Parse(time.RFC3339Nano, v.String()); err != nil || !back.Equal(v.Time()) {
			t.Fatalf("written as %s: %v", v, err)
		}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && layout == "" && !want.Equal(v.Time()) {
			t.Fatalf("read as %s", v)
		}
	})
}
