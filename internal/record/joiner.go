package record

import "bytes"

// Joiner tells which lines make one record, for text that must be counted in records before it is cut.
// It takes the place of a [Cutter], which would have to wait for a table's first rows.
type Joiner struct {
	lines  int
	quoted bool
	json   nesting
}

// GoesOn takes the next line, and reports whether the record in format f goes on after it.
func (j *Joiner) GoesOn(line []byte, f *Format) bool {
	spec := f.Spec()
	switch {
	case spec.Documents:
		for len(line) > 0 {
			line = line[min(j.json.pass(line)+1, len(line)):]
		}
		return j.json.Depth > 0
	case spec.Syntax == SyntaxCSV:
		j.followQuotes(line, &spec)
		return j.quoted
	case spec.IsComment(line):
		return true
	}
	j.lines++
	return j.lines < spec.RecordLines
}

// followQuotes does without the separator. Only a quote at the start of a field opens one; a doubled quote closes it and opens it again.
func (j *Joiner) followQuotes(line []byte, spec *Spec) {
	escape, justClosed := spec.Dialect().escape, false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == escape && escape != 0:
			i++
			justClosed = false
		case c == '"' && (j.quoted || justClosed || i == 0 || bytes.IndexByte([]byte(separators+spec.Sep), line[i-1]) >= 0):
			justClosed, j.quoted = j.quoted, !j.quoted
		default:
			justClosed = false
		}
	}
}
