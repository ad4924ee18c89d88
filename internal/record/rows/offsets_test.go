package rows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

func newTable(t *testing.T, sep string) *record.Format {
	t.Helper()
	f, err := record.New(record.Spec{
		Syntax: record.SyntaxCSV, Sep: sep, Columns: []string{"n", "text"}, Nulls: []string{"NA"},
		Types: map[string]record.Type{"n": {Kind: value.Int}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// withOffsets returns records with the offsets that a skimmer of f gives them. It does not check their types.
func withOffsets(f *record.Format, r frame.Records) frame.Records {
	fields, _ := f.Fields()
	fields.Prepare(&r.Offsets, r.Data)
	for _, rec := range (frame.Records{Data: r.Data, Count: r.Count, Lens: r.Lens}).All() {
		if count, _ := fields.SkimTile(&r.Offsets, rec, 1); count == 0 {
			r.Offsets.Decline(1)
		}
	}
	return r
}

// readAll returns the fields of each record, or why it is a reject.
func readAll(t *testing.T, r *Reader, records frame.Records) (all []string) {
	t.Helper()
	err := r.Each(&frame.Batch{Records: records}, func(reject Reject) error {
		all = append(all, reject.Reason.Error())
		return nil
	}, func(row Row) error {
		all = append(all, fmt.Sprintf("%#v", row.Fields()))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestOffsetsChangeNoRow(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	usual := []string{"1,a;b\n", "22,\n", "NA,NA\n", "3,\"a \"\"b\"\"\"\r\n"}
	for _, odd := range [][]string{
		{"x,a\n", "4\n", "5,\"a\"b\n", "6," + strings.Repeat("long", 20_000) + "\n"},
		{"7,\"a\n8,b\n\"\n", "9,unended"}, // these make a table of lengths
	} {
		var records frame.Records
		for i := range 6000 {
			// Odd records are rare at first, and then so many that a reader gives up skimming for a while.
			if i%500 == 499 || i > 3000 && i < 3040 {
				records.Append([]byte(odd[random.IntN(len(odd))]))
			} else {
				records.Append([]byte(usual[random.IntN(len(usual))]))
			}
		}
		f := newTable(t, ",")
		r, _ := NewReader(f, "text", "n")
		var want []string
		for _, rec := range records.All() {
			if values, err := r.One(rec, nil); err != nil {
				want = append(want, err.Error())
			} else {
				want = append(want, fmt.Sprintf("%#v", values))
			}
		}
		for name, records := range map[string]frame.Records{
			"no offsets": records, "its offsets": withOffsets(f, records), "those of another format": withOffsets(newTable(t, ";"), records),
		} {
			for _, r.cheap = range []bool{false, true} {
				if got := readAll(t, r, records); !slices.Equal(got, want) {
					t.Errorf("with %s, the rows differ from those that are read one by one", name)
				}
			}
		}
	}
}

func TestSkimmedFieldsAreSighted(t *testing.T) {
	var sightings record.Sightings
	r, _ := NewReader(sightings.Watch(record.JSONL()), "always", "late", "null", "nevr")
	text := strings.Repeat(`{"always":1,"never":2}`+"\n", 1000)
	readAll(t, r, frame.Lines([]byte(text+`{"always":1,"late":2,"null":null}`+"\n"+text)))
	if missing, cure := sightings.Missing(), sightings.Cure("nevr"); !slices.Equal(missing, []string{"nevr"}) || cure != `did you mean "never"?` {
		t.Errorf("%q are missing: %s", missing, cure)
	}
}
