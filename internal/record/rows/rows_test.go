package rows

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// sample is a batch of JSON records, and what is known of each. The text of a record that is not JSON is empty.
type sample struct {
	batch frame.Batch
	texts []string
}

// newSample makes records whose text needs unescaping, so that it cannot just point into the batch.
func newSample(random *rand.Rand, count int) *sample {
	s := &sample{batch: frame.Batch{Meta: frame.Meta{File: "in", Line: 1, Exact: true}}}
	for i := range count {
		text := fmt.Sprint(i, "\t", strings.Repeat("x", random.IntN(1+i%40)))
		rec := fmt.Appendf(nil, "{\"n\":%d,\"s\":%q}\n", i, text)
		if random.IntN(50) == 0 {
			text, rec = "", []byte("{\n")
		}
		s.texts = append(s.texts, text)
		s.batch.Records.Append(rec)
	}
	return s
}

func newReader(t *testing.T, names ...string) *Reader {
	t.Helper()
	r, err := NewReader(record.JSONL(), names...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRowsAndRejectsComeInOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	random := rand.New(rand.NewPCG(1, 2))
	plain, deriving := newReader(t, "s", "n"), newReader(t, "s", "n")
	deriving.Derive(func() (Deriver, error) {
		return func(dst []byte, row Row) ([]byte, error) {
			if row.Field(1).Int()%7 == 0 {
				return append(dst, "dropped"...), errors.New("by the deriver")
			}
			return row.Field(0).AppendText(dst), nil
		}, nil
	})
	for _, count := range []int{0, 1, 2, 100, 9000, 300_000} {
		s := newSample(random, count)
		for _, cores := range []int{1, 4} {
			runtime.GOMAXPROCS(cores)
			plain.cheap, deriving.cheap = false, false
			s.check(t, plain, func(int) bool { return false }, func(row Row) string { return row.Field(0).String() })
			s.check(t, deriving, func(n int) bool { return n%7 == 0 }, func(row Row) string { return string(Run{row.core, row.i, row.i + 1}.Text()) })
		}
	}
}

// check reads the sample, and rejects every eleventh row itself. refused tells the rows that the reader's Deriver rejects.
func (s *sample) check(t *testing.T, r *Reader, refused func(n int) bool, textOf func(Row) string) {
	t.Helper()
	next := 0
	err := r.Each(&s.batch, func(reject Reject) error {
		bad := s.texts[next] == "" || refused(next) || next%11 == 0
		if !bad || reject.Index != next || reject.Where != fmt.Sprint("in:", next+1) {
			return fmt.Errorf("record %d: rejected as %+v", next, reject)
		}
		next++
		return nil
	}, func(row Row) error {
		if got := textOf(row); got != s.texts[next] || refused(next) {
			return fmt.Errorf("record %d: %q gave %q", next, row.Record(), got)
		}
		if next%11 == 0 {
			return row.Reject(errors.New("by the caller"))
		}
		next++
		return nil
	})
	if err != nil || next != len(s.texts) {
		t.Fatalf("saw %d of %d records: %v", next, len(s.texts), err)
	}
}

func TestDerivedTextIsBounded(t *testing.T) {
	const each = 10_000
	r := newReader(t)
	r.Derive(func() (Deriver, error) {
		return func(dst []byte, _ Row) ([]byte, error) { return append(dst, make([]byte, each)...), nil }, nil
	})
	b, total := &frame.Batch{Records: frame.Lines(bytes.Repeat([]byte("1\n"), 3000))}, 0
	err := r.Runs(b, nil, func(run Run) error {
		total += len(run.Text())
		if len(run.Text()) > mostText+each {
			return fmt.Errorf("a run has %d bytes", len(run.Text()))
		}
		return nil
	})
	if err != nil || total != 3000*each {
		t.Errorf("%d bytes in all: %v", total, err)
	}
}

func TestComputedColumnsLastAsLongAsTheirRows(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for _, derived := range []bool{false, true} {
		// The computed columns come before, between and after the fields.
		r := newReader(t)
		constant, _ := r.Compute(func() (Computer, error) {
			return func([]value.Value) (*value.Value, error) { return new(value.OfInt(-1)), nil }, nil
		})
		copied, _ := r.Compute(func() (Computer, error) { return copier(r, "s") })
		n, _, _ := r.Want("n")
		checked, _ := r.Compute(func() (Computer, error) {
			return func(fields []value.Value) (*value.Value, error) {
				if fields[n].Int()%7 == 0 {
					return nil, errors.New("by the computer")
				}
				return &fields[copied], nil
			}, nil
		})
		textOf := func(row Row) string {
			if row.Field(constant).Int() != -1 || !value.Equal(*row.Field(copied), *row.Field(checked)) {
				return fmt.Sprint(row.Fields())
			}
			return row.Field(copied).String()
		}
		s, see := newSample(rand.New(rand.NewPCG(7, 8)), 50_000), textOf
		if derived {
			r.Derive(func() (Deriver, error) {
				return func(dst []byte, row Row) ([]byte, error) { return append(dst, textOf(row)...), nil }, nil
			})
			see = func(row Row) string { return string(Run{row.core, row.i, row.i + 1}.Text()) }
		}
		s.check(t, r, func(n int) bool { return n%7 == 0 }, see)
		if one, err := r.One([]byte(`{"n":1,"s":"x"}`), nil); err != nil || fmt.Sprint(one) != "[-1 x x 1 x]" {
			t.Errorf("one record gave %v, %v", one, err)
		}
	}
}

// copier returns a Computer of a field's text, which reuses its memory.
func copier(r *Reader, name string) (Computer, error) {
	column, _, err := r.Want(name)
	var text []byte
	var v value.Value
	return func(fields []value.Value) (*value.Value, error) {
		text = fields[column].AppendText(text[:0])
		v = value.OfString(text)
		return &v, nil
	}, err
}

func TestComputedTextIsBounded(t *testing.T) {
	r, long := newReader(t), value.OfString(make([]byte, 10_000))
	column, _ := r.Compute(func() (Computer, error) {
		return func([]value.Value) (*value.Value, error) { return &long, nil }, nil
	})
	seen := 0
	err := r.Each(&frame.Batch{Records: frame.Lines(bytes.Repeat([]byte("1\n"), 3000))}, nil, func(row Row) error {
		seen++
		if held := len(row.core.computedText); held > mostText+10_000 || !value.Equal(*row.Field(column), long) {
			return fmt.Errorf("the value is wrong, or %d bytes are too many", held)
		}
		return nil
	})
	if err != nil || seen != 3000 {
		t.Errorf("%d rows: %v", seen, err)
	}
}

func TestPartsHoldTheirRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	// The first part takes every row, and each of the others about half of them.
	partsOf := func(row Row) []int { return []int{0, 1 + len(row.Record())%2} }
	r := newReader(t, "n")
	isBad := func(row Row) bool { return row.Field(0).Int()%13 == 0 }
	r.Choose(func() (Chooser, error) {
		return func(run Run, parts []frame.Selection) (int, error) {
			for i := range run.Len() {
				if isBad(run.Row(i)) {
					return i, errors.New("by the chooser")
				}
				for _, part := range partsOf(run.Row(i)) {
					run.Select(i, i+1, &parts[part])
				}
			}
			return 0, nil
		}, nil
	})
	noteIn := func(list *[]string) func(Reject) error {
		return func(reject Reject) error {
			*list = append(*list, fmt.Sprintf("%+v", reject))
			return nil
		}
	}
	for _, count := range []int{1, 5, 20_000} {
		s := newSample(random, count)
		s.batch.Records.Append([]byte("{\n\"n\":-1}\n")) // so that the batch needs a table of lengths
		parts, want := make([]frame.Selection, 3), make([][]string, 3)
		var rejects, wantRejects []string
		r.cheap = false
		err := errors.Join(r.Part(&s.batch, parts, noteIn(&rejects)), r.Each(&s.batch, noteIn(&wantRejects), func(row Row) error {
			if isBad(row) {
				return row.Reject(errors.New("by the chooser"))
			}
			for _, part := range partsOf(row) {
				want[part] = append(want[part], string(row.Record()))
			}
			return nil
		}))
		if err != nil || !slices.Equal(rejects, wantRejects) {
			t.Fatalf("of %d records, %d were rejected and not %d: %v", count, len(rejects), len(wantRejects), err)
		}
		for i := range parts {
			part, buf := parts[i].Gather(&s.batch.Records)
			var got []string
			for _, rec := range part.All() {
				got = append(got, string(rec))
			}
			buf.Release()
			if !slices.Equal(got, want[i]) {
				t.Errorf("part %d of %d records has %d, and should have %d", i, count, len(got), len(want[i]))
			}
		}
	}
}

func TestMemoryIsReusedFromBatchToBatch(t *testing.T) {
	s, r := newSample(rand.New(rand.NewPCG(5, 6)), 2000), newReader(t, "s")
	heapAfter := func(batches int) uint64 {
		for range batches {
			if err := r.Each(&s.batch, func(Reject) error { return nil }, func(Row) error { return nil }); err != nil {
				t.Fatal(err)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		runtime.KeepAlive(r)
		return stats.HeapAlloc
	}
	if first, later := heapAfter(1), heapAfter(200); later > first+1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", first, later)
	}
}
