package eras

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/record/value"
)

// timeFields returns a reader of those of the named fields that f can have.
func timeFields(f *record.Format, names []string) *record.Fields {
	x, _ := f.Unwatched().Fields(f.Having(names)...)
	return x
}

// readTimes returns the fields of rec and the guesses among them: none for a reject. They last until the next call.
func readTimes(r *record.Fields, rec []byte) ([]value.Value, []timeparse.Guess) {
	r.Times().ResetGuesses()
	values, err := r.Read(rec, nil)
	if err != nil {
		return nil, nil
	}
	return values, r.Times().Guesses
}

// Finder finds the one era that best suits a set of records, whose formats differ only in their eras.
type Finder struct {
	readers map[*record.Format]*record.Fields
	want    timeparse.Demands
}

// Add takes a record of format f.
func (e *Finder) Add(f *record.Format, rec []byte) {
	r, ok := e.readers[f]
	if !ok {
		if e.readers == nil {
			e.readers = map[*record.Format]*record.Fields{}
		}
		r = timeFields(f, f.TimeFields())
		e.readers[f] = r
	}
	_, guesses := readTimes(r, rec)
	for i := range guesses {
		e.want.Add(&guesses[i])
	}
}

// Best returns f in that era. A [Restamper] mends the records that even it would misread.
func (e *Finder) Best(f *record.Format) *record.Format {
	return f.InEra(e.want.Best(f.Era(), f.Location()))
}

// Restamper brings records into another era. Where that would misread a time, it spells the time out.
type Restamper struct {
	from, to *record.Fields
	text     []byte
}

// NewRestamper returns a restamper from f to the same format in era e.
func NewRestamper(f *record.Format, e timeparse.Era) *Restamper {
	return &Restamper{from: timeFields(f, f.KnownFields()), to: timeFields(f.InEra(e), f.KnownFields())}
}

var errNoRestamp = errors.New("its time is in the hour that the clock shows twice, and its format has no room for an offset to say which; let --pattern take one")

// Restamp returns rec, or a text that is good until the next call.
func (r *Restamper) Restamp(rec []byte) ([]byte, error) {
	values, guesses := readTimes(r.from, rec)
	if len(guesses) == 0 || r.means(rec, values) {
		return rec, nil
	}
	// First try to add only an offset, since that keeps the number of words in the record. Then replace the whole time.
	for _, onlyOffset := range []bool{true, false} {
		rest := rec
		r.text = r.text[:0]
		for _, g := range guesses {
			before, after, found := bytes.Cut(rest, g.Text)
			if !found {
				continue
			}
			r.text, rest = append(r.text, before...), after
			i := slices.IndexFunc(values, func(v value.Value) bool { return v.Kind() == value.Time && v.Unix() == g.At })
			if when := values[max(i, 0)].Time(); onlyOffset {
				r.text = when.AppendFormat(append(r.text, g.Text...), "-07:00")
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
func (r *Restamper) means(rec []byte, values []value.Value) bool {
	got, _ := readTimes(r.to, rec)
	return slices.EqualFunc(got, values, func(a, b value.Value) bool { return a == b || value.Equal(a, b) })
}
