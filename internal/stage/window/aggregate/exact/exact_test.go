package exact_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
	"shellstreaming/internal/stage/window/aggregate/exact/exacttest"
)

func sumsOf(numbers string) (sum, squares *exact.Sum, n int64) {
	sum, squares = new(exact.Sum), new(exact.Sum)
	for text := range strings.FieldsSeq(numbers) {
		sum.Add(exacttest.Number(text))
		squares.AddSquare(exacttest.Number(text))
		n++
	}
	return sum, squares, n
}

func TestResultsAsWritten(t *testing.T) {
	for _, c := range []struct{ numbers, want string }{ // the sum, the mean and the standard deviation
		{"", "0 null null"},
		{"-0", "0 0 null"},
		{"0.1 0.2", "0.3 0.15 0.07071067811865475"},
		{"19.99 19.99 19.99", "59.97 19.99 0"},
		{"1 2 3", "6 2 1"},
		{"1000000000.1 1000000000.2 1000000000.3", "3000000000.6 1000000000.2 0.1"},
		{"9223372036854775807 9223372036854775807", "18446744073709551614 9223372036854775807 0"},
		{"100000000000000000000000 1 2", "100000000000000000000003 3.333333333333333e+22 5.773502691896258e+22"},
		{"1e300 2", "1e+300 5e+299 7.071067811865476e+299"},
		{"1e300 0.5 -1e300", "0.5 0.16666666666666666 1e+300"},
		{"1e308 1e308", "2e+308 1e+308 0"},
		{"-5e-324 0 0", "-5e-324 0 5e-324"},
	} {
		sum, squares, n := sumsOf(c.numbers)
		got := append(sum.Value().AppendJSON(nil), ' ')
		got = append(exact.Mean(sum, n).AppendJSON(got), ' ')
		got = exact.StdDev(sum, squares, n).AppendJSON(got)
		if string(got) != c.want {
			t.Errorf("%s: got %s, want %s", c.numbers, got, c.want)
		}
	}
}

// scatter adds the numbers in a random order, through merges and the stored form.
func scatter(t *testing.T, r *rand.Rand, numbers []value.Value, add func(*exact.Sum, value.Value)) *exact.Sum {
	var parts [3]exact.Sum
	for _, i := range r.Perm(len(numbers)) {
		part := &parts[r.IntN(len(parts))]
		add(part, numbers[i])
		if r.IntN(8) == 0 {
			rest, ok := part.Read(append(part.Append(nil), "rest"...))
			if !ok || string(rest) != "rest" {
				t.Fatalf("%v: Read gave %q, %v", numbers, rest, ok)
			}
		}
	}
	total := new(exact.Sum)
	for i := range parts {
		before := parts[i].Append(nil)
		total.Merge(&parts[i])
		if !bytes.Equal(parts[i].Append(nil), before) {
			t.Fatalf("%v: Merge changed its argument", numbers)
		}
	}
	for i := range parts {
		add(&parts[i], exacttest.Number("123456789012345678901234567890")) // this shows in total if they share memory
	}
	return total
}

func TestAgainstRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 4000 {
		numbers := exacttest.Numbers(r, 2+r.IntN(1<<r.IntN(6)))
		n := int64(len(numbers))
		var sum, squares exact.Sum
		total := new(big.Rat)
		for _, v := range numbers {
			sum.Add(v)
			squares.AddSquare(v)
			total.Add(total, exacttest.Rat(v))
		}
		mean, variance := new(big.Rat).Quo(total, big.NewRat(n, 1)), new(big.Rat)
		for _, v := range numbers {
			d := new(big.Rat).Sub(exacttest.Rat(v), mean)
			variance.Add(variance, d.Mul(d, d))
		}
		variance.Quo(variance, big.NewRat(n-1, 1))
		root := new(big.Float).SetPrec(3000).SetRat(variance)
		deviation, _ := root.Sqrt(root).Float64()

		vague := slices.ContainsFunc(numbers, exacttest.IsVague)
		exacttest.Expect(t, "the sum", sum.Value(), total, vague)
		exacttest.Expect(t, "the mean", exact.Mean(&sum, n), mean, vague)
		if got := exact.StdDev(&sum, &squares, n); got.Float() != deviation {
			t.Fatalf("%v: the standard deviation is %v, want %v", numbers, got, deviation)
		}

		sum2, squares2 := scatter(t, r, numbers, (*exact.Sum).Add), scatter(t, r, numbers, (*exact.Sum).AddSquare)
		if !bytes.Equal(squares.Append(sum.Append(nil)), squares2.Append(sum2.Append(nil))) ||
			sum.Value() != sum2.Value() || exact.Mean(&sum, n) != exact.Mean(sum2, n) ||
			exact.StdDev(&sum, &squares, n) != exact.StdDev(sum2, squares2, n) {
			t.Fatalf("%v: the order matters", numbers)
		}
	}
}

// TestFloatsCountAsWritten compares the stored digits of a float with those that it is written with.
func TestFloatsCountAsWritten(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for range 200_000 {
		zeros := r.IntN(53) // a mantissa that ends in zeros can lie halfway between two decimals
		f := math.Ldexp(float64((1<<52|r.Int64N(1<<52))>>zeros<<zeros+r.Int64N(3)-1), r.IntN(80)-70)
		digits, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
		digits = strings.Replace(digits, ".", "", 1)
		exponent, _ := strconv.Atoi(power)
		magnitude, _ := new(big.Int).SetString(digits, 10)
		want := append(binary.AppendVarint(nil, int64(exponent+1-len(digits))), byte(len(magnitude.Bytes())<<2))

		var sum exact.Sum
		sum.Add(value.OfFloat(f))
		if got := sum.Append(nil); !bytes.Equal(got, append(want, magnitude.Bytes()...)) {
			t.Fatalf("%v is stored as %x", f, got)
		}
	}
}

// TestMeanNearATie divides so that the result is halfway between two floats, or misses that by a hair.
func TestMeanNearATie(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		scale := 1 + r.Int64N(1<<r.IntN(52))
		n := scale << (2 + r.IntN(9))
		total := new(big.Int).Mul(big.NewInt(1<<53|r.Int64N(1<<53)|1), big.NewInt(scale))
		total.Add(total, big.NewInt(r.Int64N(3)-1))
		var digits, sum exact.Sum
		digits.Add(exacttest.Number(total.String()))
		sum.Read(digits.Append(nil)) // this brings it into 128 bits
		exacttest.Expect(t, "the mean", exact.Mean(&sum, n), new(big.Rat).SetFrac(total, big.NewInt(n)), false)
	}
}

func TestBetween(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 5000 {
		ends := exacttest.Numbers(r, 2)
		step := int64(math.Pow10(r.IntN(19)))
		fraction := r.Int64N(int64(exact.One)) / step * step
		want := new(big.Rat).Sub(exacttest.Rat(ends[1]), exacttest.Rat(ends[0]))
		want.Mul(want, big.NewRat(fraction, int64(exact.One))).Add(want, exacttest.Rat(ends[0]))
		vague := exacttest.IsVague(ends[0]) || fraction != 0 && exacttest.IsVague(ends[1])

		got := exact.Between(ends[0], ends[1], exact.Fraction(fraction))
		exacttest.Expect(t, "the result", got, want, vague)
		if written, _ := new(big.Rat).SetString(got.String()); !vague && math.Abs(got.Float()) > 1<<53 && written.Cmp(want) != 0 {
			t.Fatalf("%v, %d: %v has lost digits", ends, fraction, got)
		}
	}
}

var storedSums = map[string]string{
	"":                     "0000",
	"1.5 -1.5":             "0000",
	"1200":                 "04040c",
	"-19.99":               "030907cf",
	"1e300":                "d8040601",
	"18446744073709551616": "0024010000000000000000",
	"1e40 0.1":             "014a0125dfa371a19e6f7cb54395ca0000000001",
}

func TestStoredFormNeverChanges(t *testing.T) {
	for numbers, stored := range storedSums {
		sum, _, _ := sumsOf(numbers)
		if got := hex.EncodeToString(sum.Append(nil)); got != stored {
			t.Errorf("%q is stored as %s, want %s", numbers, got, stored)
		}
		data, _ := hex.DecodeString(stored)
		var back exact.Sum
		if _, ok := back.Read(data); !ok || back.Value() != sum.Value() {
			t.Errorf("%s is read as %v, %v; want %v", stored, back.Value(), ok, sum.Value())
		}
		for end := range data {
			if _, ok := back.Read(data[:end]); ok {
				t.Errorf("%x is cut short, and was read", data[:end])
			}
		}
	}
}

func TestUsualSumsNeedNoHeap(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		var sum, squares exact.Sum
		for _, v := range []value.Value{value.OfInt(7), value.OfFloat(19.99), value.OfFloat(0.125)} {
			sum.Add(v)
			squares.AddSquare(v)
		}
		var buf [32]byte
		sum.Read(sum.Append(buf[:0]))
		sum.Value()
		exact.Mean(&sum, 3)
		exact.StdDev(&sum, &squares, 3)
	})
	if size := unsafe.Sizeof(exact.Sum{}); allocations != 0 || size > 32 {
		t.Errorf("%v allocations, and a Sum has %d bytes", allocations, size)
	}
}

func FuzzRead(f *testing.F) {
	for _, stored := range storedSums {
		data, _ := hex.DecodeString(stored)
		f.Add(data)
		f.Add(append(data, data...))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var sum, squares, back exact.Sum
		rest, ok := sum.Read(data)
		if !ok {
			return
		}
		// Damaged data can end in zeros, which take its exponent past the limit when it is stored again.
		if _, ok := back.Read(sum.Append(nil)); ok && back.Value() != sum.Value() {
			t.Fatalf("%v comes back as %v", sum.Value(), back.Value())
		}
		squares.Read(rest)
		for _, v := range []value.Value{sum.Value(), exact.Mean(&sum, 3), exact.StdDev(&sum, &squares, 3)} {
			if _, err := value.ParseJSON(v.AppendJSON(nil)); err != nil || v.IsNull() {
				t.Fatalf("%v is no number: %v", v, err)
			}
		}
	})
}

func BenchmarkSum(b *testing.B) {
	r := rand.New(rand.NewPCG(4, 4))
	for name, draw := range map[string]func() value.Value{
		"ints":   func() value.Value { return value.OfInt(r.Int64N(100000)) },
		"prices": func() value.Value { return value.OfFloat(float64(r.IntN(100000)) / 100) },
		"floats": func() value.Value { return value.OfFloat(r.Float64() * 1000) },
	} {
		var numbers [1024]value.Value
		var sum, squares, scratch exact.Sum
		for i := range numbers {
			numbers[i] = draw()
			sum.Add(numbers[i])
			squares.AddSquare(numbers[i])
		}
		var buf []byte
		for operation, do := range map[string]func(v value.Value){
			"Add":       scratch.Add,
			"AddSquare": new(exact.Sum).AddSquare,
			"Value":     func(value.Value) { sum.Value() },
			"Mean":      func(value.Value) { exact.Mean(&sum, 1023) },
			"StdDev":    func(value.Value) { exact.StdDev(&sum, &squares, 1024) },
			"Between":   func(v value.Value) { exact.Between(v, numbers[0], exact.One/20) },
			"Store":     func(value.Value) { buf = sum.Append(buf[:0]); scratch.Read(buf) },
		} {
			b.Run(name+"/"+operation, func(b *testing.B) {
				for i := range b.N {
					do(numbers[i%len(numbers)])
				}
			})
		}
	}
}
