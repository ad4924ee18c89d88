package frame

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"
)

// The frames of testdata/v1.frames, which must open for ever.
var (
	sampleOrigin = Origin{Source: 0x1122334455667788, ID: 0x99, Epoch: 2, Base: 10}
	sampleHeader = Header{
		Format: json.RawMessage(`{"syntax":"lines"}`), Root: "r", Stages: []Stage{{Tool: "ss-source", Host: "h", PID: 7}},
		Feeds: []Feed{{ID: "r", Sources: 1}}, Lanes: []Lane{{Source: sampleOrigin.Source}},
		Skip: []Place{{Origin: sampleOrigin, Range: Range{0, 10}}},
	}
	sampleBatches = []Batch{
		{
			Meta:    Meta{Place: Place{sampleOrigin, "", Range{10, 12}}, File: "a.log", Host: "h", Line: 11, Exact: true, Input: 3, Pending: true, Unsaved: 1},
			Records: Lines([]byte("one\ntwo\n")),
		},
		{
			Meta:    Meta{Place: Place{sampleOrigin, "1/2", Range{12, 14}}, Window: &Window{Start: "0", End: "2", Counted: true, Keyed: true, Key: "5", KeyJSON: "5"}},
			Records: Records{Data: []byte("a\nb\nc\n"), Count: 2, Lens: []uint32{4, 2}},
		},
		{Meta: Meta{Place: Place{sampleOrigin, "", Range{14, 15}}, InputDone: true, Quiet: time.Second, Last: true, Alone: true}, Records: Lines([]byte{})},
	}
)

func sample() []byte {
	var buf bytes.Buffer
	w := NewWriter(&buf)
	w.Start()
	_ = WriteJSON(w, KindHeader, sampleHeader)
	for _, b := range sampleBatches {
		_ = w.Batch(&b)
	}
	_ = WriteJSON(w, KindEnd, End{Status: Complete})
	_ = w.Flush()
	return buf.Bytes()
}

// readAll returns a stream's header and batches, and an error unless it reaches the end frame.
func readAll(src io.Reader) (h *Header, batches []Batch, err error) {
	r := NewReader(src)
	r.Limit = 4 << 20
	if err := r.Start(); err != nil {
		return nil, nil, err
	}
	for {
		f, err := r.Next()
		if err != nil {
			return h, batches, err
		}
		switch f.Kind {
		case KindEnd:
			return h, batches, nil
		case KindHeader:
			h, err = Decode[Header](f)
		case KindBatch:
			var b *Batch
			b, err = r.Batch(f)
			if err == nil {
				k := b.Keep()
				batches = append(batches, Batch{Meta: k.Meta, Records: k.Records, More: k.More})
			}
		}
		if err != nil {
			return h, batches, err
		}
	}
}

func TestVersion1Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.frames")
	if err != nil {
		t.Fatal(err)
	}
	h, batches, err := readAll(iotest.OneByteReader(bytes.NewReader(data)))
	if err != nil || !reflect.DeepEqual(*h, sampleHeader) || !reflect.DeepEqual(batches, sampleBatches) {
		t.Fatalf("got %+v\n%+v\n%v", h, batches, err)
	}
}

func TestEveryCutAndFlippedBitIsSeen(t *testing.T) {
	data := sample()
	for i := range data {
		if _, _, err := readAll(bytes.NewReader(data[:i])); err == nil {
			t.Errorf("a cut at byte %d passed", i)
		}
		for bit := range 8 {
			damaged := bytes.Clone(data)
			damaged[i] ^= 1 << bit
			const minorVersion = 7
			if _, _, err := readAll(bytes.NewReader(damaged)); (err == nil) != (i == minorVersion) {
				t.Errorf("bit %d of byte %d: %v", bit, i, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	huge := appendHead([]byte(magic+"\x01\x00"), KindBatch, make([]byte, 5<<20))
	for input, want := range map[string]error{"": ErrEmpty, "a": ErrNotFrames, magic + "\x02\x00": ErrVersion, magic: ErrCut, string(huge): ErrTooLarge} {
		if _, _, err := readAll(strings.NewReader(input)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", input, err, want)
		}
	}
}

func TestUnknownFieldIsSkipped(t *testing.T) {
	want := sampleBatches[0]
	f, _, err := Parse(Append(nil, KindBatch, appendText(nil, 99, "later"), appendFields(nil, &want), want.Records.Data))
	var got Batch
	if err := errors.Join(err, got.Decode(f)); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func split(r Records) (out []string) {
	for _, rec := range r.All() {
		out = append(out, string(rec))
	}
	return out
}

func TestRecordsKeepTheirBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[ab]{0,3}\n|[a\n]{0,3}`), 1, 12).Draw(t, "records")
		var first, second Records
		n := rapid.IntRange(0, len(want)).Draw(t, "n")
		for i, rec := range want {
			if i < n {
				first.Append([]byte(rec))
			} else {
				second.Append([]byte(rec))
			}
		}
		first.AppendAll(second)
		f, _, err := Parse(AppendBatch(nil, &Batch{Meta: Meta{Place: Place{Range: Range{0, 1}}}, Records: first}))
		var b Batch
		if err := errors.Join(err, b.Decode(f)); err != nil {
			t.Fatal(err)
		}
		head, tail := b.Records.Cut(n)
		small, rest := b.Records.CutSize(rapid.IntRange(0, 20).Draw(t, "size"))
		for _, got := range [][]string{split(b.Records), append(split(head), split(tail)...), append(split(small), split(rest)...)} {
			if !slices.Equal(got, want) || head.Count != n || small.Count == 0 {
				t.Fatalf("got %q", got)
			}
		}
	})
}

func TestLargeBatchGoesInParts(t *testing.T) {
	data := []byte(strings.Repeat("short line\n", 200_000) + strings.Repeat("x", 2*PartSize) + "\nlast")
	var buf bytes.Buffer
	w := NewWriter(&buf)
	w.Start()
	_ = w.Batch(&Batch{Meta: Meta{Place: Place{Range: Range{0, 1}}, Unsaved: 3}, Records: Lines(data)})
	_ = WriteJSON(w, KindEnd, End{})
	_ = w.Flush()
	_, parts, err := readAll(&buf)
	var all Records
	var unsaved uint64
	for i, p := range parts {
		all.AppendAll(p.Records)
		unsaved += p.Unsaved
		if p.More != (i < len(parts)-1) || len(p.Records.Data) > PartSize && p.Records.Count > 1 {
			t.Errorf("part %d: more %v, %d bytes", i, p.More, len(p.Records.Data))
		}
	}
	if err != nil || !bytes.Equal(all.Data, data) || all.Count != 200_002 || unsaved != 3 {
		t.Fatalf("%d records, %d unsaved, %v", all.Count, unsaved, err)
	}
}

func TestAChangedBatchIsWrittenAnew(t *testing.T) {
	raw := AppendBatch(nil, &Batch{Meta: Meta{Place: Place{Range: Range{0, 9}}}, Records: Lines(bytes.Repeat([]byte("line\n"), 100_000))})
	for name, change := range map[string]func(*Batch){
		"nothing": func(*Batch) {},
		"meta":    func(b *Batch) { b.Alone = true },
		"more":    func(b *Batch) { b.More = true },
		"cut":     func(b *Batch) { b.Records, _ = b.Records.Cut(5) },
		"emptied": func(b *Batch) { b.Records = Records{} },
		"records": func(b *Batch) { b.Records = Lines(bytes.ToUpper(b.Records.Data)) },
	} {
		r := NewReader(bytes.NewReader(raw))
		f, _ := r.Next()
		b, _ := r.Batch(f)
		b = b.Keep()
		change(b)
		if want := AppendBatch(nil, &Batch{Meta: b.Meta, Records: b.Records, More: b.More}); !bytes.Equal(AppendBatch(nil, b), want) {
			t.Errorf("a change of %s was lost", name)
		}
	}
}

func TestRangesAreASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set Ranges
		var model [50]bool
		for range 12 {
			from := rapid.Uint64Range(0, 40).Draw(t, "from")
			r := Range{from, from + rapid.Uint64Range(1, 8).Draw(t, "length")}
			part := model[r.From:r.To]
			if all, some := set.Has(r); all == slices.Contains(part, false) || some != slices.Contains(part, true) {
				t.Fatalf("%v has %v: all %v, some %v", set, r, all, some)
			}
			set.Add(r)
			for i := range part {
				part[i] = true
			}
		}
	})
}

func TestJoinTakesTheWorseEnd(t *testing.T) {
	complete, kept, failed := End{Status: Complete, Unsaved: 1}, End{Status: Stopped, Kept: true}, End{Status: Failed, Message: "why"}
	for _, c := range []struct{ a, b, want End }{
		{complete, complete, End{Status: Complete, Unsaved: 2}},
		{complete, kept, End{Status: Stopped, Unsaved: 1}},
		{kept, kept, kept},
		{kept, failed, failed},
	} {
		if ab, ba := c.a.Join(c.b), c.b.Join(c.a); ab != c.want || ba != c.want {
			t.Errorf("%v and %v: %v, %v", c.a, c.b, ab, ba)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, batches, _ := readAll(bytes.NewReader(data))
		for _, b := range batches {
			if got := strings.Join(split(b.Records), ""); got != string(b.Records.Data) {
				t.Fatalf("records %q of %q", got, b.Records.Data)
			}
		}
	})
}

// FuzzBatch gets past the checksum, and requires that what decodes also survives a round trip.
func FuzzBatch(f *testing.F) {
	for _, b := range sampleBatches {
		f.Add(AppendBatch(nil, &b)[HeadSize:])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var b, again Batch
		if b.Decode(Frame{Raw: Append(nil, KindBatch, payload)}) != nil {
			return
		}
		if err := again.Decode(Frame{Raw: AppendBatch(nil, &b)}); err != nil || !reflect.DeepEqual(b, again) || len(split(b.Records)) != b.Records.Count {
			t.Fatalf("%+v became %+v, %v", b, again, err)
		}
	})
}

func TestJoinedEndsTellEachFaultOnce(t *testing.T) {
	a, b := End{Status: Complete, Fault: "one"}, End{Status: Complete, Fault: "two"}
	if got := a.Join(End{Status: Complete}).Join(b).Join(b.Join(a)).Fault; got != "one; and two" {
		t.Errorf("got %q", got)
	}
}
