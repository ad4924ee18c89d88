package engine

import (
	"bufio"
	"bytes"
	"encoding/binary"

	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stage/window/keymap"
)

// Sieve is the engine of --first and --changes. It holds no records, and says of each at once whether it passes.
// A record passes if it is the first in one of its windows. It also passes if its Order has watched fields after
// the key, and those differ from the ones in the last record of that key.
//
// What it remembers is entries of a map. If records have a size or a gap to go by, the name of an entry is a byte
// for its kind and then the key, and its value starts with the watermark at which it is forgotten. Otherwise
// there is one entry for each key, whose value is the watched fields.
type Sieve struct {
	Config
	// Initial, if set, is the watched fields that a key is taken to have had before its first record, in a single window.
	Initial []byte
	pass    func(*Record)
	// rule is nil if there is only one window, which is a range of time or the whole stream.
	rule func(r *Record) (verdict, error)

	seen      *keymap.Map
	watermark int64
	// due is the watermark at which all entries are forgotten, or Unknown if there are none.
	due int64
	// newest is no less than the time of any record so far.
	newest int64

	grid grid
	// recent is the reach of the last record.
	recent      reach
	name, value []byte
}

// The kinds of entry.
const (
	// kindWatched has the watched fields of the key's last record.
	kindWatched = 'w'
	// kindBucket has the least and the greatest of the key's times in one stretch of time, whose start follows the key.
	kindBucket = 'b'
	// kindCount has how many records have come since the key's newest counted window began.
	kindCount = 'c'
)

// verdict is what a rule makes of a record. The zero verdict says that the record is in no window.
type verdict struct {
	inWindow, first bool
	// until is the watermark from which the record has no bearing on any other.
	until int64
}

// NewSieve returns a sieve that takes about budget bytes of memory, and calls pass with each record that passes.
func NewSieve(c Config, budget int, pass func(*Record)) *Sieve {
	// A window that mixes a count and a duration reaches back from its end, so its first record is known only then.
	// What can be known at once is the first record that no earlier window has, which is the first of a slide.
	if (c.Size.Span > 0) != (c.Slide.Span > 0) {
		c.Size = c.Slide
	}
	s := &Sieve{Config: c, pass: pass, watermark: eventtime.Unknown, due: eventtime.Unknown, newest: eventtime.Unknown}
	stale := func(value []byte) bool { return intAt(value, 0) <= s.watermark }
	switch {
	case c.Gap > 0:
		s.rule = s.firstOfSession
	case c.Size.Span > 0:
		s.rule, s.grid = s.firstOfSpan, newGrid(c.Slide.Span, c.Zone)
	case c.Size.Count > 0:
		s.rule = s.firstOfCount
	default:
		stale = nil
	}
	s.seen = keymap.New(budget, stale)
	return s
}

// The numbers in an entry have a fixed size, so that the entry keeps its place when they change.
const intSize = 8

func intAt(value []byte, i int) int64 { return int64(binary.LittleEndian.Uint64(value[i*intSize:])) }

func appendInts(dst []byte, ints ...int64) []byte {
	for _, n := range ints {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

// named returns the name of an entry, which lasts until the next call.
func (s *Sieve) named(kind byte, key []byte, ints ...int64) []byte {
	s.name = appendInts(append(append(s.name[:0], kind), key...), ints...)
	return s.name
}

// remember sets an entry to ints, the first of which says when it is forgotten.
func (s *Sieve) remember(spot keymap.Spot, name []byte, ints ...int64) error {
	s.value, s.due = appendInts(s.value[:0], ints...), max(s.due, ints[0])
	return s.seen.Set(spot, name, s.value)
}

// Add implements Engine.
func (s *Sieve) Add(r *Record, watermark int64) error {
	s.watermark = watermark
	judge := s.judgeInWindows
	if s.rule == nil {
		judge = s.judgeInWhole
	}
	passes, err := judge(r)
	if passes && err == nil {
		s.pass(r)
	}
	return err
}

func (s *Sieve) judgeInWhole(r *Record) (passes bool, err error) {
	if s.watermark > s.Until {
		return false, ErrLate
	}
	watched := r.Order[r.KeyLen:]
	spot, err := s.seen.Find(r.Key())
	before := s.Initial
	if spot.Found {
		before = spot.Value
	}
	if err != nil || (spot.Found || s.Initial != nil) && bytes.Equal(before, watched) {
		return false, err
	}
	s.due = eventtime.Plus(s.Until, 1)
	return true, s.seen.Set(spot, r.Key(), watched)
}

func (s *Sieve) judgeInWindows(r *Record) (passes bool, err error) {
	v, err := s.rule(r)
	if err != nil {
		return false, err
	}
	if !v.inWindow {
		s.Skipped.Add(1)
		return false, nil
	}
	s.newest = max(s.newest, r.Time)
	watched := r.Order[r.KeyLen:]
	if len(watched) == 0 {
		return v.first, nil
	}
	name := s.named(kindWatched, r.Key())
	spot, err := s.seen.Find(name)
	if err != nil {
		return false, err
	}
	changed := !spot.Found || !bytes.Equal(spot.Value[intSize:], watched)
	if changed || intAt(spot.Value, 0) < v.until {
		if spot.Found {
			v.until = max(v.until, intAt(spot.Value, 0))
		}
		s.value, s.due = append(appendInts(s.value[:0], v.until), watched...), max(s.due, v.until)
		err = s.seen.Set(spot, name, s.value)
	}
	return v.first || changed, err
}

// Remembers reports whether the records so far may have a bearing on later ones.
func (s *Sieve) Remembers() bool { return s.due != eventtime.Unknown }

// Due implements Engine.
func (s *Sieve) Due() int64 {
	if !s.Remembers() {
		return eventtime.Never
	}
	return s.due
}

// Advance frees the map once all of it is forgotten. Until then, the map drops forgotten entries as it grows.
func (s *Sieve) Advance(watermark int64) error {
	s.watermark = watermark
	if s.Remembers() && s.due <= watermark {
		s.seen.Clear()
		s.due = eventtime.Unknown
	}
	return nil
}

// Drain forgets nothing. A drain may end each run of a job, and the next run must not pass the same records again.
func (s *Sieve) Drain(bool) error { return nil }

// Draft implements Engine.
func (s *Sieve) Draft(int64) error { return nil }

// Holding implements Engine.
func (s *Sieve) Holding() bool { return false }

// Save writes newest, and then each entry as the int 1, its name and its value. The int 0 ends them.
func (s *Sieve) Save(n *codec.Writer) {
	n.Ints(s.newest)
	if n.Err != nil {
		return
	}
	buffer := bufio.NewWriterSize(n.To, 64<<10)
	entries := &codec.Writer{To: buffer}
	n.Err = s.seen.Each(func(name, value []byte) error {
		entries.Ints(1)
		entries.Bytes(name)
		entries.Bytes(value)
		return entries.Err
	})
	if n.Err == nil {
		n.Err = buffer.Flush()
	}
	n.Ints(0)
}

// Load implements Engine.
func (s *Sieve) Load(n *codec.Reader, watermark int64) {
	s.watermark = watermark
	var more int64
	n.Ints(&s.newest, &more)
	for ; more == 1 && n.Err == nil; n.Ints(&more) {
		s.name = append(s.name[:0], n.Bytes()...)
		value := n.Bytes()
		n.Check(s.rule == nil || validEntry(s.name, value))
		if n.Err == nil {
			n.Fail(s.load(s.name, value))
		}
	}
	n.Check(more == 0)
}

func (s *Sieve) load(name, value []byte) error {
	until := eventtime.Plus(s.Until, 1)
	if s.rule != nil {
		until = intAt(value, 0)
	}
	s.due = max(s.due, until)
	spot, err := s.seen.Find(name)
	if err != nil {
		return err
	}
	return s.seen.Set(spot, name, value)
}

func validEntry(name, value []byte) bool {
	if len(name) == 0 {
		return false
	}
	switch name[0] {
	case kindWatched:
		return len(value) > intSize
	case kindBucket:
		return len(value) == 3*intSize && eventtime.Possible(intAt(value, 1)) && eventtime.Possible(intAt(value, 2))
	}
	return name[0] == kindCount && len(value) == 2*intSize
}
