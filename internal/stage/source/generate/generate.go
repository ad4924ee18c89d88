// Package generate makes the records of ss-source --gen.
package generate

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// Generator makes records. Each depends only on the seed and its number, so a restart can go on from any record.
type Generator struct {
	// Seed is random unless Seeded says that the user chose it.
	Seed   uint64
	Seeded bool
	// Spec is the value of --gen, and Format the format of the records.
	Spec   string
	Format *record.Format
	// Append appends the record of this number to dst, without a line end.
	Append func(dst []byte, number uint64) []byte

	pcg  rand.PCG
	rand *rand.Rand
}

// Parse returns the generator that the value of --gen names.
func Parse(spec string) (*Generator, error) {
	g := &Generator{Seed: rand.Uint64(), Spec: spec, Format: record.Column("n", record.Type{Kind: value.Int})}
	g.rand = rand.New(&g.pcg)
	switch kind, bounds, _ := strings.Cut(spec, ":"); {
	case spec == "seq":
		g.Append = func(dst []byte, number uint64) []byte { return strconv.AppendUint(dst, number, 10) }
	case spec == "sentence":
		g.Format, g.Append = record.Lines(), g.sentence
	case spec == "time":
		g.Format = record.Column("time", record.Type{Kind: value.Time})
		g.Append = func(dst []byte, _ uint64) []byte {
			return time.Now().UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000000Z")
		}
	case kind == "int":
		from, to, _ := strings.Cut(bounds, ":")
		least, err1 := strconv.ParseInt(from, 10, 64)
		most, err2 := strconv.ParseInt(to, 10, 64)
		if err1 != nil || err2 != nil || least > most {
			return nil, fmt.Errorf("%q is not int:MIN:MAX with whole numbers, the lesser first, as in int:1:6", spec)
		}
		g.Append = func(dst []byte, number uint64) []byte {
			return strconv.AppendInt(dst, g.between(number, least, most), 10)
		}
	default:
		return nil, fmt.Errorf("unknown generator %q; there are: seq int:MIN:MAX sentence time", spec)
	}
	return g, nil
}

// random returns the source of random numbers for one record.
func (g *Generator) random(number uint64) *rand.Rand {
	g.pcg.Seed(g.Seed, number)
	g.pcg.Seed(g.pcg.Uint64(), g.pcg.Uint64()) // neighbouring seeds give related numbers
	return g.rand
}

func (g *Generator) between(number uint64, least, most int64) int64 {
	if count := uint64(most-least) + 1; count > 0 {
		return least + int64(g.random(number).Uint64N(count))
	}
	return int64(g.random(number).Uint64())
}

var words = strings.Fields(`the a of and to in over under river stone cloud field window batch stream pipe
	lamp door garden bridge winter morning letter road runs falls waits turns carries finds keeps opens
	quick slow green quiet small old bright cold cat dog bird horse fox miller child sailor`)

func (g *Generator) sentence(dst []byte, number uint64) []byte {
	random := g.random(number)
	for range 4 + random.IntN(7) {
		dst = append(append(dst, words[random.IntN(len(words))]...), ' ')
	}
	return dst[:len(dst)-1]
}
