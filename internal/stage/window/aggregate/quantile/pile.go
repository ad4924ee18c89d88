package quantile

import (
	"errors"

	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/aggregate/exact"
)

// ErrDamaged says that a chunk is not as [Samples.Chunks] wrote it.
var ErrDamaged = errors.New("the stored values of a percentile are damaged")

// Pile holds any amount of numbers: in memory up to a budget, and beyond it in a temporary file.
type Pile struct {
	limit int // for the size of held
	// held has the numbers at some ranks in a row, from first on. Until there is a file, that is all of them.
	held  Samples
	first int64
	file  *file
}

// NewPile returns an empty pile that uses about budget bytes of memory, and a megabyte more once it has a file.
func NewPile(budget int) *Pile {
	// Samples pass their limit by doubling. They then also have their old slice and a hash table, and leave as much garbage.
	return &Pile{limit: max(budget/8, 2*minFold*entrySize)}
}

// Reset empties the pile, and gives its file back.
func (p *Pile) Reset() {
	if p.file != nil {
		p.file.buffer.Close()
	}
	p.file, p.first = nil, 0
	p.dropHeld()
}

func (p *Pile) dropHeld() {
	p.held.Reset()
	if p.held.Size() > p.limit {
		p.held = Samples{}
	}
}

// ReadChunk adds the numbers in a chunk. After an error, the pile is good only for [Pile.Reset].
func (p *Pile) ReadChunk(chunk []byte) error {
	if p.file != nil {
		p.dropHeld()
		return p.file.write(chunk)
	}
	if !p.held.ReadChunk(chunk) {
		return ErrDamaged
	}
	if p.held.Size() <= p.limit {
		return nil
	}
	p.file = newFile()
	defer p.dropHeld()
	return p.held.Chunks(nil, p.file.write)
}

// Percentile returns what [Samples.Percentile] would.
func (p *Pile) Percentile(percent Percent) (value.Value, error) {
	if p.file == nil {
		return p.held.Percentile(percent), nil
	}
	rank, fraction := percent.position(p.file.count)
	at, err := p.at(rank)
	next := at
	if err == nil && fraction != 0 {
		next, err = p.at(rank + 1)
	}
	if err != nil {
		return value.Value{}, err
	}
	return exact.Between(at, next, fraction), nil
}

// at returns the number at a rank.
func (p *Pile) at(rank int64) (value.Value, error) {
	if rank < p.first || rank >= p.first+p.held.count {
		if err := p.load(rank); err != nil {
			return value.Value{}, err
		}
	}
	v, _ := p.held.neighbours(rank - p.first)
	return v, nil
}

// load brings the numbers around a rank into memory. Each pass over the file settles one more digit of the number at
// that rank, until the numbers that start with those digits fit. Equal numbers fold, and so always fit in the end.
func (p *Pile) load(rank int64) error {
	var settled prefix
	counts, next := &p.file.counts, new(histogram)
	p.first = 0
	for {
		digit := 0
		for ; rank >= p.first+counts[digit]; digit++ {
			p.first += counts[digit]
		}
		settled.extend(uint16(digit))
		fits, err := p.gather(&settled, next)
		if fits || err != nil {
			return err
		}
		counts = next
	}
}

// gather counts the next digit of the numbers that have a prefix. It also holds those numbers, if they fit.
func (p *Pile) gather(settled *prefix, counts *histogram) (fits bool, err error) {
	p.dropHeld()
	clear(counts[:])
	fits = true
	err = p.file.scan(func(chunk []byte) error {
		for len(chunk) > 0 {
			v, count, size := readNumber(chunk)
			if size == 0 {
				return ErrDamaged
			}
			chunk = chunk[size:]
			if keyOf(v)&settled.mask != settled.key {
				continue
			}
			digit, ok := settled.nextDigit(v)
			if !ok {
				continue
			}
			counts[digit] += int64(count)
			if fits {
				p.held.add(v, count)
				fits = p.held.Size() <= p.limit || settled.isComplete()
			}
		}
		return nil
	})
	if !fits || err != nil {
		p.dropHeld()
	}
	return fits, err
}
