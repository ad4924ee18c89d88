package source

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
)

// Generator makes records. Each depends only on the seed and its number, so a run can go on from any.
type Generator struct {
	// Seed is drawn by chance unless Seeded.
	Seed   uint64
	Seeded bool

	spec   string
	format *record.Format
	next   func(dst []byte, number uint64) []byte
	pcg    rand.PCG
	rand   *rand.Rand
}

// ParseGenerator returns the generator that the value of --gen names.
func ParseGenerator(spec string) (*Generator, error) {
	g := &Generator{Seed: rand.Uint64(), spec: spec, format: record.Column("n", record.Type{Kind: record.Int})}
	g.rand = rand.New(&g.pcg)
	switch kind, bounds, _ := strings.Cut(spec, ":"); {
	case spec == "seq":
		g.next = func(dst []byte, number uint64) []byte { return strconv.AppendUint(dst, number, 10) }
	case spec == "sentence":
		g.format, g.next = record.Lines(), g.sentence
	case spec == "time":
		g.format = record.Column("time", record.Type{Kind: record.Time})
		g.next = func(dst []byte, _ uint64) []byte {
			return time.Now().UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000000Z")
		}
	case kind == "int":
		from, to, _ := strings.Cut(bounds, ":")
		least, err1 := strconv.ParseInt(from, 10, 64)
		most, err2 := strconv.ParseInt(to, 10, 64)
		if err1 != nil || err2 != nil || least > most {
			return nil, fmt.Errorf("%q is not int:MIN:MAX with whole numbers, the lesser first, as in int:1:6", spec)
		}
		g.next = func(dst []byte, number uint64) []byte {
			return strconv.AppendInt(dst, g.between(number, least, most), 10)
		}
	default:
		return nil, fmt.Errorf("unknown generator %q; there are: seq int:MIN:MAX sentence time", spec)
	}
	return g, nil
}

// Format returns the format of its records.
func (g *Generator) Format() *record.Format { return g.format }

// chance returns the random numbers of one record.
func (g *Generator) chance(number uint64) *rand.Rand {
	g.pcg.Seed(g.Seed, number)
	g.pcg.Seed(g.pcg.Uint64(), g.pcg.Uint64()) // neighbouring seeds give related numbers
	return g.rand
}

func (g *Generator) between(number uint64, least, most int64) int64 {
	if count := uint64(most-least) + 1; count > 0 {
		return least + int64(g.chance(number).Uint64N(count))
	}
	return int64(g.chance(number).Uint64())
}

var words = strings.Fields(`the a of and to in over under river stone cloud field window batch stream pipe
	lamp door garden bridge winter morning letter road runs falls waits turns carries finds keeps opens
	quick slow green quiet small old bright cold cat dog bird horse fox miller child sailor`)

func (g *Generator) sentence(dst []byte, number uint64) []byte {
	chance := g.chance(number)
	for range 4 + chance.IntN(7) {
		dst = append(append(dst, words[chance.IntN(len(words))]...), ' ')
	}
	return dst[:len(dst)-1]
}

// generate passes on the generator's records.
func (s *run) generate() error {
	const longest = 128 // bytes of a record
	s.out.header.OneInput = true
	if s.Max != Unlimited && s.Rate == 0 {
		s.out.header.Size = s.Max // each record has a byte at least
	}
	if err := s.start(); err != nil {
		return err
	}
	in := &input{name: "gen"}
	for {
		before := s.slept
		limit, err := s.allowance()
		if err != nil {
			return err
		}
		if s.Generator.spec == "time" { // the clock is a live input
			s.out.live = true
			s.out.waited += s.slept - before
		}
		recs, first := frame.Records{Data: s.buf[:0]}, s.out.records
		for ; len(recs.Data) < batchBytes-longest && recs.Count < limit; recs.Count++ {
			recs.Data = append(s.Generator.next(recs.Data, first+uint64(recs.Count)), '\n')
		}
		s.pace.sent += recs.Count
		if err := s.out.add(in, span{Records: recs, line: first + 1, exact: true, follows: true}); err != nil {
			return err
		}
		if err := s.tick(); err != nil {
			return err
		}
	}
}
