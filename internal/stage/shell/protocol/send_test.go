package protocol

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/sys/seedtest"
)

func TestMain(m *testing.M) { seedtest.Main(m) }

func TestFieldsOfARunAreThoseOfItsRows(t *testing.T) {
	format, err := record.New(record.Spec{Syntax: record.SyntaxJSONL})
	if err != nil {
		t.Fatal(err)
	}
	values := rapid.SampledFrom([]any{"a", "b c", "", 12, 1.5, nil, "x", "y", "tab\t", "end\n", "two\nlines"})
	rapid.Check(t, func(t *rapid.T) {
		var recs frame.Records
		for range rapid.IntRange(1, 5).Draw(t, "rows") {
			line, _ := json.Marshal(map[string]any{"a": values.Draw(t, "a"), "b": values.Draw(t, "b")})
			recs.Append(append(line, '\n'))
		}
		p := &Protocol{}
		p.Send.Fields = []string{"a", "b"}[:rapid.IntRange(1, 2).Draw(t, "fields")]
		p.Send.Sep = rapid.SampledFrom([]string{"\t", " ", "1", "\n"}).Draw(t, "sep")
		// A marker makes the sender look at each row.
		careful := &Protocol{Options: p.Options}
		careful.Marker = new("never")
		convert := func(p *Protocol) (sent []string, rejected []int) {
			s := Sender{Protocol: p}
			if err := s.Use(&Formats{In: format, Out: format}); err != nil {
				t.Fatal(err)
			}
			out, err := s.Convert(recs, &frame.Meta{}, func(r rows.Reject) error {
				rejected = append(rejected, r.Index)
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			for _, text := range out.All() {
				sent = append(sent, string(text))
			}
			return sent, rejected
		}
		sent, rejected := convert(p)
		wantSent, wantRejected := convert(careful)
		if !reflect.DeepEqual(sent, wantSent) || !reflect.DeepEqual(rejected, wantRejected) {
			t.Fatalf("sent %q and rejected %v, want %q and %v", sent, rejected, wantSent, wantRejected)
		}
	})
}
