package window

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/hold"
)

// warnOfMistakes looks at the first header for signs that the results will not be what the user expects.
func (w *operator) warnOfMistakes(h *frame.Header) {
	c := w.config
	// An --until in the past gets its warning when it leaves a record out.
	if c.Time == "" && c.Since != nil && c.Until == nil && w.since <= now() {
		w.stage.Warn("--since leaves out no record, as all arrive after it; to go by their own time, add --time " + w.timeName())
	}
	if onlyBatches := c.Size.Count > 0 && c.Agg == nil; h.Continues && !onlyBatches {
		w.stage.Warn("this covers only the records that --resume has not skipped; for a result over all, save the job's output to a file, and read that")
	}
}

// suggestEventTime warns if finished input was cut into windows by the speed at which it was read.
func (w *operator) suggestEventTime() {
	if !w.byArrival || w.live || w.input == nil {
		return
	}
	// A pipe need not have been finished, and --timeout is meant to go by arrival, so they need a field of times as a sign.
	name := w.timeName()
	if name != anyField || w.finished && w.config.Timeout == 0 {
		w.stage.Warn("the windows went by when records arrived; to go by their own time, add --time " + name)
	}
}

const anyField = "FIELD"

// timeName returns the stream's first field of the type time, or else anyField.
func (w *operator) timeName() string {
	if w.input == nil {
		return anyField
	}
	f := w.input.rows.Format()
	for _, name := range f.Names() {
		if f.TypeOf(name).Kind == value.Time {
			return name
		}
	}
	return anyField
}

// explainMissing adds the cure to an error about a field, if the text of --time or --sort seems to be more than a name.
func (c *Config) explainMissing(err error) error {
	missing, ok := errors.AsType[*record.NoFieldError](err)
	if !ok {
		return err
	}
	name := missing.Name
	sorts := slices.ContainsFunc(c.Sort, func(s hold.SortField) bool { return s.Name == name })
	switch {
	case name == c.Time && strings.ContainsAny(name, ", (+"):
		return fmt.Errorf(`--time takes one field, which ss-split can make first, as in --set 't=concat($1, " ", $2)'; there is %w`, err)
	case sorts && (strings.ContainsAny(name, ", :") || strings.HasPrefix(name, "-")):
		return fmt.Errorf("%w; write --sort FIELD or --sort FIELD:desc, once for each field", err)
	}
	return err
}
