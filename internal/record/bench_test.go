package record_test

import (
	"strings"
	"testing"

	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/recordtest"
)

func eachSample(b *testing.B, run func(*testing.B, recordtest.Example)) {
	for name, s := range recordtest.Samples(b) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(s.Line)))
			run(b, s)
		})
	}
}

func BenchmarkCut(b *testing.B) {
	eachSample(b, func(b *testing.B, s recordtest.Example) {
		const lines = 1000
		text, c := []byte(strings.Repeat(s.Line, lines)), cut.NewCutter(s.Format, 0)
		for range b.N/lines + 1 {
			if p, err := c.Cut(text, cut.More); err != nil || p.Records.Count != lines {
				b.Fatal(p.Rejects, err)
			}
		}
	})
}

func BenchmarkField(b *testing.B) {
	eachSample(b, func(b *testing.B, s recordtest.Example) {
		x, err := s.Format.Fields(s.Field)
		for rec := []byte(s.Line); err == nil && b.Loop(); {
			_, err = x.Read(rec, nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	})
}

func benchmarkEncoder(b *testing.B, to encode.Notation) {
	eachSample(b, func(b *testing.B, s recordtest.Example) {
		var out []byte
		e := encode.New(encode.Options{To: to, Guard: true})
		err := e.SetFormat(s.Format)
		for rec := []byte(s.Line); err == nil && b.Loop(); {
			out, err = e.Append(out[:0], rec, nil)
		}
		if err != nil {
			b.Fatal(err)
		}
	})
}

func BenchmarkToJSON(b *testing.B) { benchmarkEncoder(b, encode.JSON) }

func BenchmarkToCSV(b *testing.B) { benchmarkEncoder(b, encode.CSV) }
