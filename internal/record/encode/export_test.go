package encode

import "shellstreaming/internal/record/value"

// AppendStrings appends a row of these strings, one for each column.
func (e *Encoder) AppendStrings(dst []byte, row []string) []byte {
	e.slots = e.slots[:0]
	for _, cell := range row {
		e.slots = append(e.slots, value.OfString([]byte(cell)))
	}
	return e.appendSlots(dst)
}
