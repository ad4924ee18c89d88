package rows

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// Row is one record and its fields. It lasts only for the call that it was passed to.
type Row struct {
	core *core
	i    int
	// at is where its values start among the core's.
	at int
}

// Field returns the row's value in a column.
func (r Row) Field(column int) *value.Value { return &r.core.values[r.at+column] }

// Fields returns the row's values, by column.
func (r Row) Fields() []value.Value {
	return r.core.values[r.at:][:r.core.columns]
}

// Record returns the record as it is in the batch, with its end.
func (r Row) Record() []byte {
	return r.core.reader.batch.Records.Data[r.core.starts[r.i].record:r.core.starts[r.i+1].record]
}

// Context returns the fields that the record has from its batch.
func (r Row) Context() *record.Context { return &r.core.reader.context }

// Reject gives up on a row that was passed on as good. An error means that the tool must stop.
// A Deriver must not call it, but return the reason.
func (r Row) Reject(reason error) error { return r.core.reader.refuse(r.refusal(reason)) }

// refusal says why the record with that index in the batch, which lies between the bytes from and to, is a reject.
type refusal struct {
	index, from, to int
	reason          error
}

func (r Row) refusal(reason error) refusal {
	c := r.core
	return refusal{c.index + r.i, c.starts[r.i].record, c.starts[r.i+1].record, reason}
}

// refuse tells the reader's caller of a reject, which must come after all that it has been told of.
func (r *Reader) refuse(f refusal) error {
	data := r.batch.Records.Data
	r.lines += r.format.CountLines(data[r.counted:f.from])
	r.counted = f.from
	return r.reject(Reject{Index: f.index, Where: r.batch.Where(r.lines), Record: r.format.Trim(data[f.from:f.to]), Reason: f.reason})
}

// Run is one or more good rows that follow each other.
type Run struct {
	core     *core
	from, to int
}

// Indexes returns the number in the batch of the run's first row, and of the row after its last.
func (r Run) Indexes() (from, to int) { return r.core.index + r.from, r.core.index + r.to }

// Text returns what the reader's Deriver made of the rows, back to back.
func (r Run) Text() []byte { return r.core.text[r.core.starts[r.from].text:r.core.starts[r.to].text] }

// Records returns the run's records as they are in the batch, with the offsets that came with it.
func (r Run) Records() frame.Records {
	all := &r.core.reader.batch.Records
	from, to := r.Indexes()
	own := frame.Records{Data: all.Data[r.core.starts[r.from].record:r.core.starts[r.to].record], Count: to - from}
	if all.Lens != nil {
		own.Lens = all.Lens[from:to]
	}
	if all.HasOffsets() {
		own.Offsets = all.Offsets.Slice(from, to)
	}
	return own
}

// Len returns the number of rows.
func (r Run) Len() int { return r.to - r.from }

// Row returns one of the rows, from 0.
func (r Run) Row(i int) Row { return r.core.row(r.from + i) }

// Slice returns rows from to to-1 of the run.
func (r Run) Slice(from, to int) Run { return Run{r.core, r.from + from, r.from + to} }

// Column returns the values of a column. That of row i is values[i*stride]. The reader must have no Deriver.
func (r Run) Column(column int) (values []value.Value, stride int) {
	stride = r.core.stride
	return r.core.values[r.from*stride+column : r.to*stride], stride
}
