package quantile_test

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact/exacttest"
	"shellstreaming/internal/stage/window/aggregate/quantile"
)

func percent(t testing.TB, text string) quantile.Percent {
	p, err := quantile.ParsePercent(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func samplesOf(numbers string) *quantile.Samples {
	s := new(quantile.Samples)
	for text := range strings.FieldsSeq(numbers) {
		s.Add(exacttest.Number(text))
	}
	return s
}

var chunkBuffer = make([]byte, 33<<10)

func pour(t testing.TB, s *quantile.Samples, p *quantile.Pile) {
	if err := s.Chunks(chunkBuffer, p.ReadChunk); err != nil {
		t.Fatal(err)
	}
}

func expectOfPile(t *testing.T, p *quantile.Pile, text string, want value.Value) {
	t.Helper()
	if got, err := p.Percentile(percent(t, text)); got != want || err != nil {
		t.Fatalf("p%s of the pile is %v, %v; want %v", text, got, err, want)
	}
}

func TestPercentilesAsWritten(t *testing.T) {
	var hundred strings.Builder
	for i := range 100 {
		fmt.Fprintln(&hundred, i+1)
	}
	for _, c := range []struct{ numbers, percent, want string }{
		{"", "50", "null"},
		{"-0", "99", "0"},
		{hundred.String(), "95", "95.05"},
		{hundred.String(), "99.9", "99.901"},
		{"0.1 0.2", "50", "0.15"},
		{"1700000000000000003 1700000000000000001 1700000000000000002", "50", "1700000000000000002"},
		{"1700000000000000001 1700000000000000002", "50", "1700000000000000001.5"},
		{"-9223372036854775808 9223372036854775807", "50", "-0.5"},
		{"18446744073709551615 18446744073709551614", "100", "18446744073709551615"},
		{"1e300 3e300", "50", "2e+300"},
	} {
		if got := samplesOf(c.numbers).Percentile(percent(t, c.percent)).AppendJSON(nil); string(got) != c.want {
			t.Errorf("p%s of %s is %s, want %s", c.percent, c.numbers, got, c.want)
		}
	}
}

type number struct {
	rat   *big.Rat
	vague bool
}

// sorted puts a float before an equal integer.
func sorted(values []value.Value) []number {
	var floats, integers []number
	for _, v := range values {
		if exacttest.IsVague(v) {
			floats = append(floats, number{exacttest.Rat(v), true})
		} else {
			integers = append(integers, number{exacttest.Rat(v), false})
		}
	}
	return slices.SortedStableFunc(slices.Values(append(floats, integers...)), func(a, b number) int { return a.rat.Cmp(b.rat) })
}

func interpolate(numbers []number, percent string) number {
	position, _ := new(big.Rat).SetString(percent)
	position.Mul(position, big.NewRat(int64(len(numbers)-1), 100))
	rank := new(big.Int).Quo(position.Num(), position.Denom()).Int64()
	if position.IsInt() {
		return numbers[rank]
	}
	a, b := numbers[rank], numbers[rank+1]
	x := new(big.Rat).Sub(b.rat, a.rat)
	x.Mul(x, position.Sub(position, big.NewRat(rank, 1)))
	return number{x.Add(x, a.rat), a.vague || b.vague}
}

func TestAgainstASort(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var all, merged, part quantile.Samples
	piles := []*quantile.Pile{quantile.NewPile(0), quantile.NewPile(60 << 10), quantile.NewPile(1 << 20)}
	for range 400 {
		values := exacttest.Numbers(r, 1+r.IntN(2<<r.IntN(11)))
		pile := piles[r.IntN(len(piles))]
		for _, v := range values {
			all.Add(v)
		}
		for done, i := range r.Perm(len(values)) {
			part.Add(values[i])
			if r.IntN(100) == 0 || done == len(values)-1 {
				merged.Merge(&part)
				pour(t, &part, pile)
				part.Reset()
			}
			if r.IntN(1000) == 0 { // a question on the way must change no later answer
				expectOfPile(t, pile, "50", merged.Percentile(percent(t, "50")))
			}
		}
		numbers := sorted(values)
		for _, text := range []string{"50", "0", "100", "99.9", fmt.Sprint(r.IntN(100)), fmt.Sprintf("%.16f", r.Float64()*100)} {
			got, want := all.Percentile(percent(t, text)), interpolate(numbers, text)
			exacttest.Expect(t, "p"+text, got, want.rat, want.vague)
			if other := merged.Percentile(percent(t, text)); other != got {
				t.Fatalf("p%s is %v in one order and %v in another", text, got, other)
			}
			expectOfPile(t, pile, text, got)
		}
		all.Reset()
		merged = quantile.Samples{}
		pile.Reset()
	}
}

// TestEveryRank finds each of some integers that floats cannot tell apart, and the point halfway to the next.
func TestEveryRank(t *testing.T) {
	for _, start := range []string{"1700000000000000", "-9223372036854775", "1" + strings.Repeat("0", 22)} {
		var s quantile.Samples
		var values []value.Value
		for _, i := range rand.New(rand.NewPCG(2, 2)).Perm(251) {
			values = append(values, exacttest.Number(fmt.Sprintf("%s%03d", start, 700+i)))
			s.Add(values[len(values)-1])
		}
		pile := quantile.NewPile(0)
		pour(t, &s, pile)
		numbers := sorted(values)
		for i := 0; i <= 1000; i += 2 {
			text := fmt.Sprintf("%d.%d", i/10, i%10)
			got := s.Percentile(percent(t, text))
			if written, _ := new(big.Rat).SetString(got.String()); written.Cmp(interpolate(numbers, text).rat) != 0 {
				t.Fatalf("p%s is %v", text, got)
			}
			if i%10 == 0 {
				expectOfPile(t, pile, text, got)
			}
		}
		pile.Reset()
	}
}

func TestSizeFollowsDistinctValues(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	var s quantile.Samples
	for range 200_000 {
		s.Add(value.OfInt(r.Int64N(500)))
	}
	stored := 0
	err := s.Chunks(nil, func(chunk []byte) error { stored += len(chunk); return nil })
	if s.Size() > 500*64 || stored > 500*4 || err != nil {
		t.Errorf("500 distinct values take %d bytes, and %d when stored: %v", s.Size(), stored, err)
	}
}

func TestChunksAreSmall(t *testing.T) {
	var s, back quantile.Samples
	for i := range 50_001 {
		s.Add(value.OfInt(int64(i)))
	}
	err := s.Chunks(nil, func(chunk []byte) error {
		if len(chunk) > 33<<10 || !back.ReadChunk(chunk) {
			return fmt.Errorf("a bad chunk of %d bytes", len(chunk))
		}
		return nil
	})
	if got := back.Percentile(percent(t, "50")); got != value.OfInt(25_000) || err != nil {
		t.Errorf("the median is %v: %v", got, err)
	}
}

func TestCountsBeyond32Bits(t *testing.T) {
	for _, repeated := range []string{"7", "1700000000000000001"} {
		s := samplesOf(repeated + " " + repeated + " -1")
		for range 39 {
			var twin quantile.Samples
			twin.Merge(s)
			s.Merge(&twin)
		}
		pile := quantile.NewPile(0)
		pour(t, s, pile)
		for text, want := range map[string]string{"33.3333": "-1", "33.3334": repeated, "100": repeated} {
			if got := s.Percentile(percent(t, text)); got.String() != want {
				t.Errorf("p%s is %v, want %s", text, got, want)
			}
			expectOfPile(t, pile, text, exacttest.Number(want))
		}
		pile.Reset()
	}
}

func TestPileSaysWhenItCannotSpill(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	var s quantile.Samples
	for i := range 1000 {
		s.Add(value.OfInt(int64(i)))
	}
	pile := quantile.NewPile(0)
	defer pile.Reset()
	added := s.Chunks(nil, pile.ReadChunk)
	_, asked := pile.Percentile(percent(t, "50"))
	if err := cmp.Or(added, asked); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("the error is %v", err)
	}
}

var storedChunks = map[string]string{
	"3 -1":                   "601f",
	"19.99":                  "c28527",
	"1e-9":                   "0495d626e80b2e113e",
	"9007199254740993":       "060100000000002000",
	"18446744073709551616":   "8805" + hex.EncodeToString([]byte("18446744073709551616")),
	strings.Repeat("1 ", 99): "3063",
}

func TestStoredFormNeverChanges(t *testing.T) {
	for numbers, stored := range storedChunks {
		s, got := samplesOf(numbers), ""
		err := s.Chunks(nil, func(chunk []byte) error { got += hex.EncodeToString(chunk); return nil })
		if got != stored || err != nil {
			t.Errorf("%q is stored as %s, %v; want %s", numbers, got, err, stored)
		}
		chunk, _ := hex.DecodeString(stored)
		var back quantile.Samples
		if p := percent(t, "25"); !back.ReadChunk(chunk) || back.Percentile(p) != s.Percentile(p) {
			t.Errorf("%s is not read as %q", stored, numbers)
		}
	}
}

func TestDamagedChunks(t *testing.T) {
	for what, stored := range map[string]string{
		"a head cut short": "80", "a float cut short": "0400", "infinity": "04000000000000f07f", "an unknown form": "0a",
		"no count": "30", "a count of 0": "3000", "a count of 2^32": "308080808010", "a letter for digits": "2878",
	} {
		chunk, _ := hex.DecodeString(stored)
		if new(quantile.Samples).ReadChunk(chunk) || !errors.Is(quantile.NewPile(0).ReadChunk(chunk), quantile.ErrDamaged) {
			t.Errorf("%s was read", what)
		}
	}
}

func FuzzReadChunk(f *testing.F) {
	for _, stored := range storedChunks {
		chunk, _ := hex.DecodeString(stored)
		f.Add(chunk)
	}
	f.Fuzz(func(t *testing.T, chunk []byte) {
		var s quantile.Samples
		if !s.ReadChunk(chunk) {
			return
		}
		pile := quantile.NewPile(0)
		defer pile.Reset()
		pour(t, &s, pile)
		for _, text := range []string{"0", "37.5", "100"} {
			want := s.Percentile(percent(t, text))
			if math.IsNaN(want.Float()) || want.IsNull() != (len(chunk) == 0) {
				t.Fatalf("p%s is %v", text, want)
			}
			expectOfPile(t, pile, text, want)
		}
	})
}

func TestParsePercent(t *testing.T) {
	for _, text := range []string{"", ".", ".5", "5.", "-1", "+1", "101", "100.1", "1e1", "1_0", "9.9.9", " 5", "1845", "0.00000000000000001"} {
		if _, err := quantile.ParsePercent(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
	if percent(t, "05") != percent(t, "5.000000000000000000000") {
		t.Error("zeros make a difference")
	}
}

func FuzzParsePercent(f *testing.F) {
	for _, text := range []string{"0", "95", "99.9", "100.0", "0.0000000000000001"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := quantile.ParsePercent(text)
		if err != nil {
			return
		}
		want, ok := new(big.Rat).SetString(text)
		if !ok {
			t.Fatalf("%q was taken", text)
		}
		exacttest.Expect(t, "p"+text+" of 0 and 100", samplesOf("0 100").Percentile(p), want, false)
	})
}

// BenchmarkSamples gives the time for each value, of adding it to a group and of asking the group for a percentile.
func BenchmarkSamples(b *testing.B) {
	for _, c := range []struct{ size, distinct int }{{30, 2000}, {1e6, 2000}, {1e4, 1e9}, {1e6, 1e9}} {
		b.Run(fmt.Sprintf("%d of %d", c.size, c.distinct), func(b *testing.B) {
			r, p := rand.NewPCG(4, 4), percent(b, "95")
			for done := 0; done < b.N; done += c.size {
				var s quantile.Samples
				for range c.size {
					s.Add(value.OfInt(int64(r.Uint64() >> 32 * uint64(c.distinct) >> 32)))
				}
				s.Percentile(p)
			}
		})
	}
}

// BenchmarkPile gives the time for each value, of storing it, piling it up and finding one percentile.
func BenchmarkPile(b *testing.B) {
	r, pile := rand.New(rand.NewPCG(5, 5)), quantile.NewPile(16<<20)
	defer pile.Reset()
	var s quantile.Samples
	for done := 0; done < b.N; done += 4000 {
		s.Reset()
		for range 4000 {
			s.Add(value.OfFloat(r.Float64() * 1000))
		}
		pour(b, &s, pile)
	}
	if _, err := pile.Percentile(percent(b, "95")); err != nil {
		b.Fatal(err)
	}
}
