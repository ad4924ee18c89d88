package cut_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/recordtest"
)

func TestRecordBounds(t *testing.T) {
	for _, c := range []struct {
		spec record.Spec
		want []string
	}{
		{record.Spec{}, []string{"a\r\n", "\n", "b"}},
		{record.Spec{Delimiter: "\x00"}, []string{"a\nb\x00", "\x00", "c\n"}},
		{record.Spec{Delimiter: "--\n"}, []string{"a-\n---\n", "b--\n"}},
		{record.Spec{RecordLines: 4}, []string{"@r1\nAC\n+\n@@\n", "@r2\nGT\n+\n@!\n", "@short\n"}},
		{record.Spec{RecordStart: `^\d`}, []string{"banner\n", "1 error\n\tat x\n\n", "2 ok\n", "3"}},
		{record.Spec{RecordEnd: `^//$`}, []string{"a\n//\r\n", "//\n", "b\n//x\n"}},
		{record.Spec{Whole: true}, []string{"a\n\nb\n"}},
		{record.Spec{Whole: true}, []string{""}},
		{record.Spec{Syntax: record.SyntaxCSV, Columns: []string{"a", "b"}}, []string{"1,\"x\n\n\"\"\n\"\n", "\"\n\",\"\n\"\r\n", "2,y"}},
	} {
		text := strings.Join(c.want, "")
		for step := 1; step <= len(text)+1; step++ {
			for limit := range 3 {
				if o := recordtest.CutAll(recordtest.Format(t, c.spec), text, step, 0, limit); o.Err != nil || !slices.Equal(o.Records, c.want) {
					t.Fatalf("%+v in steps of %d, limit %d: %q, %v", c.spec, step, limit, o.Records, o.Err)
				}
			}
		}
	}
}

func TestLongRecordIsSkippedInBoundedMemory(t *testing.T) {
	const limit = 32
	long, lines := strings.Repeat("x", 5000), strings.Repeat("x\n", 500)
	csv := record.Spec{Syntax: record.SyntaxCSV, Columns: []string{"a"}, Sep: ","}
	for _, c := range []struct {
		spec            record.Spec
		good, bad, line string
	}{
		{record.Spec{}, long[:limit] + "\r\n", long[:limit+1] + "\n", "2"},
		{record.Spec{}, "ok\n", long + "\n", "2"},
		{record.Spec{Delimiter: "END"}, "okEND", long + "END", "2"},
		{record.Spec{RecordLines: 2}, "o\nk\n", long + "\n" + long + "\n", "3"},
		{record.Spec{RecordStart: "^>"}, ">o\nk\n", ">" + long + "\n" + lines, "3"},
		{record.Spec{RecordEnd: "^k"}, "o\nk\n", lines + "k\n", "3"},
		{csv, "ok\n", `"` + lines + "\"\n", "2"},
		{csv, "ok\n", `"` + long + "\"\n", "2"},
		{csv, "ok\n", `"` + long + "\n" + long + `""` + lines + "\"\n", "2"},
	} {
		for _, step := range []int{1, 7, 100, 1 << 20} {
			o := recordtest.CutAll(recordtest.Format(t, c.spec), c.good+c.bad+c.good, step, limit, 0)
			if o.Err != nil || !slices.Equal(o.Records, []string{c.good, c.good}) || o.Held > 2*limit+8 ||
				!recordtest.Matches(strings.Join(o.Rejects, "\n"), c.line+": the record is longer than 32 bytes…") {
				t.Errorf("%+v in steps of %d: %.60q, rejects %.2q, held %d, %v", c.spec, step, o.Records, o.Rejects, o.Held, o.Err)
			}
		}
	}
	if o := recordtest.CutAll(recordtest.Format(t, csv), "ok\n\"open\n"+lines, 7, limit, 0); !errors.Is(o.Err, cut.ErrRunawayQuote) {
		t.Errorf("a quote that swallows the rest of the input gives %v", o.Err)
	}
	if o := recordtest.CutAll(recordtest.Format(t, record.Spec{Whole: true}), long, 7, limit, 0); len(o.Records) != 0 || len(o.Rejects) != 1 || o.Held > limit {
		t.Errorf("a long whole input gives %+v", o)
	}
}

func TestPause(t *testing.T) {
	for _, c := range []struct {
		spec       record.Spec
		text, want string
	}{
		{record.Spec{RecordStart: `^\d`}, "1 error\n at x\n", "1 error\n at x\n"},
		{record.Spec{RecordStart: `^\d`}, "1 error\n2 half", "1 error\n"},
		{record.Spec{RecordStart: `^\d`}, "1 error\n at half", ""},
		{record.Spec{Syntax: record.SyntaxCSV}, "name\nann\n", "ann\n"},
		{recordtest.CSV, "a;b\n", ""},
		{recordtest.CSV, "Sales;;\na;b;c\n", ""},
		{record.Spec{Syntax: record.SyntaxTSV, Sep: "\t", Columns: []string{"a", "b"}}, "1\t\"open\n2\tx\n", "1\t\"open\n2\tx\n"},
		{record.Spec{RecordLines: 2}, "a\n", ""},
		{record.Spec{}, "half", ""},
	} {
		cutter := cut.NewCutter(recordtest.Format(t, c.spec), 0)
		cutter.Hasty = true
		if p, _ := cutter.Cut([]byte(c.text), cut.More); p.Used != 0 || c.want != "" && !cutter.Waiting() {
			t.Errorf("%q: %d bytes are used before the pause, or nothing waits", c.text, p.Used)
		}
		if p, err := cutter.Cut([]byte(c.text), cut.Pause); err != nil || string(p.Records.Data) != c.want {
			t.Errorf("%q gives %q, %v", c.text, p.Records.Data, err)
		}
	}
}

func TestAPauseEndsNoRecordUnasked(t *testing.T) {
	cutter := cut.NewCutter(recordtest.Format(t, record.Spec{RecordStart: `^>`}), 0)
	if p, err := cutter.Cut([]byte(">a\nAA\n"), cut.Pause); err != nil || p.Used != 0 || cutter.Waiting() {
		t.Errorf("got %+v, %v; waiting: %v", p, err, cutter.Waiting())
	}
}

func TestOpenQuoteInLiveInputIsSaidOnce(t *testing.T) {
	c := cut.NewCutter(recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Columns: []string{"a"}}), 0)
	for i, edge := range []cut.Edge{cut.More, cut.Pause, cut.Pause} {
		p, err := c.Cut([]byte("\"stray\nnext\n"), edge)
		if err != nil || p.Used != 0 || len(p.Warnings) != i%2 || c.Waiting() != (i == 0) {
			t.Errorf("cut %d gives %+v, %v; waiting: %v", i, p, err, c.Waiting())
		}
	}
}

func TestCutterGoesOnFromAnOffset(t *testing.T) {
	text := []byte("The title\n\na;n\n\"x\ny\";1\nz;bad\nw;3\n")
	first := cut.NewCutter(recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "n", "int")}), 0)
	first.Limit = 1
	p, _ := first.Cut(text, cut.EOF)
	second := cut.NewCutter(recordtest.Format(t, first.Format().Spec()), 0)
	second.Line = first.Line
	p, err := second.Cut(text[p.Used:], cut.EOF)
	if err != nil || string(p.Records.Data) != "w;3\n" || len(p.Rejects) != 1 || p.Rejects[0].Line != 6 || p.Rejects[0].Index != 0 {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestReader(t *testing.T) {
	text := "a,b\n1," + strings.Repeat("x", 20000) + "\n" + strings.Repeat("2,y\n", 5000) + "3,z"
	broken := errors.New("broken")
	for _, c := range []struct {
		in   io.Reader
		want string
		err  error
	}{
		{strings.NewReader(text), text[4:], io.EOF},
		{iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(text))), text[4:], io.EOF},
		{io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)), text[4 : len(text)-3], broken},
	} {
		r := cut.NewReader(recordtest.Format(t, recordtest.CSV), c.in, 0)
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
var cutSpecs = []record.Spec{
	{},
	{Delimiter: "aa"},
	{RecordLines: 3},
	{RecordStart: "^a"},
	{RecordEnd: "a$"},
	{Syntax: record.SyntaxCSV, Columns: []string{"x", "y"}, Sep: ","},
	{Syntax: record.SyntaxTSV, Columns: []string{"x", "y"}, Sep: ","},
	{Syntax: record.SyntaxCSV, Columns: []string{"x", "y"}, Sep: ",", Escape: "b", Input: record.Input{Comment: "a,"}},
	{Syntax: record.SyntaxCSV, Columns: []string{"x"}, Sep: ",", Input: record.Input{OwnHeader: true}},
	{RecordLines: 2, Input: record.Input{Comment: "ab"}},
	{RecordStart: "^a", Input: record.Input{Comment: "b"}},
}

func sameAtAnyStep(fail func(string, ...any), f *record.Format, text string, step, limit int) {
	whole, parts := recordtest.CutText(f, text), recordtest.CutAll(f, text, step, 0, limit)
	if !errors.Is(parts.Err, whole.Err) || whole.Err != nil && !errors.Is(whole.Err, cut.ErrCarriageReturns) ||
		!slices.Equal(whole.Records, parts.Records) || !slices.Equal(whole.Rejects, parts.Rejects) {
		fail("%s: at once %+v\nin steps %+v", f.JSON(), whole, parts)
	}
	if f.Spec().Syntax == record.SyntaxLines && f.Spec().Comment == "" && strings.Join(whole.Records, "") != text {
		fail("%s: the records %q are not the input", f.JSON(), whole.Records)
	}
}

func TestReadBoundariesDoNotMatter(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.StringOfN(rapid.SampledFrom([]rune("ab,\" \r\n\n")), 0, 60, -1).Draw(r, "text")
		step, limit := rapid.IntRange(1, 9).Draw(r, "step"), rapid.IntRange(0, 3).Draw(r, "limit")
		for _, s := range cutSpecs {
			sameAtAnyStep(r.Fatalf, recordtest.Format(t, s), text, step, limit)
		}
	})
}

// A row that arrives byte by byte is never taken at a glance, so the two ways are compared here.
func TestPlainRowsAreTakenLikeOthers(t *testing.T) {
	rows := []string{"1,2", "1,2", "1,2\r", "long enough,to pass the header", "x,y", "y,x", "\ufeffx,y", `"x","y"`, "x,z", ",", " , ", "", "1", "1,2,", "1,2,3", "\"1\n1,2\n\",2"}
	f := recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Columns: []string{"x", "y"}, Sep: ",", Input: record.Input{OwnHeader: true}})
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(rows), 1, 12).Draw(r, "rows"), "\n")
		maxRecord, limit := rapid.SampledFrom([]int{0, 20}).Draw(r, "most"), rapid.IntRange(0, 3).Draw(r, "limit")
		whole, bytewise := recordtest.CutAll(f, text, len(text), maxRecord, limit), recordtest.CutAll(f, text, 1, maxRecord, 0)
		if got, want := fmt.Sprintf("%q %q %v", whole.Records, whole.Rejects, whole.Err), fmt.Sprintf("%q %q %v", bytewise.Records, bytewise.Rejects, bytewise.Err); got != want {
			r.Fatalf("at once: %s\nbyte by byte: %s", got, want)
		}
	})
}

func FuzzCutter(f *testing.F) {
	f.Add("a,\"b\n\"\"\"\r\n\naab\n\"x,y\n", uint8(3), uint8(5))
	f.Fuzz(func(t *testing.T, text string, step, which uint8) {
		format := recordtest.Format(t, cutSpecs[int(which)%len(cutSpecs)])
		sameAtAnyStep(t.Fatalf, format, text, int(step)+1, int(which)%3)
		const limit = 8
		o := recordtest.CutAll(format, text, int(step)+1, limit, 0)
		if o.Held > 2*limit+8 || slices.ContainsFunc(o.Records, func(rec string) bool { return len(rec) > limit+2 }) {
			t.Fatalf("past the limit: %+v", o)
		}
	})
}
