package rows

import "shellstreaming/internal/frame"

// Parts sorts the records of a batch into several parts. It copies neighbours in one step, and a whole batch not at all.
type Parts struct {
	batch frame.Records
	parts []frame.Records
	// pending has, for each part, the latest records that it has taken, which are still to be copied.
	pending []span
}

// span is the records of a batch from index first up to next, which lie between the offsets from and to.
type span struct{ first, next, from, to int }

// Part reads b as [Reader.Each] does, and fills parts, which must be empty. For each good row
// it calls place, which adds the row to any of them.
func (r *Reader) Part(b *frame.Batch, parts []frame.Records, reject func(Reject) error, place func(Row, *Parts) error) error {
	p := &Parts{batch: b.Records, parts: parts, pending: make([]span, len(parts))}
	err := r.Each(b, reject, func(row Row) error { return place(row, p) })
	for i, s := range p.pending {
		if s.next-s.first == b.Records.Count {
			parts[i] = b.Records
		} else {
			p.copy(i)
		}
	}
	return err
}

// Add gives a row to a part.
func (p *Parts) Add(part int, r Row) {
	s := &p.pending[part]
	if index := r.core.index + r.i; index != s.next {
		p.copy(part)
		s.first, s.next, s.from = index, index, r.core.starts[r.i].record
	}
	s.next, s.to = s.next+1, r.core.starts[r.i+1].record
}

func (p *Parts) copy(part int) {
	s, to := &p.pending[part], &p.parts[part]
	data := p.batch.Data[s.from:s.to]
	if p.batch.Lens != nil {
		to.AppendAll(frame.Records{Data: data, Count: s.next - s.first, Lens: p.batch.Lens[s.first:s.next]})
		return
	}
	// Lines stay lines, so there is no need to look into them again.
	to.Data, to.Count = append(to.Data, data...), to.Count+s.next-s.first
}
