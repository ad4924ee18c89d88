package split

import (
	"bytes"
	"fmt"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/expr"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/split/reshape"
	"shellstreaming/internal/stream"
)

// misfitPatience is how long a --parse may fit no record before a running stream says so.
const misfitPatience = 2 * time.Second

// Stage is what a [Reshaper] needs of its stream.Stage.
type Stage interface {
	stream.RowStage
	stream.Log
}

// Config says how to reshape records, and which outputs take them.
type Config struct {
	Plan reshape.Plan
	// Conditions and Copies are as for [New].
	Conditions []*expr.Expr
	Copies     bool
	MaxRecord  int
}

// Reshaper is the operator that reshapes records, and drops those that no output takes. [Reshaper.Router] deals the rest
// to the outputs. The two are separate because a batch can grow many times over, and must then go on in several parts,
// while a stream.Router makes just one batch for each output.
type Reshaper struct {
	stream.Sink
	stage  Stage
	config Config

	// These follow from the latest header. There is a draft for each core, and the first only describes the output.
	input     *frame.Header
	rows      *rows.Reader
	drafts    []*reshape.Draft
	maxRecord int

	// part is the part that is being filled. With several outputs, takers has a byte for each record and output in turn,
	// which is 1 if that output takes that record.
	part   frame.Batch
	takers []byte

	// doubts has a timer for each --parse whose first record did not fit.
	doubts map[*reshape.Parse]*doubt
	warned map[string]bool
}

// doubt warns once that a --parse has fitted no record.
type doubt struct {
	timer *time.Timer
	once  sync.Once
}

// NewReshaper returns a Reshaper, which needs a call of [Reshaper.Operator].
func NewReshaper(stage Stage, c Config) *Reshaper {
	return &Reshaper{stage: stage, config: c, doubts: map[*reshape.Parse]*doubt{}, warned: map[string]bool{}}
}

// Operator is the stream.Operator. out must lead straight to a fork with r's router.
func (r *Reshaper) Operator(out stream.Sink) (stream.Sink, error) {
	r.Sink = out
	return r, nil
}

// Header implements stream.Sink.
func (r *Reshaper) Header(h *frame.Header) error {
	if len(h.Format) == 0 {
		return r.Sink.Header(h)
	}
	old := r.input
	r.input, r.maxRecord = h, max(frame.DefaultMaxRecord, h.MaxRecord, r.config.MaxRecord)
	if old == nil || !bytes.Equal(h.Format, old.Format) || h.Windowed != old.Windowed {
		if err := r.bind(); err != nil {
			return err
		}
	}
	h = h.Clone()
	h.Format = r.drafts[0].Format().JSON()
	return r.Sink.Header(h)
}

func (r *Reshaper) bind() error {
	f, err := r.stage.Format(r.input)
	if err == nil {
		r.rows, err = rows.NewReader(f)
	}
	if err != nil {
		return err
	}
	// This asks for the columns, and finds mistakes before any record has come.
	r.drafts = nil
	_, err = r.newDeriver()
	r.rows.Derive(r.newDeriver)
	return stream.Usage(err)
}

// newDeriver returns the Deriver that writes a row as a line of JSON, or not at all if no output takes it. With several
// outputs, their flags stand before the line.
func (r *Reshaper) newDeriver() (rows.Deriver, error) {
	draft, err := r.config.Plan.NewDraft(r.rows, r.input.Windowed)
	if err != nil {
		return nil, err
	}
	r.drafts = append(r.drafts, draft)
	conditions := make([]func() (bool, error), len(r.config.Conditions))
	for i, e := range r.config.Conditions {
		conditions[i] = func() (bool, error) { return true, nil }
		if e != nil {
			conditions[i], err = draft.Condition(e)
		}
		if err != nil {
			return nil, err
		}
	}
	return func(dst []byte, row rows.Row) ([]byte, error) {
		if err := draft.Begin(row); err != nil {
			return nil, err
		}
		flagged, taken, err := r.judge(dst, conditions)
		if err != nil || !taken {
			draft.Skip()
			return dst, err
		}
		out, err := draft.Append(flagged)
		if len(out)-len(flagged) > r.maxRecord {
			return nil, fmt.Errorf("as JSON the record is longer than %d bytes; raise --max-record", r.maxRecord)
		}
		return out, err
	}, nil
}

// judge reports whether any output takes a row. With several outputs, it appends a flag for each.
func (r *Reshaper) judge(dst []byte, conditions []func() (bool, error)) (_ []byte, taken bool, err error) {
	if len(conditions) == 1 {
		taken, err = conditions[0]()
		return dst, taken, err
	}
	for _, condition := range conditions {
		dst = append(dst, 0)
		if taken && !r.config.Copies {
			continue
		}
		holds, err := condition()
		if err != nil {
			return nil, false, err
		}
		if holds {
			dst[len(dst)-1], taken = 1, true
		}
	}
	return dst, taken, nil
}

// Batch implements stream.Sink.
func (r *Reshaper) Batch(b *frame.Batch) error {
	if r.rows == nil {
		return r.Sink.Batch(b)
	}
	r.refreshTables()
	r.part.Meta = b.Meta
	r.drafts[0].Scrub(&r.part.Meta)
	// Later tools find a record's line in the input by counting the records before it. That is exact only if each record
	// was one line, and none has been left out.
	r.part.Exact = b.Exact && isOneLineEach(r.rows.Format(), b.Records)
	next := 0 // the index of the record that must come next, for the count to hold
	err := r.rows.Runs(b, r.stage.RejectRow, func(run rows.Run) error {
		before := r.part.Records.Count
		from, to := run.Indexes()
		r.take(run.Text())
		r.part.Exact = r.part.Exact && from == next && r.part.Records.Count-before == to-from
		next = to
		if len(r.part.Records.Data) < frame.PartSize || to == b.Records.Count {
			return nil
		}
		return r.send(true)
	})
	r.report()
	if err != nil {
		return err
	}
	r.part.Exact = r.part.Exact && next == b.Records.Count
	return r.send(b.More)
}

func isOneLineEach(f *record.Format, recs frame.Records) bool {
	return recs.Lens == nil || f.CountLines(recs.Data) <= recs.Count && !f.IsGrouped()
}

// take adds what a Deriver has made to the part.
func (r *Reshaper) take(text []byte) {
	recs, outputs := &r.part.Records, len(r.config.Conditions)
	if outputs == 1 {
		recs.AppendAll(frame.Lines(text))
		return
	}
	for len(text) > 0 {
		end := bytes.IndexByte(text, '\n') + 1
		r.takers, recs.Data = append(r.takers, text[:outputs]...), append(recs.Data, text[outputs:end]...)
		recs.Count, text = recs.Count+1, text[end:]
	}
}

// send passes the part on, in pieces that each fit a frame and know their first line.
func (r *Reshaper) send(more bool) error {
	takers, rest := r.takers, r.part.Records
	for {
		piece := frame.Batch{Meta: r.part.Meta}
		piece.Records, rest = rest.CutSize(frame.PartSize)
		piece.More = more || rest.Count > 0
		if r.part.Exact && r.part.Line > 0 {
			r.part.Line += uint64(piece.Records.Count)
		}
		if err := r.Sink.Batch(&piece); err != nil {
			return err
		}
		if rest.Count == 0 {
			break
		}
	}
	r.part.Records.Reset()
	r.takers = takers[:0]
	return nil
}

// Router returns the router that gives each record of a part to the outputs that take it.
func (r *Reshaper) Router() stream.Router { return dealer{r} }

type dealer struct{ *Reshaper }

func (dealer) Header(*frame.Header) error { return nil }

// Route uses up the flags of the records in b.
func (d dealer) Route(b *frame.Batch, parts []frame.Selection) error {
	if len(parts) == 1 {
		parts[0].AddAll(&b.Records)
		return nil
	}
	at := 0
	for index, rec := range b.Records.All() {
		for i := range parts {
			if d.takers[i] != 0 {
				parts[i].Add(index, index+1, at, at+len(rec))
			}
		}
		d.takers, at = d.takers[len(parts):], at+len(rec)
	}
	return nil
}

// refreshTables reads changed tables again. Input of a known size is finished files, which all get the same version.
func (r *Reshaper) refreshTables() {
	for _, step := range r.config.Plan.Steps {
		if l, ok := step.(*reshape.Lookup); ok && r.input.Size == 0 {
			l.File.Refresh(time.Now())
		}
	}
}

// report tells the user what the drafts have met in a batch.
func (r *Reshaper) report() {
	for _, draft := range r.drafts {
		draft.Count()
	}
	for _, step := range r.config.Plan.Steps {
		p, ok := step.(*reshape.Parse)
		if !ok {
			continue
		}
		if warning := p.Exposure(); warning != "" {
			r.warnOnce(warning)
		}
		if r.doubts[p] == nil && p.Misfit() != nil {
			d := new(doubt)
			d.timer = time.AfterFunc(misfitPatience, func() { r.warnOfMisfit(p, d, "so far, no record fits") })
			r.doubts[p] = d
		}
	}
}

func (r *Reshaper) warnOnce(msg string) {
	if !r.warned[msg] {
		r.warned[msg] = true
		r.stage.Warn(msg)
	}
}

func (r *Reshaper) warnOfMisfit(p *reshape.Parse, d *doubt, lead string) {
	d.once.Do(func() {
		if reason := p.Misfit(); reason != nil {
			r.stage.Warn(fmt.Sprintf("%s --parse %s, so check the options after it; the first: %v", lead, p.Field, reason))
		}
	})
}

// End implements stream.Sink.
func (r *Reshaper) End(e frame.End) error {
	for _, step := range r.config.Plan.Steps {
		if p, ok := step.(*reshape.Parse); ok && r.doubts[p] != nil {
			r.doubts[p].timer.Stop()
			r.warnOfMisfit(p, r.doubts[p], "no record fits")
		}
	}
	return r.Sink.End(e)
}
