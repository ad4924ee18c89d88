package record

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func TestRecordBounds(t *testing.T) {
	for _, c := range []struct {
		spec Spec
		want []string
	}{
		{Spec{}, []string{"a\r\n", "\n", "b"}},
		{Spec{Delimiter: "\x00"}, []string{"a\nb\x00", "\x00", "c\n"}},
		{Spec{Delimiter: "--\n"}, []string{"a-\n---\n", "b--\n"}},
		{Spec{RecordLines: 4}, []string{"@r1\nAC\n+\n@@\n", "@r2\nGT\n+\n@!\n", "@short\n"}},
		{Spec{RecordStart: `^\d`}, []string{"banner\n", "1 error\n\tat x\n\n", "2 ok\n", "3"}},
		{Spec{RecordEnd: `^//$`}, []string{"a\n//\r\n", "//\n", "b\n//x\n"}},
		{Spec{Whole: true}, []string{"a\n\nb\n"}},
		{Spec{Whole: true}, []string{""}},
		{Spec{Syntax: SyntaxCSV, Columns: []string{"a", "b"}}, []string{"1,\"x\n\n\"\"\n\"\n", "\"\n\",\"\n\"\r\n", "2,y"}},
	} {
		text := strings.Join(c.want, "")
		for step := 1; step <= len(text)+1; step++ {
			for limit := range 3 {
				if o := cutAll(mustFormat(t, c.spec), text, step, 0, limit); o.err != nil || !slices.Equal(o.records, c.want) {
					t.Fatalf("%+v in steps of %d, limit %d: %q, %v", c.spec, step, limit, o.records, o.err)
				}
			}
		}
	}
}

func TestLongRecordIsSkippedInBoundedMemory(t *testing.T) {
	const limit = 32
	long, lines := strings.Repeat("x", 5000), strings.Repeat("x\n", 500)
	csv := Spec{Syntax: SyntaxCSV, Columns: []string{"a"}, Sep: ","}
	for _, c := range []struct {
		spec            Spec
		good, bad, line string
	}{
		{Spec{}, long[:limit] + "\r\n", long[:limit+1] + "\n", "2"},
		{Spec{}, "ok\n", long + "\n", "2"},
		{Spec{Delimiter: "END"}, "okEND", long + "END", "2"},
		{Spec{RecordLines: 2}, "o\nk\n", long + "\n" + long + "\n", "3"},
		{Spec{RecordStart: "^>"}, ">o\nk\n", ">" + long + "\n" + lines, "3"},
		{Spec{RecordEnd: "^k"}, "o\nk\n", lines + "k\n", "3"},
		{csv, "ok\n", `"` + lines + "\"\n", "2"},
		{csv, "ok\n", `"` + long + "\"\n", "2"},
		{csv, "ok\n", `"` + long + "\n" + long + `""` + lines + "\"\n", "2"},
	} {
		for _, step := range []int{1, 7, 100, 1 << 20} {
			o := cutAll(mustFormat(t, c.spec), c.good+c.bad+c.good, step, limit, 0)
			if o.err != nil || !slices.Equal(o.records, []string{c.good, c.good}) || o.held > 2*limit+8 ||
				!matches(strings.Join(o.rejects, "\n"), c.line+": the record is longer than 32 bytes…") {
				t.Errorf("%+v in steps of %d: %.60q, rejects %.2q, held %d, %v", c.spec, step, o.records, o.rejects, o.held, o.err)
			}
		}
	}
	if o := cutAll(mustFormat(t, csv), "ok\n\"open\n"+lines, 7, limit, 0); !errors.Is(o.err, errRunawayQuote) {
		t.Errorf("a quote that swallows the rest of the input gives %v", o.err)
	}
	if o := cutAll(mustFormat(t, Spec{Whole: true}), long, 7, limit, 0); len(o.records) != 0 || len(o.rejects) != 1 || o.held > limit {
		t.Errorf("a long whole input gives %+v", o)
	}
}

func TestPause(t *testing.T) {
	for _, c := range []struct {
		spec       Spec
		text, want string
	}{
		{Spec{RecordStart: `^\d`}, "1 error\n at x\n", "1 error\n at x\n"},
		{Spec{RecordStart: `^\d`}, "1 error\n2 half", "1 error\n"},
		{Spec{RecordStart: `^\d`}, "1 error\n at half", ""},
		{Spec{Syntax: SyntaxCSV}, "name\nann\n", "ann\n"},
		{csvSpec, "a;b\n", ""},
		{csvSpec, "Sales;;\na;b;c\n", ""},
		{Spec{Syntax: SyntaxTSV, Sep: "\t", Columns: []string{"a", "b"}}, "1\t\"open\n2\tx\n", "1\t\"open\n2\tx\n"},
		{Spec{RecordLines: 2}, "a\n", ""},
		{Spec{}, "half", ""},
	} {
		cutter := NewCutter(mustFormat(t, c.spec), 0)
		cutter.Hasty = true
		if p, _ := cutter.Cut([]byte(c.text), More); p.Used != 0 || c.want != "" && !cutter.Waiting() {
			t.Errorf("%q: %d bytes are used before the pause, or nothing waits", c.text, p.Used)
		}
		if p, err := cutter.Cut([]byte(c.text), Pause); err != nil || string(p.Records.Data) != c.want {
			t.Errorf("%q gives %q, %v", c.text, p.Records.Data, err)
		}
	}
}

func TestAPauseEndsNoRecordUnasked(t *testing.T) {
	cutter := NewCutter(mustFormat(t, Spec{RecordStart: `^>`}), 0)
	if p, err := cutter.Cut([]byte(">a\nAA\n"), Pause); err != nil || p.Used != 0 || cutter.Waiting() {
		t.Errorf("got %+v, %v; waiting: %v", p, err, cutter.Waiting())
	}
}

func TestOpenQuoteInLiveInputIsSaidOnce(t *testing.T) {
	c := NewCutter(mustFormat(t, Spec{Syntax: SyntaxCSV, Sep: ",", Columns: []string{"a"}}), 0)
	for i, edge := range []Edge{More, Pause, Pause} {
		p, err := c.Cut([]byte("\"stray\nnext\n"), edge)
		if err != nil || p.Used != 0 || len(p.Warnings) != i%2 || c.Waiting() != (i == 0) {
			t.Errorf("cut %d gives %+v, %v; waiting: %v", i, p, err, c.Waiting())
		}
	}
}

func TestCutterGoesOnFromAnOffset(t *testing.T) {
	text := []byte("The title\n\na;n\n\"x\ny\";1\nz;bad\nw;3\n")
	first := NewCutter(mustFormat(t, Spec{Syntax: SyntaxCSV, Types: types(t, "n", "int")}), 0)
	first.Limit = 1
	p, _ := first.Cut(text, EOF)
	second := NewCutter(mustFormat(t, first.Format().Spec()), 0)
	second.Line = first.Line
	p, err := second.Cut(text[p.Used:], EOF)
	if err != nil || string(p.Records.Data) != "w;3\n" || len(p.Rejects) != 1 || p.Rejects[0].Line != 6 || p.Rejects[0].Index != 0 {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestReader(t *testing.T) {
	text := "a,b\n1," + strings.Repeat("x", 20000) + "\n" + strings.Repeat("2,y\n", 5000) + "3,z"
	broken := errors.New("broken")
	r := NewReader(mustFormat(t, Spec{Syntax: SyntaxCSV}), nil, 0)
	for _, c := range []struct {
		in   io.Reader
		want string
		err  error
	}{
		{strings.NewReader(text), text[4:], io.EOF},
		{iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(text))), text[4:], io.EOF},
		{io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)), text[4 : len(text)-3], broken},
	} {
		r.Reset(c.in)
		var got []byte
		p, err := r.Next()
		for ; err == nil; p, err = r.Next() {
			got = append(got, p.Records.Data...)
		}
		if string(got) != c.want || !errors.Is(err, c.err) || !slices.Equal(r.Format().Names(), []string{"a", "b"}) {
			t.Errorf("got %d bytes of %d, %v", len(got), len(c.want), err)
		}
	}
}

// cutSpecs are formats whose records do not depend on how the input arrives.
var cutSpecs = []Spec{
	{},
	{Delimiter: "aa"},
	{RecordLines: 3},
	{RecordStart: "^a"},
	{RecordEnd: "a$"},
	{Syntax: SyntaxCSV, Columns: []string{"x", "y"}, Sep: ","},
	{Syntax: SyntaxTSV, Columns: []string{"x", "y"}, Sep: ","},
	{Syntax: SyntaxCSV, Columns: []string{"x", "y"}, Sep: ",", Escape: "b", Input: Input{Comment: "a,"}},
	{Syntax: SyntaxCSV, Columns: []string{"x"}, Sep: ",", Input: Input{OwnHeader: true}},
	{RecordLines: 2, Input: Input{Comment: "ab"}},
	{RecordStart: "^a", Input: Input{Comment: "b"}},
}

func sameAtAnyStep(fail func(string, ...any), f *Format, text string, step, limit int) {
	whole, parts := cutText(f, text), cutAll(f, text, step, 0, limit)
	if !errors.Is(parts.err, whole.err) || whole.err != nil && !errors.Is(whole.err, errCarriageReturns) ||
		!slices.Equal(whole.records, parts.records) || !slices.Equal(whole.rejects, parts.rejects) {
		fail("%s: at once %+v\nin steps %+v", f.JSON(), whole, parts)
	}
	if f.Spec().Syntax == SyntaxLines && f.Spec().Comment == "" && strings.Join(whole.records, "") != text {
		fail("%s: the records %q are not the input", f.JSON(), whole.records)
	}
}

func TestReadBoundariesDoNotMatter(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.StringOfN(rapid.SampledFrom([]rune("ab,\" \r\n\n")), 0, 60, -1).Draw(r, "text")
		step, limit := rapid.IntRange(1, 9).Draw(r, "step"), rapid.IntRange(0, 3).Draw(r, "limit")
		for _, s := range cutSpecs {
			sameAtAnyStep(r.Fatalf, mustFormat(t, s), text, step, limit)
		}
	})
}
