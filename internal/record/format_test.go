package record_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

func TestLines(t *testing.T) {
	recordtest.ExpectJSON(t, record.Spec{},
		"a\r\n\nb", `{"line":"a"}`+"\n"+`{"line":""}`+"\n"+`{"line":"b"}`,
		"\x00\"\\\t\xff é", `{"line":"\u0000\"\\\t`+"\ufffd"+` é"}`)
	recordtest.ExpectJSON(t, record.Spec{RecordLines: 3}, "a\r\n\r\nb\rc\r\n", `{"line":"a\n\nb\rc"}`)
	recordtest.Expect(t, record.Spec{Types: recordtest.Types(t, "$2", "int")}, recordtest.Only("$1", "$2", "$3", "$0"),
		"  a\t07 ", `{"$1":"a","$2":7,"$3":null,"$0":"  a\t07 "}`,
		"a b", `! 1: $2: "b" is not an int…`)
}

func TestColumnsAndPatterns(t *testing.T) {
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"n", "rest"}, Types: recordtest.Types(t, "n", "int")},
		"     73 GET  /a b \n\n", `{"n":73,"rest":"GET  /a b"}`,
		"5", `{"n":5,"rest":null}`,
		"1 a\n\nx y\n", `{"n":1,"rest":"a"}`+"\n"+`! 3: n: "x" is not an int…`,
		"1 a\r2 b\r", `! 1: its lines end with carriage returns; give --delimiter '\r'`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"a", "b", "c"}, Sep: "::"},
		"::x ::y::z", `{"a":"","b":"x ","c":"y::z"}`,
		"a::", `{"a":"a","b":"","c":null}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxPattern, Pattern: `id=(?P<id>\d+)( (?<note>.*))?|#(?P<id>\d+)`, Types: recordtest.Types(t, "id", "int")},
		"x id=7 hi", `{"id":7,"note":"hi"}`,
		"#8", `{"id":8,"note":null}`,
		"none", "! 1: does not match --pattern")
}

func TestATypeForAMissingColumnLeavesTheOthersChecked(t *testing.T) {
	o := recordtest.CutText(recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "a", "int", "$9", "int")}), "a,b\n1,2\nx,3\n")
	if len(o.Records) != 1 || len(o.Rejects) != 1 {
		t.Errorf("%+v", o)
	}
}

func TestJSONL(t *testing.T) {
	s := record.Spec{Syntax: record.SyntaxJSONL}
	deep := strings.Repeat("[", jsontext.MaxDepth) + strings.Repeat("]", jsontext.MaxDepth)
	recordtest.ExpectJSON(t, s,
		`{"id":9007199254740993,"x":1.50}`, `{"id":9007199254740993,"x":1.50}`,
		" { \"a\" : [1, \"b c\"] }\r\n\n3", `{"a":[1,"b c"]}`+"\n3",
		"{\"a\":\"\xff\"}", "{\"a\":\"\ufffd\"}",
		`{"a":1`, "! 1: not JSON: it ends too soon…",
		`{"a":01}`, `! 1: not JSON at byte 6: "01}"`,
		`{"a":1}{"a":2}`, "! 1: not one JSON value…",
		deep, deep,
		"["+deep+"]", "! 1: JSON is nested more than 1000 deep")
	recordtest.Expect(t, s, recordtest.Only("a.b", "t.1", "a", "line"),
		`{"a":{"b":"\u00e9\ud83d\ude00"},"t":[1,{"x":2}],"line":4}`, `{"a.b":"é😀","t.1":{"x":2},"a":{"b":"\u00e9\ud83d\ude00"},"line":4}`,
		`{"a":{"b":1},"a\u002eb":2}`, `{"a.b":2,"t.1":null,"a":{"b":1},"line":"{\"a\":{\"b\":1},\"a\\u002eb\":2}"}`)
	recordtest.Expect(t, s, recordtest.Only("k8s.pod.name"), `{"k8s":{"x":1,"pod.name":"p"}}`, `{"k8s.pod.name":"p"}`)
	s.Types = recordtest.Types(t, "r.at", "time", "n", "int", "id", "string")
	recordtest.ExpectJSON(t, s,
		`{"n":"12","r":{"at":1772614800123},"id":7}`, `{"n":12,"r":{"at":"2026-03-04T09:00:00.123Z"},"id":"7"}`,
		`{"n":3.0,"r":null}`, `{"n":3,"r":null}`,
		`{"n":-1.20E3}`, `{"n":-1200}`,
		`{"n":-0.000}`, `{"n":0}`,
		`{"n":9007199254740993.0}`, `{"n":9007199254740993}`,
		`{"n":-9223372036854775809}`, `! 1: n: "-9223372036854775809" is too large for an int`,
		`{"n":4503599627370496.5}`, `! 1: n: "4503599627370496.5" is not an int`,
		`{"n":1e-400}`, `! 1: n: "1e-400" is not an int`,
		`{"n":3.5}`, `! 1: n: "3.5" is not an int`,
		`{"n":3,"r":{"at":0},"id":"","x`, "! 1: not JSON: it ends too soon…")
}

// A stream's header is stored in files, so this one must always read the same.
func TestStoredFormat(t *testing.T) {
	const stored = `{"syntax":"csv","columns":["at","n"],"separator":";","padded":true,"header_row":"YXQ7IG4=",` +
		`"types":{"at":"time:%d.%m. %H:%M","n":"float:,"},"zone":"Asia/Tokyo","as_of":1772614800,"delimiter":"\u0000"}`
	f, err := record.Parse([]byte(strings.Replace(stored, "{", `{"from_a_later_version":1,`, 1)))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(f.JSON()); got != stored {
		t.Errorf("written as %s", got)
	}
	if got := string(f.HeaderRow()); got != "at; n\x00" {
		t.Errorf("header row %q", got)
	}
	recordtest.ExpectJSON(t, f.Spec(), "24.12. 18:00; 1.234,5\x00", `{"at":"2025-12-24T18:00:00+09:00","n":1234.5}`)
}

func TestUnknownField(t *testing.T) {
	_, err := recordtest.Format(t, record.Spec{Syntax: record.SyntaxSyslog}).Fields("time", "_file", "$2", "line", "when")
	if missing := new(record.NoFieldError); !errors.As(err, &missing) || err.Error() != `no field "when"; this stream has: time host app pid message` {
		t.Errorf("got %v", err)
	}
}

func TestRecordsCostNoAllocation(t *testing.T) {
	for name, s := range recordtest.Samples(t) {
		rec := []byte(s.Line)
		fields, err := s.Format.Fields(s.Field)
		if err != nil {
			t.Fatal(err)
		}
		checker, encoder, out := s.Format.NewChecker(), encode.New(encode.Options{}), make([]byte, 0, 1024)
		if err := encoder.SetFormat(s.Format); err != nil {
			t.Fatal(err)
		}
		if n := testing.AllocsPerRun(10, func() {
			_, readErr := fields.Read(rec, nil)
			_, writeErr := encoder.Append(out, rec, nil)
			if err := errors.Join(checker.Check(rec), readErr, writeErr); err != nil {
				t.Fatal(err)
			}
		}); n > 0 {
			t.Errorf("%s: %v allocations a record", name, n)
		}
	}
}

func FuzzColumns(f *testing.F) {
	recordtest.FuzzSyntax(f, record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"a", "b", "c"}, Types: recordtest.Types(f, "a", "int:.", "b", "float")}, "1,000 -2e3 x y")
}

// FuzzJSON accepts what encoding/json accepts, and finds the same values.
func FuzzJSON(f *testing.F) {
	f.Add([]byte(recordtest.Samples(f)["jsonl"].Line))
	f.Add([]byte(` { "a" : [1.5e3, true, {"b":null}], "\u0062":"\ud83d\ude00\ud83d\n", "t":"2026-03-04" }`))
	f.Add([]byte("-0"))
	f.Add([]byte(`{"t":"2026-03-04","t":"never","a":[1],"a":["x"],"a.0":2,"a.0":"y"}`))
	typed := recordtest.Format(f, record.Spec{Syntax: record.SyntaxJSONL, Types: recordtest.Types(f, "t", "time", "a.0", "float", "a", "string")})
	decode := func(text []byte) (v any) {
		d := json.NewDecoder(bytes.NewReader(text))
		d.UseNumber()
		if err := d.Decode(&v); err != nil {
			return err
		}
		return v
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		recordtest.StaysValid(t, typed, string(text))
		v, err := value.ParseJSON(text)
		if len(text) < jsontext.MaxDepth && json.Valid(text) != (err == nil) {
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
		members, err := value.AppendMembers(text, nil, new(lex.Arena))
		if err != nil || len(members) < len(object) {
			t.Fatalf("%d members, %v", len(members), err)
		}
		if len(members) > len(object) || !utf8.Valid(text) { // a key is repeated, or cannot be named
			return
		}
		for key, value := range object {
			x, _ := record.JSONL().Fields(key)
			if got, err := x.Read(text, nil); err != nil || !reflect.DeepEqual(decode(got[0].AppendJSON(nil)), value) {
				t.Fatalf("%q is %v, %v; want %v", key, got, err, value)
			}
		}
	})
}

func TestNullAsHoldsInEveryFormat(t *testing.T) {
	nulls := []string{"NA"}
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxLogfmt, Nulls: nulls, Types: recordtest.Types(t, "a", "int")}, `a=NA b="NA" c=NAN`, `{"a":null,"b":null,"c":"NAN"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxColumns, Nulls: nulls, Columns: []string{"a", "b"}}, "NA x", `{"a":null,"b":"x"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxPattern, Nulls: nulls, Pattern: `=(?P<a>\w+)`}, "x=NA", `{"a":null}`)
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxCLF, Nulls: nulls}, recordtest.Only("user"), `::1 - NA [04/Mar/2026:15:06:07 +0100] "GET / HTTP/1.1" 200 5`, `{"user":null}`)
}

// A count of seconds passes through numbers that look like dates.
func TestEpochTimesThatLookLikeDates(t *testing.T) {
	o := recordtest.CutText(recordtest.Format(t, record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"t"}, Types: recordtest.Types(t, "t", "time")}), "202603\n7\n202604\n")
	if len(o.Rejects) != 1 || len(o.Records) != 2 {
		t.Fatalf("records %q, rejects %q", o.Records, o.Rejects)
	}
	later, _ := o.Format.Fields("t")
	if values, err := later.Read([]byte(o.Records[1]), nil); err != nil || values[0].String() != "1970-01-03T08:16:44Z" {
		t.Errorf("behind a filter: %v, %v", values, err)
	}
	if _, err := timeparse.Parse("202603", time.UTC); err == nil || !strings.Contains(err.Error(), "2026-03-04") {
		t.Errorf("on a command line: %v", err)
	}
}
