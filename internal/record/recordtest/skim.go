package recordtest

import (
	"fmt"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/value"
)

// CheckSkim holds the skimmer of a known format to the general way, on the lines of text. Each line that a checker skims
// must be a good record, and must have the same values for the named fields either way: from the checker's offsets, and
// from those of a reader that skims it again. It returns how many lines the checker skimmed.
func CheckSkim(f *record.Format, text []byte, names ...string) (skimmed int, err error) {
	quick, general := f.NewChecker(), f.NewChecker()
	if quick == nil || !quick.CanSkim() {
		return 0, nil
	}
	reader, err := f.Fields(names...)
	if err != nil {
		return 0, err
	}
	var carried, own frame.Offsets
	quick.Prepare(&carried, text)
	for len(text) > 0 {
		carried.Rows = carried.Rows[:0]
		count, size := quick.Skim(&carried, text, record.TileRows)
		if count == 0 {
			text = frame.Lines(text).Slice(1, len(text)).Data
			continue
		}
		lines := frame.Lines(text[:size])
		if err := checkLines(f, general, lines, &carried); err != nil {
			return 0, err
		}
		if reader.Adopt(&carried) {
			if err := checkTile(f, reader, names, lines, &carried); err != nil {
				return 0, err
			}
		}
		if reader.CanSkim() {
			reader.Prepare(&own, lines.Data)
			reader.SkimTile(&own, lines.Data, count)
			if err := checkTile(f, reader, names, lines, &own); err != nil {
				return 0, err
			}
		}
		skimmed, text = skimmed+count, text[size:]
	}
	return skimmed, nil
}

// checkLines makes sure that lines which were skimmed are good records, and have the lengths that their offsets give.
func checkLines(f *record.Format, general *record.Checker, lines frame.Records, o *frame.Offsets) error {
	if lines.Count != o.Len() {
		return fmt.Errorf("%q has %d rows of offsets", lines.Data, o.Len())
	}
	for i, line := range lines.All() {
		err := general.Check(line)
		switch {
		case err != nil:
			return fmt.Errorf("%q was skimmed, but is a reject: %w", line, err)
		case !f.IsRecord(f.Trim(line)) || general.IsShort() || len(general.Times().Guesses) > 0 || line[len(line)-1] != '\n':
			return fmt.Errorf("%q was skimmed, but needs a closer look", line)
		case int(o.Rows[i*o.Width]) != len(line):
			return fmt.Errorf("%q was given the length %d", line, o.Rows[i*o.Width])
		}
	}
	return nil
}

// checkTile compares the values that reader makes from the offsets with those of the general way.
func checkTile(f *record.Format, reader *record.Fields, names []string, lines frame.Records, o *frame.Offsets) error {
	if o.Len() == 0 {
		return nil
	}
	general, _ := f.Fields(names...) // reader has them
	values := make([]value.Value, o.Len()*len(names))
	declined := reader.ReadTile(lines.Data, o.Rows, o.Width, values, len(names))
	for i, line := range lines.Slice(0, o.Len()).All() {
		if slices.Contains(declined, i) {
			continue
		}
		want, err := general.Read(line, nil)
		if got := values[i*len(names):][:len(names)]; err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("%q of %q: skimming gives %#v, and the general way %#v and %v", names, line, got, want, err) //nolint:errorlint // it may be nil
		}
	}
	return nil
}
