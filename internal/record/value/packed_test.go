package value_test

import (
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record/value"
)

func TestAPackedValueComesBackTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := anyValue().Draw(t, "v")
		packed := v.AppendPacked(nil)
		if got, rest, ok := value.Unpack(append(packed, "rest"...)); !ok || got != v || string(rest) != "rest" {
			t.Fatalf("%#v came back as %#v, before %q", v, got, rest)
		}
		for n := range packed {
			if _, _, ok := value.Unpack(packed[:n]); ok {
				t.Fatalf("%d of the %d bytes of %#v were taken for all", n, len(packed), v)
			}
		}
	})
}

func FuzzUnpack(f *testing.F) {
	for _, v := range []value.Value{{}, value.OfInt(-1), value.OfFloat(0.5), value.OfUntyped([]byte("a")), value.OfUnix(1, 2, 3600)} {
		f.Add(v.AppendPacked(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		v, _, ok := value.Unpack(data)
		if again, _, _ := value.Unpack(v.AppendPacked(nil)); ok && again != v {
			t.Errorf("%#v came back as %#v", v, again)
		}
	})
}
