// Package sink turns a stream back into text: on a writer, in a file, or in a file for each value of a field.
package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stage/sink/grid"
	"shellstreaming/internal/stage/sink/outfile"
	"shellstreaming/internal/stage/sink/screen"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// Form is a way to write records.
type Form string

// The forms.
const (
	JSON Form = "json"
	CSV  Form = "csv"
	TSV  Form = "tsv"
	Text Form = "text"
	Null Form = "null"
	// Table and Chart are for people to read.
	Table Form = "table"
	Chart Form = "chart"
	// Frames describes the stream's frames in place of its records.
	Frames Form = "frames"
)

func (f Form) isDelimited() bool { return f == CSV || f == TSV }

func (f Form) isGrid() bool { return f == Table || f == Chart }

// Config says what to write, and where.
type Config struct {
	To Form
	// Fields are the fields to write; nil is all.
	Fields []string
	// KeepFormulas leaves text in CSV as it is, even if a spreadsheet would run it.
	KeepFormulas bool

	// ASCII and Color are as in [grid.Style].
	ASCII, Color bool

	// Path names the file or files. With none, the text goes to Screen if that is set, and else to Writer.
	Path   *Template
	Append bool
	Writer io.Writer
	Screen *screen.Screen
	// Redraws says that Screen can move its cursor, so that drafts are redrawn in place. Each value from Stale then asks
	// for them to be drawn again.
	Redraws bool
	Stale   <-chan os.Signal
}

// asIs reports whether records are written as they were read.
func (c *Config) asIs() bool { return c.To == Text && c.Fields == nil }

// Check refuses a name that does not go with the form, or that promises a compression which cannot be written. Records that
// are written as they are may have been compressed already, so for them choosePacking decides when the first has come.
func (c *Config) Check() error {
	if c.Path == nil || c.asIs() {
		return nil
	}
	if c.To.isGrid() && !c.Path.IsFixed() {
		return fmt.Errorf("--to %s lays all rows out together, in one file; drop the {FIELD} from %s, or use --to csv", c.To, c.Path)
	}
	return c.Path.packing().Check(c.Path.String())
}

// Stage is what a sink needs of its [stream.Stage].
type Stage interface {
	stream.RowStage
	stream.Log
	Keep(name string, k checkpoint.Keeper)
	Fail(err error)
	Context() context.Context
}

// New returns the operator that writes records as c says. It passes a checkpoint on once all before it is written.
func New(stage Stage, c Config) stream.Operator {
	return func(out stream.Sink) (stream.Sink, error) {
		s := &sink{Config: c, stage: stage, out: out, targets: map[string]*target{}}
		// The layout is kept first, so that a note of another pipeline is refused before any file is cut.
		stage.Keep("layout", &s.layout)
		s.layout.To, s.layout.Fields = c.To, c.Fields
		options := outfile.Options{Append: c.Append, AnyPacking: s.asIs(), Log: stage}
		switch {
		case c.Path == nil:
			s.only = &target{}
		case c.Path.IsFixed():
			// With Late, a pipeline that fails before its first batch does not destroy the result of the last run.
			options.Late = true
			s.only, s.file = &target{}, outfile.New(c.Path.suffix, options)
			stage.Keep("file", s.file)
		default:
			s.files = outfile.NewSet(c.Path.pattern(), options)
			stage.Keep("file", s.files)
		}
		s.setUpForPeople()
		in := &flushLimiter{to: s, fail: stage.Fail, patience: s.patience, rest: s.rest, backsOff: s.files != nil}
		if c.To == Frames {
			in.to = describer{s}
		}
		if packing := c.Path.packing(); packing != nil {
			s.packer = &packer{packing: packing}
			in.backsOff, in.gap, in.due = true, gatherTime, time.Now().Add(gatherTime)
		}
		if c.Redraws {
			in.watch(stage.Context(), c.Stale, s.refit)
		}
		return in, nil
	}
}

type sink struct {
	Config
	stage Stage
	out   stream.Sink

	format    *record.Format // nil until it is known
	end       []byte         // what ends a record as it is written
	windowed  bool
	rows      *rows.Reader
	renderers []*renderer // The first belongs to the sink's own goroutine, and each other to a core.
	text      []byte      // the last record that renderers[0] has rendered
	layout    layout

	// All records go to only if it is set. Otherwise namer names a target for each.
	only    *target
	file    *outfile.File
	files   *outfile.Set
	namer   *namer
	targets map[string]*target
	waiting []*target // the targets that have text in their buffers
	held    int       // the bytes in those buffers
	parked  parked

	// packer is set if the sink compresses the text. verbatim is set if the records come compressed already.
	packer                  *packer
	verbatim, packingChosen bool

	// grid is set for a table or a chart.
	grid   *grid.Grid
	drafts drafts
	// complete says that all of the input exists already, and live that it is known to come over time.
	complete, live bool
	ended          bool
	// resumable says that the source has --state, so that this run may be one of many.
	resumable bool

	input            string // the file of the last batch
	rejected         int    // how many records of the current batch were rejected
	wellFormed       bool   // the records of the current batch are [encode.WellFormed]
	readsOwn         bool   // the columns of rows are the [encode.OwnFields] of the format
	warnedOfEncoding bool
	warnedOfColumns  bool
	warnedOfNumbers  bool
}

func (s *sink) Header(h *frame.Header) error {
	s.windowed, s.complete, s.live = h.Windowed, h.Size > 0, s.live || h.Endless
	s.resumable = h.Replay == frame.ReplayState
	if len(h.Format) > 0 && (s.format == nil || !bytes.Equal(h.Format, s.format.JSON())) {
		format, err := s.stage.Format(h)
		if err == nil {
			err = s.setFormat(format)
		}
		if err != nil {
			return err
		}
	}
	return s.out.Header(h)
}

func (s *sink) setFormat(f *record.Format) error {
	s.format, s.end = f, []byte{'\n'}
	switch {
	case s.verbatim:
		s.end = nil
	case s.asIs():
		s.end = f.End()
	}
	var err error
	s.renderers = nil
	if s.grid != nil {
		s.grid.Aggregates = f.Spec().OwnBounds
	}
	var own []string
	if s.To == JSON && s.Fields == nil && s.files == nil && s.grid == nil {
		own = encode.OwnFields(f)
	}
	s.readsOwn = own != nil
	s.rows, err = rows.NewReader(f, own...)
	if err == nil {
		_, err = s.newRenderer()
	}
	switch {
	case err != nil:
	case s.files != nil:
		s.namer, err = s.Path.bind(s.rows)
	case s.grid == nil:
		s.rows.Derive(s.newDeriver)
	}
	return stream.Usage(err)
}

// begin empties the only file, if that is still to do, after a check that input, the records' source, is another file.
func (s *sink) begin(input string) error {
	if s.file == nil {
		return nil
	}
	if input != s.input {
		if err := s.file.CheckInput(input); err != nil {
			return err
		}
		s.input = input
	}
	return s.file.Begin()
}

func (s *sink) Batch(b *frame.Batch) error {
	if err := s.choosePacking(b.Records); err != nil {
		return err
	}
	if err := s.begin(b.File); err != nil {
		return err
	}
	s.live = s.live || b.Quiet > 0
	var place *draft
	redrawn := s.Redraws && b.Window != nil && b.Window.Refreshed
	if redrawn {
		place = s.drafts.follow(b)
	}
	if b.Records.Count == 0 || s.To == Null {
		return s.out.Batch(b)
	}
	s.rejected, s.wellFormed = 0, false
	var err error
	switch {
	case place != nil:
		err = s.keepDraft(place, b)
	case redrawn && b.Window.Draft > 0: // the screen has no room for it
	case s.grid != nil:
		err = s.align(b)
	case s.only == nil:
		err = s.distribute(b)
	case s.asIs():
		err = s.copy(b.Records)
	default:
		err = s.render(b)
	}
	if err != nil {
		return err
	}
	s.warnOfEncoding()
	b.Records.Count -= s.rejected
	return s.out.Batch(b)
}

// copy writes records as they are. A record that lacks its end gets one only when another record follows.
func (s *sink) copy(recs frame.Records) error {
	t := s.only
	if err := s.prepare(t); err != nil {
		return err
	}
	if recs.Lens == nil && string(s.end) == "\n" || len(s.end) == 0 {
		return s.put(t, recs.Data)
	}
	from, to := 0, 0
	for i, rec := range recs.All() {
		to += len(rec)
		if i == recs.Count-1 || !bytes.HasSuffix(rec, s.end) {
			if err := s.put(t, recs.Data[from:to]); err != nil {
				return err
			}
			from = to
		}
	}
	return nil
}

func (s *sink) reject(r rows.Reject) error {
	s.rejected++
	err := s.stage.RejectRow(r)
	if err != nil {
		// What came before the reject is good. The reject is still the first thing to report.
		_ = s.show()
	}
	return err
}

func (s *sink) warnOfEncoding() {
	for _, r := range s.renderers {
		if !s.warnedOfEncoding && r.encoder.Replaced() > 0 {
			s.warnedOfEncoding = true
			s.stage.Warn("bytes that are not UTF-8 are written as U+FFFD; give ss-source an --encoding, or keep them with -r")
		}
	}
}

func (s *sink) Mark(m *stream.Mark) error {
	// Only a checkpoint is worth ending a compressed member or the rows that are aligned together, or a visit to many
	// files. Other marks just ask for more records.
	var err error
	if m.Receipt && !m.Closing && s.grid != nil && s.grid.Holding() {
		m.Declined = true // a job log can wait, and must not change how the rows are aligned
	} else if m.Checkpoint {
		began := time.Now()
		err = s.show()
		if s.files != nil {
			m.Cost += time.Since(began)
		}
	} else if s.packer == nil && s.files == nil {
		err = s.flush()
	}
	if err != nil {
		return err
	}
	if m.Receipt && (s.file != nil && s.file.SeemsTorn() || s.files != nil && s.files.SeemsTorn()) {
		m.Declined = true
	}
	return s.out.Mark(m)
}

func (s *sink) Flush() error {
	flush := s.show
	if s.awaitsEnd() {
		flush = s.flush
	}
	if err := flush(); err != nil {
		return err
	}
	return s.out.Flush()
}

func (s *sink) End(e frame.End) error {
	s.ended = true
	if e.Status != frame.Failed {
		if err := errors.Join(s.begin(s.input), s.finishEmptyTable()); err != nil {
			return err
		}
	}
	err := s.show()
	switch {
	case err != nil:
	case s.Screen != nil:
		err = s.Screen.Close()
	case s.file != nil:
		err = s.file.Close()
	case s.files != nil:
		err = s.files.Close()
	}
	if err != nil {
		return err
	}
	return s.out.End(e)
}
