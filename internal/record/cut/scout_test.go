package cut_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/recordtest"
)

// scouted is a format, with a good line of it and others that a cutter treats in some other way.
type scouted struct {
	spec   record.Spec
	head   string
	usual  string
	others []string
}

func scoutedFormats(t testing.TB) map[string]scouted {
	const access = `192.0.2.1 - - [04/Mar/2026:10:05:03 +0000] "GET /a HTTP/1.1" 200 23 "-" "curl"`
	accessLines := []string{access[:60], access + "\r", strings.Replace(access, "200", "x", 1), strings.Replace(access, "curl", `a \"b\"`, 1), "#" + access}
	rows := []string{
		"a,t", "A,T", "t,a", "t,a,z", ",", "7", "x", "x,1", "1,2,3", `"1",`, `1,"`, `"`, `1,"2`, `3",4`, "1,202603", "1,1772633167",
		"#1,1772633167", "1,2025-10-26 02:30:00", "1,2025-10-26 02:10:00", "1,2025-10-26 03:10:00", "1,2026-03-04T10:05:03Z\r",
	}
	objects := []string{`{"t":202603}`, `{"t":1772633167}`, `{"t":"x"}`, `{`, `"t":null}`, `{} {}`, ` {}`, "{}\r", "{\r}", `[1]`, `#{}`, `{"a":NaN}`}
	messages := []string{
		"-- Reboot --", "9 <13>hello", "Dec 31 23:59:59 h a: x", "Jan  1 00:00:01 h a: x", "Jun  1 00:00:01 h a: x",
		"Oct 26 02:30:00 h a: x", "Oct 26 02:10:00 h a: x", "Oct 26 03:10:00 h a: x", "Feb 29 00:00:00 h a: x",
	}
	typed, comment := recordtest.Types(t, "t", "time"), record.Input{Comment: "#"}
	row, object, pattern := "1,2026-03-04T10:05:03Z", `{"a":1,"t":"2026-03-04T10:05:03Z"}`, `^(?P<t>\d+) `
	numbered := []string{"202603 a", "  at b", "#1772633167 a", "x"}
	return map[string]scouted{
		"lines":        {record.Spec{}, "", "a line", []string{"\r", strings.Repeat("x", 100)}},
		"remarks":      {record.Spec{Input: record.Input{Comment: "#", Skip: 3}}, "", "a line", []string{"#"}},
		"columns":      {record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"a", "b"}}, "", " 1 2", []string{"\r", "\t\r", strings.Repeat("x", 90)}},
		"clf":          {record.Spec{Syntax: record.SyntaxCLF}, "", access, accessLines},
		"clf remarks":  {record.Spec{Syntax: record.SyntaxCLF, Input: comment}, "", access, accessLines},
		"log format":   {record.Spec{Syntax: record.SyntaxCLF, LogFormat: recordtest.NginxCombined}, "", access, accessLines},
		"csv":          {recordtest.CSV, "a,t\n", row, rows},
		"typed csv":    {record.Spec{Syntax: record.SyntaxCSV, Types: typed, Zone: "Europe/Berlin", Input: comment}, "a,t\n", row, rows},
		"escaped csv":  {record.Spec{Syntax: record.SyntaxCSV, Escape: `\`}, "a,t\n", row, append([]string{`1,2\`, `1\,2`}, rows...)},
		"one column":   {recordtest.CSV, "a\n", "1", []string{"a", `"`, `""`}},
		"tsv":          {recordtest.TSV, "a\tb\n", "1\t2", []string{"1\t\"2", "3\"\t4", "\"\t", "a\tb", "1"}},
		"jsonl":        {record.Spec{Syntax: record.SyntaxJSONL}, "", object, objects},
		"typed jsonl":  {record.Spec{Syntax: record.SyntaxJSONL, Types: typed}, "", object, objects},
		"documents":    {record.Spec{Syntax: record.SyntaxJSONL, Input: record.Input{Documents: true, Comment: "#"}}, "", object, objects},
		"syslog":       {syslogInBerlin, "", "Oct 20 10:00:00 h a: x", messages},
		"long syslog":  {record.Spec{Syntax: record.SyntaxSyslog, RecordStart: `^[A-Z]`}, "", "Oct 20 10:00:00 h a: x", append(messages, " at b")},
		"logfmt":       {record.Spec{Syntax: record.SyntaxLogfmt, Types: typed}, "", "a=1", []string{"t=202603", "t=1772633167", `a="`}},
		"pattern":      {record.Spec{Syntax: record.SyntaxPattern, Pattern: pattern, Types: typed}, "", "1772633167 a", numbered},
		"record start": {record.Spec{Syntax: record.SyntaxPattern, Pattern: pattern, RecordStart: `^\d`}, "", "1 a", numbered},
		"record end":   {record.Spec{Syntax: record.SyntaxPattern, Pattern: pattern, RecordEnd: `b$`}, "", "1 b", numbered},
		"delimiter":    {record.Spec{Syntax: record.SyntaxPattern, Pattern: pattern, Delimiter: "a\n"}, "", "1 a", numbered},
	}
}

// A look returns the findings for the text that a cutter is about to get.
type look func(b *cut.Brief, text []byte) *cut.Findings

func lookFrom(start func(text []byte) int) look {
	var scout cut.Scout
	var findings cut.Findings
	return func(b *cut.Brief, text []byte) *cut.Findings {
		scout.Look(b, text[start(text):], &findings)
		return &findings
	}
}

// transcript gives text to a cutter in steps, and returns all that comes of it. As in a source, a brief is one step old.
func transcript(f *record.Format, text string, step, maxRecord, limit int, look look) (lines []string) {
	written := time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)
	c := cut.NewCutter(f.AsOf(written), maxRecord)
	if c.NeedsDate(written) {
		c.Date(written, strings.NewReader(text))
	}
	c.Limit = limit
	var brief *cut.Brief
	for used, given := 0, 0; given < len(text); {
		given = min(len(text), given+step)
		edge := cut.More
		if given == len(text) {
			edge = cut.EOF
		}
		c.Findings = nil
		if brief != nil && look != nil {
			c.Findings = look(brief, []byte(text[used:given]))
		}
		brief = c.Brief()
		for again := true; again; {
			p, err := c.Cut([]byte(text[used:given]), edge)
			if p.Records.Count+len(p.Rejects)+len(p.Warnings) > 0 {
				lines = append(lines, describe(p))
			}
			if err != nil {
				return append(lines, err.Error())
			}
			used, again = used+p.Used, p.Again || limit > 0 && p.Used > 0
		}
	}
	return append(lines, fmt.Sprintf("line %d of %s", c.Line, c.Format().JSON()))
}

func describe(p cut.Piece) string {
	// The records are told apart by their offsets, if they have any, so wrong lengths show too.
	text := fmt.Sprintf("%s %v %q %v", p.Format.JSON(), p.Runs, p.Warnings, p.Records.Lens)
	for _, rec := range p.Records.All() {
		text += fmt.Sprintf(" %q", rec)
	}
	for _, r := range p.Rejects {
		text += fmt.Sprintf(" !%d %d %q %v", r.Line, r.Index, r.Text, r.Err)
	}
	if len(p.Records.Offsets.Rows) > 0 && !p.Records.HasOffsets() {
		text += " with too few rows"
	}
	return text
}

// checkShortcuts holds a cutter that skims, and one with a scout, to a cutter that checks each record by itself.
func checkShortcuts(f *record.Format, text string, step, maxRecord, limit, skew int) error {
	// A cutter that has findings does not skim, even if they are empty.
	want := transcript(f, text, step, maxRecord, limit, lookFrom(func(text []byte) int { return len(text) }))
	for name, look := range map[string]look{
		"no scout":       nil,
		"a scout":        lookFrom(func([]byte) int { return 0 }),
		"a scout astray": lookFrom(func(text []byte) int { return min(skew, len(text)) }),
	} {
		if got := transcript(f, text, step, maxRecord, limit, look); !slices.Equal(got, want) {
			return fmt.Errorf("with %s:\n%s\nwant:\n%s", name, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	return nil
}

func TestShortcutsChangeNothing(t *testing.T) {
	for name, s := range scoutedFormats(t) {
		t.Run(name, func(t *testing.T) {
			f := recordtest.Format(t, s.spec)
			line := rapid.OneOf(rapid.Just(s.usual), rapid.SampledFrom(append(s.others, "", " ")))
			rapid.Check(t, func(t *rapid.T) {
				text := s.head + strings.Repeat(s.usual+"\n", rapid.IntRange(0, 40).Draw(t, "usual lines")) +
					strings.Join(rapid.SliceOfN(line, 20, 60).Draw(t, "lines"), "\n")
				step, skew := rapid.IntRange(20, 400).Draw(t, "step"), rapid.IntRange(1, 100).Draw(t, "skew")
				maxRecord := rapid.SampledFrom([]int{0, 0, 0, len(s.usual), 90}).Draw(t, "max record")
				limit := rapid.SampledFrom([]int{0, 0, 1, 3}).Draw(t, "limit")
				if err := checkShortcuts(f, text, step, maxRecord, limit, skew); err != nil {
					t.Fatal(err)
				}
			})
		})
	}
}

func FuzzShortcuts(f *testing.F) {
	formats := scoutedFormats(f)
	names := slices.Sorted(maps.Keys(formats))
	for i, name := range names {
		s := formats[name]
		f.Add(uint8(i), strings.Join(s.others, "\n"+s.usual+"\n"), uint8(100), uint8(7))
	}
	f.Fuzz(func(t *testing.T, which uint8, text string, step, skew uint8) {
		s := formats[names[int(which)%len(names)]]
		text = s.head + strings.Repeat(s.usual+"\n", 8) + text
		if err := checkShortcuts(recordtest.Format(t, s.spec), text, int(step)+1, 0, int(skew%4), int(skew)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestACutterTakesWhatAScoutHasFound(t *testing.T) {
	for name, s := range scoutedFormats(t) {
		c := cut.NewCutter(recordtest.Format(t, s.spec), 0)
		text := strings.Repeat(s.usual+"\n", 100)
		p, _ := c.Cut([]byte(s.head+text), cut.More)
		text = (s.head + text)[p.Used:] + text
		c.Findings = lookFrom(func([]byte) int { return 0 })(c.Brief(), []byte(text))
		found := c.Findings.Untaken()
		if _, err := c.Cut([]byte(text), cut.More); err != nil || found < 100 {
			t.Errorf("%s: the scout found %d records: %v", name, found, err)
		}
		// The record that was pending is the cutter's own to finish.
		if left := c.Findings.Untaken(); left > 1 {
			t.Errorf("%s: the cutter left %d of %d records", name, left, found)
		}
	}
}

func TestARecycledCheckerForgetsTheEarlierInput(t *testing.T) {
	f := recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Types: recordtest.Types(t, "t", "time")})
	var done *cut.Cutter
	for _, input := range []struct {
		text          string
		good, rejects int
	}{
		{"a,t\n1,1772633167\n1,202603\n", 2, 0},
		{"a,t\n1,202603\n", 0, 1}, // nothing here proves that the number is no date
		{"t,a\n1772633167,x\n", 1, 0},
	} {
		c := cut.NewCutter(f, 0)
		if done != nil {
			c.Recycle(done)
		}
		p, err := c.Cut([]byte(input.text), cut.EOF)
		if err != nil || p.Records.Count != input.good || len(p.Rejects) != input.rejects {
			t.Errorf("%q gave %s and %v", input.text, describe(p), err)
		}
		done = c
	}
}

func TestSkimmingStartsOnceSmallInputsAddUp(t *testing.T) {
	const line = `{"a":1}` + "\n"
	cut.SkimOnlyFrom(t, int64(3*len(line)))
	f := recordtest.Format(t, record.Spec{Syntax: record.SyntaxJSONL})
	done := cut.NewCutter(f, 0)
	for i, want := range []bool{false, false, true, true} {
		c := cut.NewCutter(f, 0)
		c.Recycle(done)
		p, err := c.Cut([]byte(line), cut.EOF)
		if err != nil || p.Records.Count != 1 || p.Records.HasOffsets() != want {
			t.Errorf("input %d gave %s with the offsets %v, and %v", i, describe(p), p.Records.Offsets.Rows, err)
		}
		done = c
	}
}
