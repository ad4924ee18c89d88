package window

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
)

// sums is a second kind of contents, which keeps no records. For each window and key it writes the sum of the field v.
type sums struct {
	out    *output
	column int
}

// sumPane holds a total for each key.
type sumPane map[string]total

type total struct {
	label      string
	count, sum int64
	// time is that of any one of its records.
	time int64
}

var sumFormat, _ = record.New(record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"sum"}})

func (p *sumPane) add(key string, t total) {
	if *p == nil {
		*p = sumPane{}
	}
	t.count, t.sum = t.count+(*p)[key].count, t.sum+(*p)[key].sum
	(*p)[key] = t
}

func (s *sums) Bind(reader *rows.Reader) (_ *record.Format, err error) {
	s.column, _, err = reader.Want("v")
	return sumFormat, err
}

func (s *sums) Read(r *engine.Record, row rows.Row) error {
	v := row.Field(s.column).Int()
	if v == unusable {
		return errors.New("v cannot be summed")
	}
	r.Data = binary.AppendVarint(r.Data[:0], v)
	return nil
}

// unusable is a value of v that sums rejects.
const unusable = 99

func (s *sums) Add(to *sumPane, r *engine.Record) error {
	v, _ := binary.Varint(r.Data)
	to.add(string(r.Key()), total{label: string(r.Label), count: 1, sum: v, time: r.Time})
	return nil
}

func (s *sums) Merge(to, from *sumPane) error {
	for key, t := range *from {
		to.add(key, t)
	}
	return s.Free(from)
}

func (s *sums) Free(p *sumPane) error {
	*p = nil
	return nil
}

func (s *sums) Save(n *codec.Writer, p *sumPane) {
	n.Ints(int64(len(*p)))
	for _, key := range slices.Sorted(maps.Keys(*p)) {
		t := (*p)[key]
		n.Bytes([]byte(key))
		n.Bytes([]byte(t.label))
		n.Ints(t.count, t.sum, t.time)
	}
}

func (s *sums) Load(n *codec.Reader, into func(count, time int64) *sumPane) {
	for range n.List {
		key := string(n.Bytes())
		t := total{label: string(n.Bytes())}
		n.Ints(&t.count, &t.sum, &t.time)
		if p := into(t.count, t.time); p != nil {
			p.add(key, t)
		}
	}
}

func (s *sums) Emit(w *engine.Window[sumPane]) error {
	if w.Skip > 0 || w.Since != eventtime.Unknown {
		return errors.New("a sum cannot leave out part of a pane")
	}
	var all sumPane
	for _, p := range w.Panes {
		for key, t := range *p {
			all.add(key, t)
		}
	}
	return s.write(w.Bounds, all)
}

func (s *sums) write(bounds engine.Bounds, all sumPane) error {
	if err := s.out.Begin(bounds, sumFormat); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		r := engine.Record{Order: []byte(key), KeyLen: len(key), Label: []byte(all[key].label), Data: fmt.Appendln(nil, all[key].sum)}
		if err := s.out.Write(&r); err != nil {
			return err
		}
	}
	return s.out.Finish()
}

// heldSums serves windows that can start inside a pane. It holds each record's value, and adds them up at the close.
type heldSums struct {
	*hold.Store
	contents
	sums *sums
}

func (h heldSums) Emit(w *engine.Window[hold.Bag]) error {
	var all sumPane
	if err := h.Each(w, func(r *engine.Record) error { return h.sums.Add(&all, r) }); err != nil {
		return err
	}
	return h.sums.write(w.Bounds, all)
}

func useSums(w *operator) {
	s := &sums{out: &w.out}
	if c := w.config; (c.Size.Span > 0) != (c.Slide.Span > 0) {
		setContents(w, heldSums{Store: w.store, contents: s, sums: s})
	} else {
		setContents(w, s)
	}
}

// The sums must be those of the held records in every kind of window, whatever the batches and restarts.
func TestASecondKindOfContents(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			c, input := drawConfig(t), drawRows(t)
			held, summed := play(t, c, input, nil), play(t, c, input, useSums)
			for i, w := range held.windows {
				sum := 0
				for line := range strings.Lines(w.Text) {
					v, _ := strconv.Atoi(strings.Fields(line)[2])
					sum += v
				}
				held.windows[i].Text = fmt.Sprintln(sum)
			}
			if !slices.Equal(summed.windows, held.windows) || !slices.Equal(summed.rejects, held.rejects) {
				t.Fatalf("%s\n got %q, late %q\nwant %q, late %q", c.describe(), summed.windows, summed.rejects, held.windows, held.rejects)
			}
		})
	}
}

func TestARowThatTheContentsRejectIsNotCounted(t *testing.T) {
	r := &rig{config: Config{Size: engine.Extent{Count: 2}}, contents: useSums}
	err := r.run(func(f *feed) {
		f.send(stream.NewNumbering(), flowing, row{key: "a", value: 1}, row{key: "a", value: unusable}, row{key: "a", value: 2})
	})
	if want := []result{{"0", "2", "", "3\n"}}; err != nil || !slices.Equal(r.windows, want) || len(r.rejects) != 1 {
		t.Errorf("got %q, rejects %q, %v; want %q and one reject", r.windows, r.rejects, err, want)
	}
}
