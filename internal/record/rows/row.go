package rows

import (
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// Row is one record and its fields. It lasts only for the call that it was passed to.
type Row struct {
	core *core
	i    int
}

// Field returns the row's value in a column.
func (r Row) Field(column int) *value.Value { return &r.core.values[r.i*r.core.stride+column] }

// Fields returns the row's values, by column.
func (r Row) Fields() []value.Value {
	return r.core.values[r.i*r.core.stride:][:r.core.reader.columns()]
}

// Record returns the record as it is in the batch, with its end.
func (r Row) Record() []byte {
	return r.core.reader.batch.Records.Data[r.core.starts[r.i].record:r.core.starts[r.i+1].record]
}

// Context returns the fields that the record has from its batch.
func (r Row) Context() *record.Context { return &r.core.reader.context }

// Reject gives up on a row that was passed on as good. An error means that the tool must stop.
// A Deriver must not call it, but return the reason.
func (r Row) Reject(reason error) error {
	reader, at := r.core.reader, r.core.starts[r.i].record
	reader.lines += reader.format.CountLines(reader.batch.Records.Data[reader.counted:at])
	reader.counted = at
	return reader.reject(Reject{
		Index: r.core.index + r.i, Where: reader.batch.Where(reader.lines), Record: reader.format.Trim(r.Record()), Reason: reason,
	})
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

// Len returns the number of rows.
func (r Run) Len() int { return r.to - r.from }

// Row returns one of the rows, from 0.
func (r Run) Row(i int) Row { return Row{r.core, r.from + i} }
