package record

import (
	"cmp"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/jsontext"
	"shellstreaming/internal/record/lex"
	"shellstreaming/internal/record/value"
)

// Splitter gives all the fields of each record, so that the record can be written in another notation. What it returns
// lasts until its next call. An error means that the record is a reject.
type Splitter struct {
	scanner
	// typed reads the fields that have a type, where records name their own fields.
	typed   *Fields
	retyped []byte
	order   []int
	// skimmer reads no field, and offsets holds its rows of one tile. They serve [Splitter.AreValidJSON].
	skimmer *Fields
	offsets frame.Offsets
}

// NewSplitter returns a splitter of f's records.
func (f *Format) NewSplitter() *Splitter {
	s := &Splitter{}
	s.init(f)
	typed := f.typed()
	for _, name := range f.inherited() {
		// In JSON, a field that was sent to a command as JSON comes back just as it would be written again.
		if f.spec.Syntax != SyntaxJSONL || f.typeOf(name).descent == asRead {
			typed = append(typed, name)
		}
	}
	if f.names == nil && len(typed) > 0 {
		// The tool that declared a type warns if no record has the field, so this one does not.
		s.typed, _ = f.Unwatched().Fields(typed...) // such records can have any field
	}
	return s
}

// Cells returns the text of each of [Format.Names]; nil is null.
func (s *Splitter) Cells(rec []byte) ([][]byte, error) {
	return s.cells, s.split(s.begin(rec), len(s.cells))
}

// Value returns the typed value of one of the cells that [Splitter.Cells] has just returned.
func (s *Splitter) Value(i int) (value.Value, error) {
	v, err := s.types[i].Parse(s.cells[i], &s.times)
	if err != nil {
		return v, fieldError(s.names[i], err)
	}
	return v, nil
}

// JSON returns a record of JSON Lines as valid JSON, with each field that has a type written as that type.
func (s *Splitter) JSON(rec []byte) ([]byte, error) {
	text, err := s.retype(s.begin(rec))
	if err != nil {
		return nil, err
	}
	return s.readJSON(text, jsontext.Check)
}

// AreValidJSON reports whether all of recs are sure to be lines that [Splitter.JSON] would return as they are. Offsets that
// came with them prove that. Without those, it skims them.
func (s *Splitter) AreValidJSON(recs frame.Records) bool {
	if s.spec.Syntax != SyntaxJSONL || s.typed != nil || s.spec.Nulls != nil || recs.Lens != nil {
		return false
	}
	if s.skimmer == nil {
		s.skimmer, _ = s.Unwatched().Fields() // with no names it cannot fail
	}
	if o := &recs.Offsets; recs.HasOffsets() && s.skimmer.Adopt(o) {
		for row := range slices.Chunk(o.Rows, o.Width) {
			if row[0] == 0 {
				return false
			}
		}
		return true
	}
	if !s.skimmer.CanSkim() {
		return false
	}
	s.skimmer.Prepare(&s.offsets, recs.Data)
	for text := recs.Data; len(text) > 0; {
		s.offsets.Rows = s.offsets.Rows[:0]
		count, size := s.skimmer.SkimTile(&s.offsets, text, TileRows)
		if count == 0 {
			return false
		}
		text = text[size:]
	}
	return true
}

// AppendMembers appends all the fields of rec. A record that names none, such as a JSON array, is the field line.
func (s *Splitter) AppendMembers(dst []value.Member, rec []byte) ([]value.Member, error) {
	text := s.begin(rec)
	var err error
	switch {
	case s.names != nil:
		err = s.split(text, len(s.cells))
		// Each member is filled in place, which is measurably faster than building and appending it.
		n := len(dst)
		dst = slices.Grow(dst, len(s.names))[:n+len(s.names)]
		for i := 0; i < len(s.names) && err == nil; i++ {
			dst[n+i].Name = lex.Bytes(s.names[i])
			dst[n+i].Value, err = s.Value(i)
		}
		return dst, err
	case s.syntax.pairs != nil:
		err = s.splitTypedPairs(text)
	case s.spec.Syntax == SyntaxJSONL:
		err = s.splitJSON(text)
	default:
		return append(dst, value.Member{Name: lex.Bytes("line"), Value: value.OfString(text)}), nil
	}
	return append(dst, s.members...), err
}

func (s *Splitter) splitTypedPairs(text []byte) (err error) {
	if err := s.splitPairs(text); err != nil || s.typed == nil {
		return err
	}
	for i := range s.typed.wants {
		w := &s.typed.wants[i]
		if m := s.member(w.name); m != nil {
			m.Value, err = w.typ.convert(m.Value, &s.times)
			if err != nil {
				return fieldError(w.name, err)
			}
		}
	}
	return nil
}

func (s *Splitter) splitJSON(text []byte) error {
	text, err := s.retype(text)
	if err != nil {
		return err
	}
	text, err = s.readJSON(text, func(text []byte) (err error) {
		s.members, err = value.AppendMembers(text, s.members[:0], &s.arena)
		return err
	})
	if text := lex.TrimBlanks(text); err == nil && text[0] != '{' {
		s.members = append(s.members, value.Member{Name: lex.Bytes("line"), Value: value.OfJSON(&s.arena, text)})
	}
	return err
}

// retype returns a JSON record with each value of a declared type written as that type.
func (s *Splitter) retype(text []byte) ([]byte, error) {
	if s.typed == nil {
		return text, nil
	}
	values, err := s.typed.Read(text, nil)
	if err != nil {
		return nil, err
	}
	spans, text := s.typed.paths.Spans, s.typed.json
	s.order = s.order[:0]
	for i, at := range spans {
		if at.Found() {
			s.order = append(s.order, i)
		}
	}
	slices.SortFunc(s.order, func(a, b int) int { return cmp.Compare(spans[a].Start, spans[b].Start) })
	out, done := s.retyped[:0], 0
	for _, i := range s.order {
		if at := spans[i]; at.Start >= done {
			out, done = values[i].AppendJSON(append(out, text[done:at.Start]...)), at.End
		}
	}
	s.retyped = append(out, text[done:]...)
	return s.retyped, nil
}
