package sink

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stream/checkpoint"
)

const layoutVersion = 1

// layout is the keeper of what a restart cannot tell from the files themselves.
type layout struct {
	To     Form     `json:"to"`
	Fields []string `json:"fields,omitempty"`
	// Columns are those that a new table gets.
	Columns []string `json:"columns,omitempty"`
	// Rows holds the last header row of each text file that has several, by the file's name.
	Rows map[string][]byte `json:"rows,omitempty"`
}

func (l *layout) Holding() bool { return false }

func (l *layout) Note(w io.Writer) (bool, error) {
	return false, checkpoint.WriteJSON(w, layoutVersion, l)
}

func (l *layout) Restore(h *frame.Header, note io.Reader) error {
	if note == nil || h.Replay != frame.ReplayState {
		return nil
	}
	var was layout
	if err := checkpoint.ReadJSON(note, layoutVersion, &was); err != nil {
		return err
	}
	if was.To != l.To || !slices.Equal(was.Fields, l.Fields) {
		return fmt.Errorf("the state file belongs to a pipeline that ended in ss-sink %s; use those options, or give this pipeline a state file of its own", was.options())
	}
	*l = was
	return nil
}

func (l *layout) options() string {
	switch {
	case l.To == Frames:
		return "--frames"
	case l.Fields != nil:
		return fmt.Sprintf("--to %s --fields %s", l.To, strings.Join(l.Fields, ","))
	}
	return "--to " + string(l.To)
}

// chooseColumns takes the columns of new tables from the first records, if that is still to do.
func (s *sink) chooseColumns(b *frame.Batch) {
	if r := s.renderers[0]; s.To.isDelimited() && s.layout.Columns == nil {
		r.encoder.SetColumns(nil)
		r.encoder.Settle(b.Records, new(rows.ContextOf(&b.Meta)))
		s.layout.Columns = r.encoder.Columns()
		r.columns = s.layout.Columns
	}
}

// prepare makes t ready for records of the stream's format: it gives t a header row, or reads the one that t has.
func (s *sink) prepare(t *target) error {
	if t.format == s.format && (t.columns != nil || !s.To.isDelimited()) {
		return nil
	}
	f, err := s.open(t)
	if err != nil {
		return err
	}
	var old io.Reader
	if f != nil && t.format == nil {
		f.End, f.Verbatim = s.end, s.verbatim
		old, err = f.Text()
		if err != nil {
			return err
		}
	}
	t.format = s.format
	switch {
	case s.grid != nil:
		s.grid.Follows = s.grid.Follows || old != nil
	case s.asIs():
		return s.prepareText(t, old)
	case s.To.isDelimited() && t.columns == nil:
		return s.prepareTable(t, old)
	}
	return nil
}

func (s *sink) prepareTable(t *target, old io.Reader) error {
	r := s.renderers[0]
	t.columns = s.layout.Columns
	r.use(t.columns)
	row := r.encoder.AppendHeader(nil)
	if old == nil {
		return s.setHeaderRow(t, row)
	}
	text := bufio.NewReaderSize(io.LimitReader(old, frame.DefaultMaxRecord), max(len(row), 4096))
	if start, _ := text.Peek(len(row)); len(row) > 0 && bytes.Equal(start, row) {
		return s.setHeaderRow(t, row)
	}
	var err error
	t.columns, err = readColumns(text, s.To)
	if err != nil {
		return fmt.Errorf("cannot append to %s, as it starts with no header row: %w", s.Path.path(t.name), err)
	}
	if len(row) > 0 && !slices.ContainsFunc(t.columns, func(name string) bool { return slices.Contains(s.layout.Columns, name) }) {
		return fmt.Errorf("cannot append to %s, as its first row names none of the columns %s; write to another file", s.Path.path(t.name), bytes.TrimSpace(row))
	}
	r.use(t.columns)
	return s.setHeaderRow(t, r.encoder.AppendHeader(nil))
}

// setHeaderRow writes the header row of t, unless t holds text already. After a rotation the new file gets it too.
func (s *sink) setHeaderRow(t *target, row []byte) error {
	f, err := s.open(t)
	switch {
	case err != nil || len(row) == 0:
		return err
	case f == nil:
		return s.put(t, row)
	}
	return f.SetHeaderRow(row)
}

// readColumns reads the header row of a table that is appended to.
func readColumns(text io.Reader, to Form) ([]string, error) {
	spec := record.Spec{Syntax: record.SyntaxCSV, Sep: ",", Input: record.Input{NoTitle: true}}
	if to == TSV {
		spec.Syntax, spec.Sep = record.SyntaxTSV, "\t"
	}
	f, err := record.New(spec)
	if err != nil {
		return nil, err
	}
	r := cut.NewReader(f, text, frame.DefaultMaxRecord)
	if _, err := r.Next(); !r.Format().Known() {
		return nil, err
	}
	return r.Format().HeaderCells(), nil
}

// prepareText writes the header row that the records came with, unless it is already the last header row of t. old is the
// text that the file of t held before this run, or nil.
func (s *sink) prepareText(t *target, old io.Reader) error {
	whole := s.format.HeaderRow()
	if whole == nil {
		return nil
	}
	row := s.format.Trim(whole)
	if old != nil {
		t.row = s.layout.Rows[t.name]
		if t.row == nil {
			start := make([]byte, len(whole)+1)
			n, _ := io.ReadFull(old, start)
			t.row = start[:n]
			if rest, ok := bytes.CutPrefix(t.row, row); ok && (len(rest) == 0 || rest[0] == '\r' || bytes.HasPrefix(rest, s.end)) {
				t.row = row
			}
		}
	}
	was := t.row
	t.row = row
	switch {
	case was == nil:
		delete(s.layout.Rows, t.name) // any entry is about a file that is no longer there
	case !bytes.Equal(was, row):
		if err := s.changeRow(t, whole); err != nil {
			return err
		}
		if s.Path == nil {
			return nil
		}
	case old == nil:
		return nil
	}
	return s.setHeaderRow(t, whole)
}

// changeRow writes another header row behind the records of t.
func (s *sink) changeRow(t *target, whole []byte) error {
	if s.layout.Rows == nil {
		s.layout.Rows = map[string][]byte{}
	}
	s.layout.Rows[t.name] = t.row
	if !s.warnedOfColumns {
		s.warnedOfColumns = true
		s.stage.Warn("the header row has changed, so the new one is written too; --to csv puts all records under one")
	}
	if err := s.put(t, whole); err != nil {
		return err
	}
	return s.flush()
}

// finishEmptyTable writes the header row of a table that has had no records, if the format names its columns.
func (s *sink) finishEmptyTable() error {
	if s.only == nil || s.only.format != nil || s.format == nil {
		return nil
	}
	if s.grid != nil && s.resumable {
		// Cron sends a mail for any output, so a run that has no news for people must be silent.
		return nil
	}
	if s.file != nil {
		if old, err := s.file.Text(); err != nil || old != nil {
			return err
		}
	}
	var empty frame.Batch
	if s.windowed {
		empty.Window = &frame.Window{Start: "0", End: "0", Counted: true}
	}
	s.chooseColumns(&empty)
	if err := s.prepare(s.only); err != nil || s.grid == nil {
		return err
	}
	encoder := s.renderers[0].encoder
	encoder.Settle(empty.Records, new(rows.ContextOf(&empty.Meta)))
	return s.grid.WriteEmpty(encoder.Columns())
}
