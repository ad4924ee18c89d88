// Package split parts records among outputs, by conditions on their fields. A [Reshaper] changes the records first.
package split

import (
	"bytes"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stream"
)

// router is the stream.Router that goes by conditions.
type router struct {
	stage      stream.RowStage
	conditions []*expr.Expr
	copies     bool
	rows       *rows.Reader
}

// New returns the router that has a condition for each output, where nil takes all records.
// A record goes to the first output that takes it or, with copies, to each.
func New(stage stream.RowStage, conditions []*expr.Expr, copies bool) stream.Router {
	return &router{stage: stage, conditions: conditions, copies: copies}
}

func (r *router) Header(h *frame.Header) error {
	if len(h.Format) == 0 || r.rows != nil && bytes.Equal(h.Format, r.rows.Format().JSON()) {
		return nil
	}
	f, err := r.stage.Format(h)
	if err == nil {
		r.rows, err = rows.NewReader(f)
	}
	if err != nil {
		return err
	}
	// This asks for the columns, and finds mistakes before any record has come.
	_, err = r.newJudge()
	r.rows.Choose(r.newJudge)
	return stream.Usage(err)
}

// newJudge returns the Chooser that picks the outputs which take a row.
func (r *router) newJudge() (_ rows.Chooser, err error) {
	programs := make([]*expr.Program, len(r.conditions))
	for i, condition := range r.conditions {
		if condition == nil {
			continue
		}
		programs[i], err = expr.CompileCondition(r.rows, condition)
		if err != nil {
			return nil, err
		}
	}
	var takers []int
	return func(run rows.Run, parts []frame.Selection) (bad int, err error) {
		for i := range run.Len() {
			takers, err = r.appendTakers(takers[:0], programs, run.Row(i))
			if err != nil {
				return i, err
			}
			for _, output := range takers {
				run.Select(i, i+1, &parts[output])
			}
		}
		return 0, nil
	}, nil
}

// appendTakers appends the outputs that take a row.
func (r *router) appendTakers(takers []int, programs []*expr.Program, row rows.Row) ([]int, error) {
	for i, p := range programs {
		if p != nil {
			holds, err := p.Holds(row.Fields())
			if err != nil {
				return nil, err
			}
			if !holds {
				continue
			}
		}
		takers = append(takers, i)
		if !r.copies {
			break
		}
	}
	return takers, nil
}

func (r *router) Route(b *frame.Batch, parts []frame.Selection) error {
	if !slices.ContainsFunc(r.conditions, func(e *expr.Expr) bool { return e != nil }) {
		for i := range parts {
			if i == 0 || r.copies {
				parts[i].AddAll(&b.Records)
			}
		}
		return nil
	}
	return r.rows.Part(b, parts, r.stage.RejectRow)
}
