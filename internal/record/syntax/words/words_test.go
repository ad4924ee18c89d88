package words_test

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/sys/seedtest"
)

func TestMain(m *testing.M) { seedtest.Main(m) }

// newCheck returns a function that holds skimming to the general way, for words and for columns. It returns how many
// lines were skimmed in each format.
func newCheck(t testing.TB) func(text string) (lines, rows int, err error) {
	// Only a format with a type has a checker, whose offsets a reader may be given.
	lines := recordtest.Format(t, record.Spec{Syntax: record.SyntaxLines, Types: recordtest.Types(t, "$3", "string"), Nulls: []string{"NA"}})
	columns := recordtest.Format(t, record.Spec{
		Syntax: record.SyntaxColumns, Columns: []string{"a", "b", "c"}, Types: recordtest.Types(t, "b", "string"), Nulls: []string{"NA"},
	})
	return func(text string) (int, int, error) {
		n, wordsErr := recordtest.CheckSkim(lines, []byte(text), "$3", "line", "$1")
		_, laterErr := recordtest.CheckSkim(lines, []byte(text), "$2", "$9")
		rows, columnsErr := recordtest.CheckSkim(columns, []byte(text), "c", "a", "b")
		return n, rows, errors.Join(wordsErr, laterErr, columnsErr)
	}
}

func TestSkimmerTakesAllButBlankRowsAndLongLines(t *testing.T) {
	text := "a b c d\n\n \t\r\n  one\r\n" + strings.Repeat("w ", 1<<15) + "\n" + strings.Repeat("w", 63) + "\nno end"
	if lines, rows, err := newCheck(t)(text); lines != 5 || rows != 3 || err != nil {
		t.Errorf("it takes %d lines and %d rows: %v", lines, rows, err)
	}
}

func TestSkimmerAgreesWithTheGeneralWay(t *testing.T) {
	check := newCheck(t)
	part := rapid.SampledFrom([]string{"a", "NA", " ", " ", "\t", "\r", "\n", "\v", "\x00", strings.Repeat("w", 30), strings.Repeat(" ", 31)})
	rapid.Check(t, func(t *rapid.T) {
		if _, _, err := check(strings.Join(rapid.SliceOfN(part, 100, 300).Draw(t, "parts"), "")); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzSkimmer(f *testing.F) {
	check := newCheck(f)
	f.Add(strings.Repeat(" a\tNA  c d \r\n\n1 2 3 4 5 6 7 "+strings.Repeat("8", 50)+" 9\n", 3))
	f.Fuzz(func(t *testing.T, text string) {
		if _, _, err := check(text); err != nil {
			t.Fatal(err)
		}
	})
}
