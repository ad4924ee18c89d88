// Package split parts records among outputs, by conditions on their fields.
package split

import (
	"bytes"
	"runtime"
	"slices"
	"sync"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/stream"
)

// pieceSize is the least of a batch that is worth a goroutine of its own.
const pieceSize = 96 << 10

// router is the stream.Router that goes by conditions, one for each output.
type router struct {
	stage  *stream.Stage
	exprs  []*expr.Expr
	copies bool

	format *record.Format
	judges []*judge // one for each piece of a batch
}

// New returns the router for those conditions.
func New(stage *stream.Stage, exprs []*expr.Expr, copies bool) stream.Router {
	return &router{stage: stage, exprs: exprs, copies: copies}
}

func (r *router) Header(h *frame.Header) (err error) {
	if len(h.Format) == 0 || r.format != nil && bytes.Equal(h.Format, r.format.JSON()) {
		return nil
	}
	r.format, err = r.stage.Format(h)
	if err != nil {
		return err
	}
	r.judges = nil
	return r.hire(1)
}

// hire makes sure that there are n judges.
func (r *router) hire(n int) error {
	for len(r.judges) < n {
		conditions, err := expr.Bind(r.format, r.exprs...)
		if err != nil {
			return stream.Usage(err)
		}
		r.judges = append(r.judges, &judge{conditions: conditions, copies: r.copies, runs: make([][]span, len(r.exprs))})
	}
	return nil
}

// Route judges a large batch in pieces, on several cores.
func (r *router) Route(b *frame.Batch, parts []frame.Records) error {
	if !slices.ContainsFunc(r.exprs, func(e *expr.Expr) bool { return e != nil }) {
		for i := range parts {
			if i == 0 || r.copies {
				parts[i] = b.Records
			}
		}
		return nil
	}
	pieces := max(1, min(runtime.GOMAXPROCS(0), len(b.Records.Data)/pieceSize))
	if err := r.hire(pieces); err != nil {
		return err
	}
	var others sync.WaitGroup
	judges, ctx := r.judges[:pieces], stream.FieldContext(&b.Meta)
	rest, at := b.Records, position{}
	for i, j := range judges[:pieces-1] {
		piece, after := rest.CutSize(len(rest.Data) / (pieces - i))
		from := at
		others.Go(func() { j.judge(piece, from, &ctx) })
		rest, at = after, position{at.index + piece.Count, at.offset + len(piece.Data)}
	}
	judges[pieces-1].judge(rest, at, &ctx)
	others.Wait()
	for i := range parts {
		gather(&parts[i], b.Records, judges, i)
	}
	return r.reject(b, judges)
}

// gather copies each run of records that an output takes at once, and a whole batch not at all.
func gather(part *frame.Records, all frame.Records, judges []*judge, output int) {
	taken := 0
	for _, j := range judges {
		for _, run := range j.runs[output] {
			taken += run.to.index - run.from.index
		}
	}
	if taken == all.Count {
		*part = all
		return
	}
	for _, j := range judges {
		for _, run := range j.runs[output] {
			part.AppendAll(run.of(all))
		}
	}
}

func (r *router) reject(b *frame.Batch, judges []*judge) error {
	rejecter := r.stage.Rejecter(b, r.format)
	for _, j := range judges {
		for _, f := range j.faults {
			if err := rejecter.Reject(f.from.offset, f.of(b.Records).Data, f.reason); err != nil {
				return err
			}
		}
	}
	return nil
}
