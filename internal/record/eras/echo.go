// Package eras keeps the times of records right when records of different eras meet, in one batch or in one run of a
// command.
package eras

import (
	"cmp"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/timeparse"
)

const (
	// echoMemory is the least number of records that an [Echo] remembers. A pipe holds far fewer.
	echoMemory = 1 << 17
	// echoStart is how many records with no year it remembers while the year has not changed yet. The next file may
	// repeat their times in another year.
	echoStart = 1 << 14
)

// Echo finds the era of each record that one run of a command prints, when the command is sent records of several eras.
// It recognises a record by its text, or else by the text of its time. The zero Echo is ready, and safe for concurrent
// use.
type Echo struct {
	mu sync.Mutex
	// first is the era of the first records sent. Every record that is not recognised gets it.
	first timeparse.Era
	// changed says that records of another era have been sent, and redated that some such era has another AsOf.
	changed, redated bool
	// idle says that the last batch had no times in doubt, and so was not remembered. skipped says that of any batch so
	// far.
	idle, skipped bool
	// reorders says that the command has printed a record before one that it was sent earlier.
	reorders bool
	// in and out read the times of the records that are sent, and of those that are printed.
	in, out *record.Fields

	// places maps the hash of a record, or of its time, to the numbers of the records sent with it, in order. Records
	// with a number below forgotten have been dropped.
	places          map[uint64][]int
	sent, forgotten int
	// eras has an entry for each record whose era differs from that of the one before.
	eras []eraFrom
	// matched is the number of the last record that has come back.
	matched int
	seed    maphash.Seed
}

type eraFrom struct {
	timeparse.Era
	from int
}

// Send must be given the records of format f before the command is. It ignores them unless output is from
// [record.Format.Echoing].
func (e *Echo) Send(f, output *record.Format, recs frame.Records) {
	if !output.IsEcho() || recs.Count == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.places == nil {
		e.first, e.places, e.matched, e.seed = f.Era(), map[uint64][]int{}, -1, maphash.MakeSeed()
	}
	if e.in == nil || !e.in.Equal(f) {
		e.in = timeFields(f, f.TimeFields())
	}
	e.changed = e.changed || f.Era() != e.first
	e.redated = e.redated || f.Era().AsOf != e.first.AsOf
	// It is enough to look at the last record, because the era changes after ambiguous times, and that ends their batch.
	e.idle = !e.changed && e.doubtful(e.in, recs.Last()) == nil
	if e.idle {
		e.skipped = true
		return
	}
	if len(e.eras) == 0 || e.eras[len(e.eras)-1].Era != f.Era() {
		e.eras = append(e.eras, eraFrom{f.Era(), e.sent})
	}
	for _, rec := range recs.All() {
		if g := e.doubtful(e.in, rec); g != nil {
			for _, key := range e.keys(f.Trim(rec), g) {
				e.places[key] = append(e.places[key], e.sent)
			}
			e.sent++
		}
	}
	if e.sent-e.forgotten > 2*echoMemory {
		e.forget()
	}
}

// doubtful returns the first time of rec that the eras may disagree on, or nil.
func (e *Echo) doubtful(r *record.Fields, rec []byte) *timeparse.Guess {
	_, guesses := readTimes(r, rec)
	for i := range guesses {
		if g := &guesses[i]; g.Fold > 0 || g.Yearless && (e.redated || e.sent < echoStart) {
			return g
		}
	}
	return nil
}

func (e *Echo) keys(text []byte, g *timeparse.Guess) [2]uint64 {
	return [2]uint64{maphash.Bytes(e.seed, text), ^maphash.Bytes(e.seed, g.Text)}
}

func (e *Echo) forget() {
	e.forgotten = e.sent - echoMemory
	for key, places := range e.places {
		i, _ := slices.BinarySearch(places, e.forgotten)
		e.places[key] = places[i:]
	}
	maps.DeleteFunc(e.places, func(_ uint64, places []int) bool { return len(places) == 0 })
	e.eras = slices.Delete(e.eras, 0, e.eraIndex(e.forgotten))
}

func (e *Echo) eraIndex(place int) int {
	i, _ := slices.BinarySearchFunc(e.eras, place+1, func(era eraFrom, place int) int { return cmp.Compare(era.from, place) })
	return i - 1
}

var errEchoLost = errors.New("the input's times have no year and span more than one, and the command has printed a time that is not among the latest sent; " +
	"for a command that treats each record alone use --handfuls, or else give it whole times with --send-as json")

// Next returns how many records at the start of recs are of one era, and that era. The command has printed them in
// format f.
func (e *Echo) Next(f *record.Format, recs frame.Records) (count int, era timeparse.Era, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.places == nil:
		return recs.Count, f.Era(), nil
	case e.idle:
		e.matched = e.sent - 1
		return recs.Count, e.first, nil
	}
	if e.out == nil || !e.out.Equal(f) {
		e.out = timeFields(f, f.TimeFields())
	}
	for i, rec := range recs.All() {
		place, own, err := e.find(rec)
		switch {
		case i == 0 && err != nil:
			return 0, era, err
		case i == 0:
			era = own
		case own != era || err != nil:
			return i, era, nil
		}
		e.reorders = e.reorders || place < e.matched
		e.matched = place
	}
	return recs.Count, era, nil
}

// find returns the number and the era of the sent record that rec was made from. Of several, it takes the next after the
// last match.
func (e *Echo) find(rec []byte) (place int, era timeparse.Era, err error) {
	g := e.doubtful(e.out, rec)
	if g == nil {
		return e.matched, e.first, nil
	}
	keys := e.keys(e.out.Trim(rec), g)
	places := e.places[keys[0]]
	// If the command reorders, an unknown record was more likely never remembered than changed, so its time is no guide.
	if len(places) == 0 && (!e.reorders || !e.skipped) {
		places = e.places[keys[1]]
	}
	if len(places) > 0 {
		i, _ := slices.BinarySearch(places, e.matched+1)
		place = places[i%len(places)]
		return place, e.eras[e.eraIndex(place)].Era, nil
	}
	if e.redated && e.forgotten > 0 {
		return 0, era, errEchoLost
	}
	return e.matched, e.first, nil
}
