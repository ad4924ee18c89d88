package pack

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"
)

// Go has no packers for these two. Each holds the line "a".
const (
	xzOfA = "\xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x0c\x00\x00\x00\x8f\x98\x41\x9c" +
		"\x01\x00\x01\x61\x0a\x00\x00\x00\x13\x47\x3f\xb8\x93\x9d\x45\xd4\x00\x01\x1a\x02\xdc\x2e\xa5\x7e" +
		"\x1f\xb6\xf3\x7d\x01\x00\x00\x00\x00\x04\x59\x5a"
	bzip2OfA = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\x63\x3e\xd6\xe2\x00\x00\x00\xc1\x00\x00\x10\x20\x00\x20" +
		"\x00\x21\x00\x82\xb1\x77\x24\x53\x85\x09\x06\x33\xed\x6e\x20"
)

// Bytes that are not packed pass as they are, and nothing makes it panic.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		"", "\x1f", "BZh", "text\n", "BZh91AY&SY is text", "PK\x03\x04", "P*M\x18\x00\x00\x00\x00\x04\x22\x4d\x18", "\x28\xb5\x2f\xfd\x00\x58\x09\x00\x00a",
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x4b\xe4\x02\x00\x07\xa1\xea\xdd\x02\x00\x00\x00", // gzip
		xzOfA, bzip2OfA,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := io.ReadAll(io.LimitReader(NewReader(bytes.NewReader(data)), 1<<24))
		packed, undecided := Sniff(data)
		plain := !packed && (!undecided || !isBrokenMagic(data))
		if plain && (err != nil || !bytes.Equal(got, data)) {
			t.Errorf("%q, %v", got, err)
		}
		got, err = io.ReadAll(io.LimitReader(NewText(bytes.NewReader(data)), 1<<24))
		if plain && Check(data) == nil && (err != nil || !bytes.Equal(got, data)) {
			t.Errorf("as text: %q, %v", got, err)
		}
		isControl := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
		isText := utf8.Valid(data) && !bytes.ContainsFunc(data, isControl)
		// The ten letters that start bzip2 are text, and so may be the checksum behind them.
		if isText && !bytes.Contains(data, []byte("1AY&SY")) && (packed || Check(data) != nil) {
			t.Error("text is taken for something else")
		}
	})
}

// What the standard library reads as gzip is read the same.
func FuzzGzip(f *testing.F) {
	f.Add(slices.Concat(gzipped("a\n", gzip.Header{Name: "n", Comment: "c", Extra: []byte("x")}), gzipped("b", gzip.Header{})))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := io.ReadAll(NewReader(bytes.NewReader(data)))
		z, theirErr := gzip.NewReader(bytes.NewReader(data))
		// The library is alone in allowing flags that the format reserves.
		if theirErr != nil || err != nil && strings.Contains(err.Error(), "invalid header") {
			return
		}
		if want, theirErr := io.ReadAll(z); theirErr == nil && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("%q, %v; want %q", got, err, want)
		}
	})
}

func gzipped(text string, header gzip.Header) []byte {
	var b bytes.Buffer
	z := gzip.NewWriter(&b)
	z.Header = header
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return b.Bytes()
}

// A file that is still being written must not look whole or damaged, however its bytes arrive.
func TestEveryStartOfAStreamIsCutShort(t *testing.T) {
	const text = "a\n"
	z, _ := zstd.NewWriter(nil)
	for name, data := range map[string][]byte{
		"gzip":      gzipped(text, gzip.Header{Name: "name", Comment: "comment", Extra: []byte("extra")}),
		"twice":     gzipped(string(z.EncodeAll([]byte(text), nil)), gzip.Header{}),
		"zstd":      z.EncodeAll([]byte(text), nil),
		"xz":        []byte(xzOfA),
		"bzip2":     []byte(bzip2OfA),
		"skippable": []byte("\x5a\x2a\x4d\x18\x03\x00\x00\x00abc"),
	} {
		// Until its magic is whole, bzip2 could be a few letters of text.
		for size := max(4, bytes.Index(data, []byte("SY"))+2); size <= len(data); size++ {
			got, err := io.ReadAll(NewText(iotest.OneByteReader(bytes.NewReader(data[:size]))))
			if whole := size == len(data); !strings.HasPrefix(text, string(got)) || whole && err != nil || !whole && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%d bytes of %s give %q, %v", size, name, got, err)
			}
		}
	}
}

func TestKinds(t *testing.T) {
	for head, want := range map[string]string{
		"7z\xbc\xaf\x27\x1c\x00\x04": "7z x -so FILE",
		"\x1f\x9d\x90\x31":           "gzip -dc",
		"LZIP\x01\x0e":               "lzip -dc",
		"PAR1\x15\x04":               "read_parquet",
		"PK\x05\x06\x00":             "unzip -p FILE",
		"]\x00\x00\x80\x00\x09\x00\x00\x00\x00\x00\x00\x00\x00": "--format=lzma",
		// These are UTF-32 and records that end in NUL.
		"]\x00\x00\x000\x00\x00\x000\x00\x00\x000\x00\x00\x00": "",
		strings.Repeat("ustar\x0000", 100):                     "",
		strings.Repeat("\x00", 600):                            "",
	} {
		_, err := io.ReadAll(NewText(iotest.OneByteReader(strings.NewReader(head))))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v", head, err)
		}
	}
}
