package pack

import (
	"bytes"
	"io"
	"testing"
)

// FuzzTornMember checks that a mended file is whole, and holds all that could be read before.
func FuzzTornMember(f *testing.F) {
	for _, p := range []*Packing{gzipPacking, zstdPacking} {
		whole := p.Pack(p.Pack(nil, []byte("one\n")), []byte("two two two two\n"))
		f.Add(whole, p == gzipPacking)
		f.Add(whole[:len(whole)-5], p == gzipPacking)
	}
	f.Fuzz(func(t *testing.T, data []byte, isGzip bool) {
		p, file := zstdPacking, bytes.NewReader(data)
		if isGzip {
			p = gzipPacking
		}
		_, err := p.TailOf(file, 0, file.Size(), 1)
		start, text, torn := p.TornMember(file, file.Size(), err)
		if !torn {
			return
		}
		if _, err := unpackAll(p, data[:start]); err != nil {
			return // Damage before the last whole member is not looked for.
		}
		want, _ := unpackAll(p, data)
		if got, err := unpackAll(p, p.Pack(data[:start:start], text)); got != want || err != nil {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	})
}

// unpackAll returns what can be read of the members in data.
func unpackAll(p *Packing, data []byte) (string, error) {
	r, err := p.Unpack(bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}
