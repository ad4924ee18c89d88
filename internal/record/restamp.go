package record

import (
	"bytes"
	"errors"
	"slices"
	"time"
)

// timeReader reads the times of a format's records, and tells which were guesses.
type timeReader struct{ fields *Fields }

func newTimeReader(f *Format, names []string) timeReader {
	x, _ := f.unwatched().Fields(f.Having(names)...)
	return timeReader{x}
}

// read returns the fields of rec and the guesses among them: none for a reject. They last until the next call.
func (r timeReader) read(rec []byte) ([]Value, []guess) {
	r.fields.Times().ResetGuesses()
	values, err := r.fields.Read(rec, nil)
	if err != nil {
		return nil, nil
	}
	return values, r.fields.Times().guesses
}

// EraFinder finds the one era that best suits records of formats that differ only in theirs.
type EraFinder struct {
	readers map[*Format]timeReader
	want    demands
}

// Add takes a record of format f.
func (e *EraFinder) Add(f *Format, rec []byte) {
	r, ok := e.readers[f]
	if !ok {
		if e.readers == nil {
			e.readers = map[*Format]timeReader{}
		}
		r = newTimeReader(f, f.TimeFields())
		e.readers[f] = r
	}
	_, guesses := r.read(rec)
	for i := range guesses {
		e.want.add(&guesses[i])
	}
}

// Best returns f in that era. A [Restamper] mends the records that even it would misread.
func (e *EraFinder) Best(f *Format) *Format {
	return f.InEra(e.want.Best(f.Era(), f.Location()))
}

// HasTimes reports whether the meaning of any field of f may depend on the era.
func (f *Format) HasTimes() bool { return len(f.TimeFields()) > 0 }

// Restamper brings records into another era. Where that would misread a time, it spells the time out.
type Restamper struct {
	from, to timeReader
	text     []byte
}

// NewRestamper returns a restamper from f to the same format in era e.
func NewRestamper(f *Format, e Era) *Restamper {
	return &Restamper{from: newTimeReader(f, f.allTyped()), to: newTimeReader(f.InEra(e), f.allTyped())}
}

var errNoRestamp = errors.New("its time is in the hour that the clock shows twice, and its format has no room for an offset to say which; let --pattern take one")

// Restamp returns rec, or a text that is good until the next call.
func (r *Restamper) Restamp(rec []byte) ([]byte, error) {
	values, guesses := r.from.read(rec)
	if len(guesses) == 0 || r.means(rec, values) {
		return rec, nil
	}
	// An offset is the smaller change: it adds no word.
	for _, onlyOffset := range []bool{true, false} {
		rest := rec
		r.text = r.text[:0]
		for _, g := range guesses {
			before, after, found := bytes.Cut(rest, g.text)
			if !found {
				continue
			}
			r.text, rest = append(r.text, before...), after
			i := slices.IndexFunc(values, func(v Value) bool { return v.Kind() == Time && v.Unix() == g.at })
			if when := values[max(i, 0)].Time(); onlyOffset {
				r.text = when.AppendFormat(append(r.text, g.text...), "-07:00")
			} else {
				r.text = when.AppendFormat(r.text, time.RFC3339Nano)
			}
		}
		r.text = append(r.text, rest...)
		if r.means(r.text, values) {
			return r.text, nil
		}
	}
	return nil, errNoRestamp
}

// means reports whether rec has these values in the new era.
func (r *Restamper) means(rec []byte, values []Value) bool {
	got, _ := r.to.read(rec)
	return slices.EqualFunc(got, values, func(a, b Value) bool { return a == b || Equal(a, b) })
}
