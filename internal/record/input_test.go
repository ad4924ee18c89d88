package record

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestSkipAndComment(t *testing.T) {
	in := Input{Skip: 2, NoTitle: true, Comment: "#"}
	expectAtAnyStep(t, Spec{Input: in}, "a\n\nb\n# c\n d#\n#", lines(`{"line":"b"}`, `{"line":" d#"}`), "a", "")
	expectAtAnyStep(t, Spec{Syntax: SyntaxCSV, Input: in},
		"\"open\nx;y\n#c,d\na,b\n# \"e\n1,\"2\n# kept\"\n#\n3,4,5\n", `{"a":"1","b":"2\n# kept"}`+"\n! 9: the row has 3 fields…",
		"x\ry\ra,b\r1,2\r", `!! its lines end with carriage returns; give --delimiter '\r'`)
	expectAtAnyStep(t, Spec{RecordLines: 2, Input: in}, "x\ny\n#\na\n#\nb\nc\nd\n#\n", lines(`{"line":"a\nb"}`, `{"line":"c\nd"}`))
	expectAtAnyStep(t, Spec{RecordStart: "^[>#]", Input: in}, "x\ny\n>a\n#\nb\n#\n>c\n", lines(`{"line":">a\nb"}`, `{"line":">c"}`))
	expectJSON(t, Spec{Whole: true, Input: in}, "x\ny\na\n#\nb\n", `{"line":"a\nb\n"}`)
	expectAtAnyStep(t, Spec{Syntax: SyntaxCSV}, "a,b\n1,2\n\n\nb,c,a\n3,4,5\n", lines(`{"a":"1","b":"2"}`, `{"b":"3","c":"4","a":"5"}`))
}

func TestNullAsHoldsInEveryFormat(t *testing.T) {
	nulls := []string{"NA"}
	expectJSON(t, Spec{Syntax: SyntaxLogfmt, Nulls: nulls, Types: types(t, "a", "int")}, `a=NA b="NA" c=NAN`, `{"a":null,"b":null,"c":"NAN"}`)
	expectJSON(t, Spec{Syntax: SyntaxColumns, Nulls: nulls, Columns: []string{"a", "b"}}, "NA x", `{"a":null,"b":"x"}`)
	expectJSON(t, Spec{Syntax: SyntaxPattern, Nulls: nulls, Pattern: `=(?P<a>\w+)`}, "x=NA", `{"a":null}`)
	expect(t, Spec{Syntax: SyntaxCLF, Nulls: nulls}, only("user"), `::1 - NA [04/Mar/2026:15:06:07 +0100] "GET / HTTP/1.1" 200 5`, `{"user":null}`)
}

func TestRunsTellTheLines(t *testing.T) {
	c := NewCutter(mustFormat(t, Spec{Syntax: SyntaxCSV, Input: Input{Comment: "#"}}), 0)
	p, _ := c.Cut([]byte("a,b\n1,\"\n\"\n2,x\n#\n3,x\n"), More)
	if want := []Run{{2, 2, false, true}, {1, 6, false, true}}; !slices.Equal(p.Runs, want) {
		t.Errorf("got %v, want %v", p.Runs, want)
	}
	p, _ = c.Cut([]byte(strings.Repeat("4,x\n\n", 20)), EOF)
	if len(p.Runs) != maxRuns || p.Runs[0] != (Run{1, 7, true, true}) || p.Runs[maxRuns-1] != (Run{12, 23, false, false}) {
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
	syslog := mustFormat(t, Spec{Syntax: SyntaxSyslog})
	for text, want := range map[string]string{
		counted("one 1", "tw\nö", "3 <3>"):                    lines(`{"message":"one 1"}`, `{"message":"tw\nö"}`, `{"message":"3 <3>"}`),
		counted("a\n", "b\n"):                                 lines(`{"message":"a"}`, `{"message":"b"}`),
		counted("a") + "\r\n" + counted("b") + "\n":           lines(`{"message":"a"}`, `{"message":"b"}`),
		"9" + counted("miscounted")[2:] + "\n":                `{"message":"miscounted"}`,
		counted("a") + "9" + counted("b", "c")[2:] + "\n":     `{"message":"a"}` + "\n! 1: the count before the message is not its length…",
		counted("a") + strings.TrimSuffix(counted("bc"), "c"): lines(`{"message":"a"}`, `{"message":"b"}`),
		strings.TrimSuffix(counted("a", "sum 1000"), "00"):    `{"message":"a"}` + "\n! 1: the input ends before the message…",
	} {
		expect(t, syslog.Spec(), only("message"), text, want)
		sameWhenResumed(t, syslog, text, 1)
	}
	c, text := NewCutter(syslog, 0), []byte(counted("live"))
	if p, _ := c.Cut(text, More); p.Used != 0 || !c.Waiting() {
		t.Errorf("before a pause: %+v", p)
	}
	if p, _ := c.Cut(text, Pause); p.Records.Count != 1 {
		t.Errorf("after a pause: %+v", p)
	}
}

func FuzzCountedSyslog(f *testing.F) {
	f.Add("a^b\n^3 <1>", uint8(3))
	format := mustFormat(f, Spec{Syntax: SyntaxSyslog})
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		messages := strings.Split(text, "^")
		if o := cutAll(format, counted(messages...), int(step)+1, 0, 0); len(o.records)+len(o.rejects) != len(messages) {
			t.Fatalf("got %+v", o)
		}
		staysValid(t, format, text)
		if o := cutAll(format, text, int(step)+1, 16, 0); o.err != nil || o.held > 48 {
			t.Fatalf("past the limit: %+v", o)
		}
	})
}
