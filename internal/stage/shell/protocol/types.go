package protocol

import (
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stream"
)

// heritage holds the types of the fields that have been sent so far, which output fields of the same name inherit. The
// input's goroutine replaces it before the records concerned can be answered.
type heritage struct {
	// answer applies to what the command prints, and result to what the stage passes on. They differ under --keep.
	answer, result record.Heritage
}

// typeLearner is the Sink that keeps the heritage up to date, and passes the input on.
type typeLearner struct {
	stream.Sink
	*Protocol
	in *record.Format
}

// LearnTypes returns a Sink that passes the input on to next, so that the output's fields can inherit its types.
func (p *Protocol) LearnTypes(next stream.Sink) stream.Sink {
	// Lines have no fields to give a type to, and the input's format has its own types.
	if p.Keep == nil && (p.Output.IsSame() || p.Output.Spec().Syntax == record.SyntaxLines) {
		return next
	}
	return &typeLearner{Sink: next, Protocol: p}
}

func (l *typeLearner) Header(h *frame.Header) (err error) {
	if len(h.Format) == 0 {
		return l.Sink.Header(h)
	}
	l.in, err = record.Parse(h.Format)
	if err != nil {
		return err
	}
	answer := l.heritage.Load().answer
	answer.Bounds = h.Windowed
	if l.Send.As == nil && l.Send.Fields == nil && l.in.Name() == l.Output.Name() {
		answer = answer.WithRead(l.in)
	} else {
		answer = answer.WithWritten(l.in, l.Send.Fields)
	}
	l.update(answer)
	return l.Sink.Header(h)
}

// Batch looks at values, since a window's bounds, and the fields of JSON, show their types only in their values.
func (l *typeLearner) Batch(b *frame.Batch) error {
	if l.in == nil || b.Records.Count == 0 {
		return l.Sink.Batch(b)
	}
	answer, sendsFields := l.heritage.Load().answer, l.Send.As != nil || l.Send.Fields != nil
	if b.Window != nil {
		window := rows.ContextOf(&b.Meta)
		answer = answer.With("window_start", window.WindowStart.Kind()).With("window_end", window.WindowEnd.Kind())
	}
	if sendsFields && l.in.Spec().Syntax == record.SyntaxJSONL && l.printsText() {
		answer = answer.WithValues(l.in, l.Send.Fields, b.Records)
	}
	if !answer.Equal(l.heritage.Load().answer) {
		l.update(answer)
	}
	return l.Sink.Batch(b)
}

// printsText reports whether a field that was sent may come back as text that does not tell its type.
func (l *typeLearner) printsText() bool {
	if names := l.Output.Names(); names != nil && l.Send.Fields != nil {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(l.Send.Fields, name) })
	}
	syntax := l.Output.Spec().Syntax
	return syntax != record.SyntaxJSONL && syntax != record.SyntaxLines && syntax != record.SyntaxSame
}

func (l *typeLearner) update(answer record.Heritage) {
	h := heritage{answer: answer, result: answer}
	if l.Keep != nil {
		h.result = l.keptTypes(answer)
	}
	l.heritage.Store(&h)
}

// keptTypes returns the types in the objects that --keep makes: first of the kept fields, then of the answer's.
func (l *typeLearner) keptTypes(answer record.Heritage) record.Heritage {
	h := record.Heritage{Written: answer.Written, Bounds: answer.Bounds}
	if out, err := l.Output.Resolve(l.in); err == nil { // the stage reports the error
		h = h.WithWritten(out, nil)
	}
	for name, t := range answer.AsRead {
		h = h.With(name, t.Kind)
	}
	for _, name := range l.Keep {
		if h.Written[name] == value.Time.String() {
			h = h.With(name+"_2", value.Time)
		}
	}
	return h.WithWritten(l.in, l.Keep)
}

// TypeCache remembers a format with the types that its fields inherit.
type TypeCache struct {
	plain, typed *record.Format
	heritage     *heritage
}

// Typed returns f with the types that its fields inherit from the input. The result is cached in t.
func (p *Protocol) Typed(t *TypeCache, f *record.Format) (_ *record.Format, err error) {
	if h := p.heritage.Load(); !f.Equal(t.plain) || h != t.heritage {
		t.plain, t.heritage = f, h
		t.typed, err = f.WithHeritage(h.answer)
	}
	return t.typed, err
}
