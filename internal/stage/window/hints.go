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
	for _, name := range w.picker.format.Names() {
		if w.picker.format.TypeOf(name).Kind == record.Time {
			w.stage.Log.Warn(fmt.Sprintf("the windows went by when records arrived; to go by their own time, add --time %s", name))
			return
		}
	}
}
