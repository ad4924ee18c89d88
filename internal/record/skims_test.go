package record_test

import (
	"strings"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/recordtest"
)

func TestSkimStopsWhereATypeNeedsACheck(t *testing.T) {
	for _, c := range []struct{ why, typ, good, odd string }{
		{"it is no int", "int", "7", "seven"},
		{"its year must be guessed", "time", "2026-03-04T10:00:00Z", "Mar  4 10:00:00"},
		{"it may be a date", "time", "2026-03-04T10:00:00Z", "20260304"},
	} {
		f := recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Columns: []string{"a", "b"}, Types: recordtest.Types(t, "b", c.typ)})
		good := strings.Repeat("x,"+c.good+"\n", 700)
		text := []byte(good + "x," + c.odd + "\n" + good)
		checker := f.NewChecker()
		var o frame.Offsets
		checker.Prepare(&o, text)
		if count, size := checker.Skim(&o, text, len(text)); count != 700 || size != len(good) || o.Len() != count {
			t.Errorf("%s, but %d lines of %d bytes were skimmed", c.why, count, size)
		}
	}
}

func TestSkimLeavesTheProofOfEpochTimesToCheck(t *testing.T) {
	const doubtful, proof = "x,202603\n", "x,1772633167\n"
	f := recordtest.Format(t, record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Columns: []string{"a", "b"}, Types: recordtest.Types(t, "b", "time")})
	checker, text := f.NewChecker(), []byte(doubtful+proof+doubtful)
	var o frame.Offsets
	checker.Prepare(&o, text)
	if count, _ := checker.Skim(&o, text, 3); count != 0 || checker.Check([]byte(doubtful)) == nil {
		t.Fatal("a later line has proved something of an earlier one")
	}
	if err := checker.Check([]byte(proof)); err != nil {
		t.Fatal(err)
	}
	if count, _ := checker.Skim(&o, text, 3); count != 3 {
		t.Errorf("after the proof, %d lines were skimmed", count)
	}
}
