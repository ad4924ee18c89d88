package window

import (
	"fmt"

	"shellstreaming/internal/record"
)

// hintSample is how many records are looked at for a sort that was meant to be numeric.
const hintSample = 100

// hints notices options that give a plausible answer to another question than the user's.
type hints struct {
	sampled int
	// sorts has the shortest and longest text of each sort field, while all have been numbers.
	sorts []numerals
	// live says that the source has waited for input.
	live bool
}

type numerals struct {
	shortest, longest int
	other             bool
}

// sample looks at the values that a record is sorted by.
func (h *hints) sample(values []record.Value) {
	if h.sampled++; h.sorts == nil {
		h.sorts = make([]numerals, len(values))
	}
	for i, v := range values {
		n, size := &h.sorts[i], len(v.Bytes())
		if _, ok := v.Number(); ok && v.Kind() == record.String {
			if n.longest = max(n.longest, size); n.shortest == 0 || size < n.shortest {
				n.shortest = size
			}
		} else if size > 0 || !v.IsNull() && v.Kind() != record.String {
			n.other = true
		}
	}
}

// hint says what was noticed, once the stream is complete.
func (w *operator) hint() {
	for i, n := range w.hints.sorts {
		if name := w.config.Sort[i].Name; !n.other && n.shortest < n.longest && name != w.config.Time {
			w.stage.Log.Warn(fmt.Sprintf("%s holds numbers, but was sorted as text; give it a type where it is read, as in --type %[1]s:float", name))
		}
	}
	if !w.byArrival || w.hints.live || w.picker == nil {
		return
	}
	for _, name := range w.picker.format.Names() {
		if f, err := w.picker.format.Fields(name); err == nil && f.Kind(0) == record.Time {
			w.stage.Log.Warn(fmt.Sprintf("the windows went by when records arrived; to go by their own time, add --time %s", name))
			return
		}
	}
}
