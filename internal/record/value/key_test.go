package value_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"shellstreaming/internal/record/value"
)

// plainNumberKey is the key of a number that is not zero, made in the simplest way. Notes hold such bytes.
func plainNumberKey(negative bool, digits string, exponent int) []byte {
	key := binary.BigEndian.AppendUint32([]byte{3, 3}, uint32(exponent)^1<<31)
	key = append(append(key, strings.TrimRight(digits, "0")...), 0)
	if negative {
		for i := range key {
			key[i] = ^key[i]
		}
		key[0], key[1] = 3, 1
	}
	return key
}

func checkKey(t *testing.T, v value.Value, want []byte) {
	t.Helper()
	if got := v.AppendKey([]byte("x")); string(got) != "x"+string(want) {
		t.Fatalf("the key of the %s %q is %x, and should be %x", v.Kind(), v, got[1:], want)
	}
	whole, _ := value.ParseNumber(strconv.AppendFloat(nil, v.Float(), 'f', -1, 64))
	back, ok := value.FromKey(want)
	if ok != (v.Kind() != value.Float || whole.Kind() == value.Int) || ok && !bytes.Equal(back.AppendKey(nil), want) {
		t.Fatalf("the key of the %s %q gives back %q, %v", v.Kind(), v, back, ok)
	}
}

// checkKeys checks the keys of n, of two floats that are made from n, and of text.
func checkKeys(t *testing.T, n int64, places uint8, text []byte) {
	t.Helper()
	escaped := bytes.ReplaceAll(text, []byte{0}, []byte{0, 1})
	checkKey(t, value.OfUntyped(text), fmt.Appendf(nil, "\x05%s\x00\x00", escaped))
	if n == 0 {
		checkKey(t, value.OfInt(0), []byte{3, 2})
		return
	}
	digits := strings.TrimPrefix(strconv.FormatInt(n, 10), "-")
	checkKey(t, value.OfInt(n), plainNumberKey(n < 0, digits, len(digits)-1))
	for _, f := range []float64{float64(n) / math.Pow10(int(places%24)), math.Float64frombits(uint64(n))} {
		mantissa, power, _ := strings.Cut(strconv.FormatFloat(math.Abs(f), 'e', -1, 64), "e")
		if exponent, err := strconv.Atoi(power); err == nil && f != 0 {
			checkKey(t, value.OfFloat(f), plainNumberKey(f < 0, strings.Replace(mantissa, ".", "", 1), exponent))
		}
	}
}

func TestKeysKeepTheirBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 30_000 {
		text := bytes.Repeat([]byte{"\x01a\x80\xff"[i%4]}, random.IntN(40))
		if at := random.IntN(80); at < len(text) {
			text[at] = 0
		}
		n := int64(random.Uint64()) >> random.IntN(64)
		round := int64(math.Pow10(random.IntN(19)))
		for _, n := range []int64{n, n / round * round, round + int64(i%3-1)} {
			checkKeys(t, n, uint8(random.IntN(24)), text)
		}
	}
}

func FuzzKeys(f *testing.F) {
	f.Add(int64(math.MinInt64), uint8(3), []byte("a\x00b"))
	f.Add(int64(1999), uint8(2), []byte("/index.html"))
	f.Fuzz(checkKeys)
}

func BenchmarkAppendKey(b *testing.B) {
	for name, v := range map[string]value.Value{
		"int": value.OfInt(200), "long int": value.OfInt(1700000000123), "float": value.OfFloat(19.99),
		"word": value.OfString([]byte("GET")), "name": value.OfString([]byte("user12345")), "path": value.OfString([]byte("/api/v1/items/12345/reviews")),
	} {
		b.Run(name, func(b *testing.B) {
			var key []byte
			for b.Loop() {
				key = v.AppendKey(key[:0])
			}
		})
	}
}
