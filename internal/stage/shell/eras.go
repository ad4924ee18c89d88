package shell

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/eras"
)

// typeCache remembers a format with the types that its fields inherit.
type typeCache struct {
	plain, typed *record.Format
	heritage     *heritage
}

// Typed returns f with the types that its fields inherit from the input. The result is cached in t.
func (p *Protocol) Typed(t *typeCache, f *record.Format) (_ *record.Format, err error) {
	if h := p.heritage.Load(); !f.Equal(t.plain) || h != t.heritage {
		t.plain, t.heritage = f, h
		t.typed, err = f.WithHeritage(h.answer)
	}
	return t.typed, err
}

// emitByEra passes on the output of one run, each record in the era of the one that it was made from.
func (r *streamRun) emitByEra(recs frame.Records, f *record.Format) error {
	s := r.streamer
	typed, err := s.Typed(&r.typed, f)
	if err != nil {
		return err
	}
	for recs.Count > 0 {
		count, era, err := r.echo.Next(typed, recs)
		if err != nil {
			return err
		}
		var same frame.Records
		same, recs = recs.Cut(count)
		if err := s.emit(same, f.InEra(era)); err != nil {
			return err
		}
	}
	return nil
}

// inBatchEra returns records of format f as they must be written in the batch in hand, which cannot change its era.
func (e *emitter) inBatchEra(recs frame.Records, f *record.Format) (frame.Records, error) {
	batch := e.announcer.format
	if !e.begun || batch == nil || batch.Spec().Era == f.Spec().Era {
		return recs, nil
	}
	var out frame.Records
	restamper := eras.NewRestamper(f, batch.Spec().Era)
	for _, rec := range recs.All() {
		text, problem := restamper.Restamp(rec)
		if problem == nil {
			out.Append(text)
		} else if err := e.parser.reject(f.Trim(rec), problem); err != nil {
			return out, err
		}
	}
	return out, nil
}
