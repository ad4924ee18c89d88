package encode_test

import (
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/value"
)

func TestTables(t *testing.T) {
	jsonl := record.Spec{Syntax: record.SyntaxJSONL}
	recordtest.Expect(t, jsonl, encode.Options{To: encode.CSV},
		`{"a":"x,\"y\"\n","b":[1, 2],"c":"=1"}`, "a,b,c\n\"x,\"\"y\"\"\n\",\"[1,2]\",=1",
		`{"a":1,"b":" x"}`+"\n"+`{"b":2,"c":null}`+"\n{}\n"+`{"c":3}`, "a,b\n1,\" x\"\n,2\n\"\",\n! encoding: the header row has no column for the field \"c\"…")
	recordtest.Expect(t, jsonl, encode.Options{To: encode.CSV, Guard: true},
		`{"=a":"=1+1","b":"-5","c":-5,"d":"-5+A1","e":"@x","f":"+1,234.5"}`, "'=a,b,c,d,e,f\n'=1+1,-5,-5,'-5+A1,'@x,\"+1,234.5\"")
	recordtest.Expect(t, jsonl, encode.Options{To: encode.TSV, Fields: []string{"b", "a"}},
		`{"a":"x\ty\\\n","b":"C:\\temp"}`, "b\ta\nC:\\temp\t$'x\\ty\\\\\\n'")
	recordtest.Expect(t, jsonl, encode.Options{To: encode.Tabs}, `{"a":"x\ty","b":"\"q\""}`+"\n{}", "a\tb\nx\\ty\t\"q\"\n\t")
}

// These records need no escape in JSON, but their cells do.
func TestDecodedCellsAreEscaped(t *testing.T) {
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxTSV, Escape: "^"},
		"a\nx^ty\n", `{"a":"x\ty"}`,
		"a\nx^ny^r\n", `{"a":"x\ny\r"}`)
	recordtest.ExpectJSON(t, record.Spec{Syntax: record.SyntaxTSV, Sep: "|", Escape: "^"}, "a|b\nx^ty|^n\n", `{"a":"x\ty","b":"\n"}`)
}

func TestColumnsOutliveFormats(t *testing.T) {
	e := encode.New(encode.Options{To: encode.CSV})
	if err := e.SetFormat(record.JSONL()); err != nil {
		t.Fatal(err)
	}
	e.Settle(frame.Lines([]byte("{\"a\":1}\n{\"b\":2}\n")), nil)
	if err := e.SetFormat(recordtest.Format(t, record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"b", "a"}})); err != nil {
		t.Fatal(err)
	}
	if got, err := e.Append(e.AppendHeader(nil), []byte("B A\n"), nil); err != nil || string(got) != "a,b\nA,B\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTablesWhoseColumnsDiffer(t *testing.T) {
	given := recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "a", "int")}).WithOthers([]string{"a", "b", "c"})
	recordtest.Expect(t, given.Spec(), recordtest.Only("a", "c"), "b,c\n1,2\n", `{"a":null,"c":"2"}`)
	e := encode.New(encode.Options{To: encode.CSV})
	if err := e.SetFormat(recordtest.CutText(given, "c,b\n1,2\n").Format); err != nil {
		t.Fatal(err)
	}
	e.Settle(frame.Records{}, nil)
	if got, err := e.Append(e.AppendHeader(nil), []byte("1,2\n"), nil); err != nil || string(got) != "a,b,c\n,2,1\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLeadingFields(t *testing.T) {
	ctx := &record.Context{File: "f", WindowStart: value.OfInt(0), WindowEnd: value.OfInt(3), Keyed: true}
	const window = `{"window_start":0,"window_end":3,"window_key":null,`
	for _, c := range []struct {
		format          *record.Format
		fields          []string
		rec, want, kept string
	}{
		{record.Lines(), nil, "x\n", window + `"line":"x"}`, `{"id":7,"line":"in","line_2":"x"}`},
		{record.JSONL(), nil, `{"id":7,"window_end":9}`, window + `"id":7,"window_end_2":9}`, `{"id":7,"line":"in","window_end":9}`},
		{record.JSONL(), nil, `[1]`, window + `"line":[1]}`, `{"id":7,"line":"in","line_2":[1]}`},
		{
			record.JSONL(),
			[]string{"_file", "window_key"},
			`{"_file":"own"}`,
			`{"window_start":0,"window_end":3,"_file":"own","window_key":null}`, `{"id":7,"line":"in","_file":"own","window_key":null}`,
		},
	} {
		e := encode.New(encode.Options{Window: true, Fields: c.fields})
		if err := e.SetFormat(c.format); err != nil {
			t.Fatal(err)
		}
		if got, err := e.Append(nil, []byte(c.rec), ctx); err != nil || string(got) != c.want+"\n" {
			t.Errorf("%s in a window is %s, %v", c.rec, got, err)
		}
		got, err := e.AppendKept(nil, []string{"id", "line"}, []value.Value{value.OfInt(7), value.OfString([]byte("in"))}, []byte(c.rec))
		if err != nil || string(got) != c.kept+"\n" {
			t.Errorf("%s after kept fields is %s, %v", c.rec, got, err)
		}
	}
}
