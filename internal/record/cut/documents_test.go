package cut_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/recordtest"
)

func documents(items string) record.Spec {
	return record.Spec{Syntax: record.SyntaxJSONL, Input: record.Input{Documents: true, Items: items}}
}

// expectAtAnyStep is expectJSON, and checks that neither the reads nor a restart between any two change the records.
func expectAtAnyStep(t *testing.T, s record.Spec, pairs ...string) {
	t.Helper()
	recordtest.ExpectJSON(t, s, pairs...)
	f := recordtest.Format(t, s)
	for i := 0; i < len(pairs); i += 2 {
		for _, step := range []int{1, 2, 7} {
			sameWhenResumed(t, f, pairs[i], step)
		}
	}
}

func sameWhenResumed(t *testing.T, f *record.Format, text string, step int) {
	t.Helper()
	// A newline after a counted message is its end only if it has come with it.
	same := func(a, b string) bool { return strings.TrimRight(a, "\r\n") == strings.TrimRight(b, "\r\n") }
	whole, parts := recordtest.CutText(f, text), recordtest.CutAll(f, text, step, 0, step%3)
	if !slices.EqualFunc(whole.Records, parts.Records, same) || len(whole.Rejects) != len(parts.Rejects) || (whole.Err == nil) != (parts.Err == nil) {
		t.Fatalf("%q at once: %+v\nin steps of %d: %+v", text, whole, step, parts)
	}
	if resumed := recordtest.CutResumed(t, f, text, step); !slices.EqualFunc(whole.Records, resumed, same) {
		t.Fatalf("%q at once: %q\nresumed every %d bytes: %q", text, whole.Records, step, resumed)
	}
}

func TestDocuments(t *testing.T) {
	expectAtAnyStep(t, documents(""),
		"{\r\n  \"a\": \"x }\\\"\",\r\n  \"b\": [\r\n1,\r\n{}]\r\n}\r\n\r\n{\"a\":2}{\"a\":3} 4 \"s t\"\n\x1e[5]", recordtest.JoinLines(`{"a":"x }\"","b":[1,{}]}`, `{"a":2}`, `{"a":3}`, "4", `"s t"`, "[5]"),
		"", "",
		"{\"a\":\n NaN}", `{"a":null}`,
		// What is wrong spoils nothing else.
		"{\"a\": 1\n  2}\n{\"b\":2}", `{"b":2}`+"\n! 1: not JSON at byte 11…",
		"{\n  \"a\": 1\n{\n  \"b\": 2\n}\n", `{"b":2}`+"\n! 1: not JSON: it ends too soon",
		"{\n  \"a\": \"cut\n  \"b\": 2,\n{\"c\":3}", `{"c":3}`+"\n! 1: not JSON…",
		"{\"a\":1,\n{\"a\":[\n{},\n{}]}\n", `{"a":[{},{}]}`+"\n! 1: not JSON: it ends too soon",
		"WARNING: 2 things\n{\"a\":1}\n}\n", `{"a":1}`+"\n! 1: not JSON at byte 1…\n! 3: not JSON at byte 1…")
	s := documents("")
	s.Comment, s.Skip = "//", 1
	expectAtAnyStep(t, s, ")]}'\n// {\n{\"a\":1}\n// end", `{"a":1}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxJSONL}, "[\n", "! 1: not JSON: it ends too soon; --format json reads values that are not one to a line, and --items the items of an array")
}

func TestItems(t *testing.T) {
	const both = `{"a":1}` + "\n" + `{"a":"]"}`
	expectAtAnyStep(t, documents("."),
		"[\n  {\n    \"a\": 1\n  },\n  {\"a\":\"]\"}\n]\n", both,
		`[{"a":1}] [] [{"a":"]"}]`, both,
		`[1,"x,y",null , [2],-Infinity,true]`, recordtest.JoinLines("1", `"x,y"`, "null", "[2]", "null", "true"),
		`[{"a":1},{"a":x},{"a":"]"}]`, both+"\n! 1: not JSON at byte 6…",
		`[{"a":1},`, `{"a":1}`+"\n! 1: the input ends inside the JSON document…",
		"[1\n[2,3]\n", "1\n!! line 2: not JSON: …",
		`[1,23`, "1\n! 1: the input ends inside the JSON document…",
		`{"rows":[1]}`, "!! line 1: the document has no array, but \"{\", at --items .; name the keys…")
	for _, path := range []string{"data.rows", ".data.rows[]"} {
		expectAtAnyStep(t, documents(path),
			`{"rows":[9],"x":{"data":{"rows":[8]}},"s":"\"}","data":{"n":1,"r\u006fws":[{"a":1},{"a":"]"}],"z":[7]},"y":{"rows":[6]}}`, both,
			`{"data.rows":[{"a":1}]}`+"\n"+`{"data":{"rows":null}} {"data":{"rows":[{"a":"]"}]}}`, both,
			`{"data":{"rows":[{"a":1}]}}`+"\n"+`{"error":"busy"}`, `{"a":1}`+"\n!! line 2: the document has nothing at --items…",
			`{"data":{"rows":[{"a":1}]}`, `{"a":1}`+"\n! 1: the input ends inside…",
			`{data:1}`, "!! line 1: not JSON…")
	}
	expectAtAnyStep(t, documents("1.rows"), `[{"rows":[0]},{"rows":[{"a":1},{"a":"]"}]},{"rows":[2]}]`, both)
}

func TestItemsNeedLittleMemory(t *testing.T) {
	const limit = 32
	long := strings.Repeat("x", 5000)
	text := `{"before":["` + long + `"],"rows":[1,{"a":"` + long + `"},"` + long + `",2],"after":"` + long + `"}`
	o := recordtest.CutAll(recordtest.Format(t, documents("rows")), text, 7, limit, 0)
	if o.Err != nil || !slices.Equal(o.Records, []string{"1\n", "2\n"}) || len(o.Rejects) != 2 || o.Held > limit {
		t.Errorf("got %+v", o)
	}
	o = recordtest.CutAll(recordtest.Format(t, documents("")), text, 7, limit, 0)
	if o.Err == nil || !strings.Contains(o.Err.Error(), "--items") {
		t.Errorf("as one document it gives %+v", o)
	}
}

func TestWhatStandsForNullInJSON(t *testing.T) {
	const text = `{"loss":NaN,"s":"NaN","NA":[-Infinity,Infinity],"n":"NA","m":-999}`
	s := record.Spec{Syntax: record.SyntaxJSONL, Types: recordtest.Types(t, "loss", "float")}
	recordtest.ExpectJSON(t, s, text, `{"loss":null,"s":"NaN","NA":[null,null],"n":"NA","m":-999}`, `{"a":NaNs}`, "! 1: not JSON…")
	recordtest.Expect(t, record.Spec{Syntax: record.SyntaxJSONL}, encode.Options{To: encode.CSV}, text, "loss,s,NA,n,m\n,NaN,\"[null,null]\",NA,-999")
	s.Nulls, s.Types = []string{"NA", "-999"}, recordtest.Types(t, "n", "int")
	recordtest.ExpectJSON(t, s, text, `{"loss":null,"s":"NaN","NA":[null,null],"n":null,"m":null}`)
	recordtest.Expect(t, s, recordtest.Only("NA.1", "m", "line"), `{"NA":[1,NaN],"m":-999}`, `{"NA.1":null,"m":null,"line":"{\"NA\":[1,NaN],\"m\":-999}"}`)
}

// FuzzDocuments finds in valid JSON what encoding/json finds, and the same in any text however it is read.
func FuzzDocuments(f *testing.F) {
	f.Add("{\n \"x\": \"\\\"]\", \"a\": [1, {\"b\": [\n{}]}, \"s\"]\n}", uint8(2))
	f.Add("[NaN,\n{\"a\":\"cut\n{}]\n3 x", uint8(0))
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		for _, items := range []string{"", ".", "a", "a.1.b"} {
			format := recordtest.Format(t, documents(items))
			recordtest.StaysValid(t, format, text)
			sameWhenResumed(t, format, text, int(step)+1)
			if o := recordtest.CutAll(format, text, int(step)+1, 8, 0); o.Held > 16 {
				t.Fatalf("past the limit: %+v", o)
			}
		}
		var items []json.RawMessage
		if len(text) > jsontext.MaxDepth || json.Unmarshal([]byte(text), &items) != nil {
			return
		}
		same := func(got string, want json.RawMessage) bool {
			var a, b bytes.Buffer
			return json.Compact(&a, []byte(got)) == nil && json.Compact(&b, want) == nil && a.String() == b.String()
		}
		for path, text := range map[string]string{".": text, "b": `{"a":` + text + `,"b":` + text + `,"c":` + text + "}"} {
			if o := recordtest.CutText(recordtest.Format(t, documents(path)), text); o.Err != nil || o.Rejects != nil || !slices.EqualFunc(o.Records, items, same) {
				t.Fatalf("--items %s: %+v", path, o)
			}
		}
		if o := recordtest.CutText(recordtest.Format(t, documents("")), text+"\n"+text); len(o.Records) != 2 || !same(o.Records[1], []byte(text)) {
			t.Fatalf("as documents: %+v", o)
		}
	})
}
