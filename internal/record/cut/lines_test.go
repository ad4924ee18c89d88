package cut_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/recordtest"
)

func TestSkipAndComment(t *testing.T) {
	in := record.Input{Skip: 2, NoTitle: true, Comment: "#"}
	expectAtAnyStep(t, record.Spec{Input: in}, "a\n\nb\n# c\n d#\n#", recordtest.JoinLines(`{"line":"b"}`, `{"line":" d#"}`), "a", "")
	expectAtAnyStep(t, record.Spec{Syntax: record.SyntaxCSV, Input: in},
		"\"open\nx;y\n#c,d\na,b\n# \"e\n1,\"2\n# kept\"\n#\n3,4,5\n", `{"a":"1","b":"2\n# kept"}`+"\n! 9: the row has 3 fields…",
		"x\ry\ra,b\r1,2\r", `!! its lines end with carriage returns; give --delimiter '\r'`)
	expectAtAnyStep(t, record.Spec{RecordLines: 2, Input: in}, "x\ny\n#\na\n#\nb\nc\nd\n#\n", recordtest.JoinLines(`{"line":"a\nb"}`, `{"line":"c\nd"}`))
	expectAtAnyStep(t, record.Spec{RecordStart: "^[>#]", Input: in}, "x\ny\n>a\n#\nb\n#\n>c\n", recordtest.JoinLines(`{"line":">a\nb"}`, `{"line":">c"}`))
	recordtest.ExpectJSON(t, record.Spec{Whole: true, Input: in}, "x\ny\na\n#\nb\n", `{"line":"a\nb\n"}`)
	expectAtAnyStep(t, record.Spec{Syntax: record.SyntaxCSV}, "a,b\n1,2\n\n\nb,c,a\n3,4,5\n", recordtest.JoinLines(`{"a":"1","b":"2"}`, `{"b":"3","c":"4","a":"5"}`))
}

func TestRunsTellTheLines(t *testing.T) {
	c := cut.NewCutter(recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Input: record.Input{Comment: "#"}}), 0)
	p, _ := c.Cut([]byte("a,b\n1,\"\n\"\n2,x\n#\n3,x\n"), cut.More)
	if want := []cut.Run{{2, 2, false, true}, {1, 6, false, true}}; !slices.Equal(p.Runs, want) {
		t.Errorf("got %v, want %v", p.Runs, want)
	}
	p, _ = c.Cut([]byte(strings.Repeat("4,x\n\n", 20)), cut.EOF)
	if len(p.Runs) != cut.MaxRuns || p.Runs[0] != (cut.Run{1, 7, true, true}) || p.Runs[cut.MaxRuns-1] != (cut.Run{12, 23, false, false}) {
		t.Errorf("got %v", p.Runs)
	}
}

func counted(messages ...string) (text string) {
	for _, m := range messages {
		m = "<13>1 2026-03-04T10:00:00Z h a - - - " + m
		text += fmt.Sprintf("%d %s", len(m), m)
	}
	return text
}

func TestCountedSyslog(t *testing.T) {
	syslog := recordtest.Format(t, record.Spec{Syntax: record.SyntaxSyslog})
	for text, want := range map[string]string{
		counted("one 1", "tw\nö", "3 <3>"):                    recordtest.JoinLines(`{"message":"one 1"}`, `{"message":"tw\nö"}`, `{"message":"3 <3>"}`),
		counted("a\n", "b\n"):                                 recordtest.JoinLines(`{"message":"a"}`, `{"message":"b"}`),
		counted("a") + "\r\n" + counted("b") + "\n":           recordtest.JoinLines(`{"message":"a"}`, `{"message":"b"}`),
		"9" + counted("miscounted")[2:] + "\n":                `{"message":"miscounted"}`,
		counted("a") + "9" + counted("b", "c")[2:] + "\n":     `{"message":"a"}` + "\n! 1: the count before the message is not its length…",
		counted("a") + strings.TrimSuffix(counted("bc"), "c"): recordtest.JoinLines(`{"message":"a"}`, `{"message":"b"}`),
		strings.TrimSuffix(counted("a", "sum 1000"), "00"):    `{"message":"a"}` + "\n! 1: the input ends before the message…",
	} {
		recordtest.Expect(t, syslog.Spec(), recordtest.Only("message"), text, want)
		sameWhenResumed(t, syslog, text, 1)
	}
	c, text := cut.NewCutter(syslog, 0), []byte(counted("live"))
	if p, _ := c.Cut(text, cut.More); p.Used != 0 || !c.Waiting() {
		t.Errorf("before a pause: %+v", p)
	}
	if p, _ := c.Cut(text, cut.Pause); p.Records.Count != 1 {
		t.Errorf("after a pause: %+v", p)
	}
}

func FuzzCountedSyslog(f *testing.F) {
	f.Add("a^b\n^3 <1>", uint8(3))
	format := recordtest.Format(f, record.Spec{Syntax: record.SyntaxSyslog})
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		messages := strings.Split(text, "^")
		if o := recordtest.CutAll(format, counted(messages...), int(step)+1, 0, 0); len(o.Records)+len(o.Rejects) != len(messages) {
			t.Fatalf("got %+v", o)
		}
		recordtest.StaysValid(t, format, text)
		if o := recordtest.CutAll(format, text, int(step)+1, 16, 0); o.Err != nil || o.Held > 48 {
			t.Fatalf("past the limit: %+v", o)
		}
	})
}

func TestCutsInPlaceGiveTheSameRuns(t *testing.T) {
	f := recordtest.Format(t, record.Spec{Syntax: record.SyntaxJSONL})
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"{}\n", "{}\n", "\n", "x\n"}), 0, 80).Draw(t, "lines"), ""))
		want, _ := cut.NewCutter(f, 0).Cut(text, cut.More)
		c := cut.NewCutter(f, 0)
		c.InPlace = true
		var runs []cut.Run
		var records []byte
		for again := true; again; {
			p, _ := c.Cut(text, cut.More)
			if data := p.Records.Data; len(data) > 0 && p.Runs[0].Exact && &data[0] != &text[bytes.IndexByte(text, '{')] {
				t.Fatalf("%q is a copy", data)
			}
			runs, records, text, again = append(runs, p.Runs...), append(records, p.Records.Data...), text[p.Used:], p.Again
		}
		if !slices.Equal(runs, want.Runs) || !bytes.Equal(records, want.Records.Data) {
			t.Fatalf("got %v of %q, want %v of %q", runs, records, want.Runs, want.Records.Data)
		}
	})
}
