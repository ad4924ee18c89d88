package window

import (
	"fmt"

	"shellstreaming/internal/record"
)

// hint says, once the stream is complete, that finished files were cut by the speed at which they were read.
func (w *operator) hint() {
	if !w.byArrival || w.live || w.picker == nil {
		return
	}
	for _, name := range w.picker.rows.Format().Names() {
		if w.picker.rows.Format().TypeOf(name).Kind == record.Time {
			w.stage.Warn(fmt.Sprintf("the windows went by when records arrived; to go by their own time, add --time %s", name))
			return
		}
	}
}
