package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/stream"
)

// Sender turns records into what a command reads. It belongs to one goroutine.
type Sender struct {
	*Protocol
	formats *Formats
	rows    *rows.Reader
	encoder *encode.Encoder
	// End follows each record. reserved are the lines that would end an answer if the command echoed them.
	End      []byte
	reserved [][]byte
	// oneLine says that a record of several lines would get several answers.
	oneLine bool
	text    []byte
	// usualSize is about how many bytes have been sent for a record of late.
	usualSize int
}

// Use prepares for the records that follow a header.
func (s *Sender) Use(f *Formats) (err error) {
	if s.formats != nil && s.formats.In.Equal(f.In) {
		return nil
	}
	s.formats, s.End = f, f.In.End()
	if s.Send.Fields != nil || s.Send.As != nil || len(s.End) == 0 {
		s.End = []byte{'\n'}
	}
	if s.Send.End != nil {
		s.End = []byte(*s.Send.End)
	}
	if s.Marker != nil {
		s.reserved = [][]byte{[]byte(*s.Marker)}
		if s.Reply != nil {
			s.reserved = append(s.reserved, []byte(*s.Reply))
		}
	}
	spec := f.In.Spec()
	s.oneLine = s.Mode == Daemon && (s.Marker == nil || s.Keep != nil) && string(s.End) == "\n" && f.Out.Spec().Syntax != record.SyntaxCSV &&
		(s.Send.As != nil || spec.RecordLines == 0 && spec.RecordStart == "" && spec.RecordEnd == "" && !spec.Whole)
	if s.Send.As == nil {
		s.rows, err = rows.NewReader(f.In, s.Send.Fields...)
		return stream.Usage(err)
	}
	if s.encoder == nil {
		s.encoder = encode.New(encode.Options{To: *s.Send.As, Fields: s.Send.Fields, Window: s.Send.Fields == nil})
	}
	s.rows, err = rows.NewReader(f.In)
	if err == nil {
		err = s.encoder.SetFormat(f.In)
	}
	return stream.Usage(err)
}

// Restart lets the next records choose a table's columns anew.
func (s *Sender) Restart() {
	if s.encoder != nil && *s.Send.As != encode.JSON {
		s.formats, s.encoder = nil, nil
	}
}

// HeaderRow returns what a process gets before its first record.
func (s *Sender) HeaderRow() []byte {
	if s.encoder == nil {
		return nil
	}
	if row := s.encoder.AppendHeader(nil); len(row) > 0 {
		return append(row[:len(row)-1], s.End...)
	}
	return nil
}

// Verbatim reports whether recs can be sent without a look at each.
func (s *Sender) Verbatim(recs frame.Records) bool {
	return s.SendsRecords() && recs.Lens == nil && string(s.End) == "\n" && bytes.HasSuffix(recs.Data, s.End) &&
		!slices.ContainsFunc(s.reserved, func(line []byte) bool { return bytes.Contains(recs.Data, line) })
}

// Convert returns the text to send, as one record for each of recs. It calls reject for those that cannot be sent.
func (s *Sender) Convert(recs frame.Records, meta *frame.Meta, reject func(rows.Reject) error) (sent frame.Records, err error) {
	if s.encoder != nil {
		s.encoder.Settle(recs, new(rows.ContextOf(meta)))
	}
	err = s.rows.Runs(&frame.Batch{Meta: *meta, Records: recs}, reject, func(run rows.Run) error {
		if sent.Data == nil {
			sent.Data = make([]byte, 0, min(recs.Count*s.usualSize, len(recs.Data)))
		}
		if lines, ok := s.fieldLines(run); ok {
			sent.AppendAll(lines)
			return nil
		}
		for i := range run.Len() {
			if err := s.convertRow(&sent, run.Row(i)); err != nil {
				return err
			}
		}
		return nil
	})
	s.usualSize = len(sent.Data)/max(sent.Count, 1) + 1
	return sent, err
}

func (s *Sender) convertRow(sent *frame.Records, row rows.Row) (err error) {
	s.text, err = s.appendRecord(s.text[:0], row)
	if err == nil {
		err = s.check(s.text)
	}
	if err != nil {
		return row.Reject(err)
	}
	sent.Append(s.text)
	return nil
}

// fieldLines returns a line with the fields of each row, which lasts until the next call. It looks for the separator and the
// newline in all values at once, and ok is false if any holds one, or if more than that has to be checked.
func (s *Sender) fieldLines(run rows.Run) (lines frame.Records, ok bool) {
	fields, sep := len(s.Send.Fields), s.Send.Sep
	if fields == 0 || s.encoder != nil || s.Mode == PerRecord || s.reserved != nil || string(s.End) != "\n" || len(sep) != 1 {
		return frame.Records{}, false
	}
	text := s.text[:0]
	for i := range run.Len() {
		row := run.Row(i)
		for column := range fields {
			text = append(row.Field(column).AppendText(text), sep[0])
		}
		text[len(text)-1] = '\n'
	}
	s.text = text
	ok = bytes.Count(text, s.End) == run.Len() && (fields == 1 || bytes.Count(text, []byte(sep)) == (fields-1)*run.Len())
	return frame.Records{Data: text, Count: run.Len()}, ok
}

// appendRecord appends the text to send for a row. Under --each that is its arguments, with NULs between them.
func (s *Sender) appendRecord(dst []byte, row rows.Row) (_ []byte, err error) {
	rec := row.Record()
	asWords := s.Mode == PerRecord && s.Command.TakesArguments()
	switch {
	case s.encoder != nil:
		dst, err = s.encoder.Append(dst, rec, row.Context())
		if err != nil {
			return dst, err
		}
		dst = dst[:len(dst)-1]
	case s.Send.Fields != nil:
		return s.appendFields(dst, row, asWords)
	case asWords || s.Send.End != nil:
		dst = append(dst, s.formats.In.Trim(rec)...)
	case s.Mode == PerRecord && s.formats.In.Spec().Whole:
		return append(dst, rec...), nil
	default:
		dst = append(dst, bytes.TrimSuffix(rec, s.End)...)
	}
	if !asWords {
		return append(dst, s.End...), nil
	}
	if bytes.IndexByte(dst, 0) >= 0 {
		return dst, errNUL
	}
	return dst, nil
}

var errNUL = errors.New("it holds a NUL, which an argument cannot; pass it in a file, with {in} or $SS_IN")

func (s *Sender) appendFields(dst []byte, row rows.Row, asWords bool) ([]byte, error) {
	const cure = "; choose another with --send-%s, or use --send-as json"
	sep, end := s.Send.Sep, s.End
	if asWords {
		sep, end = "\x00", nil
	}
	for i := range s.Send.Fields {
		start, last := len(dst), i == len(s.Send.Fields)-1
		dst = row.Field(i).AppendText(dst)
		// A value may bring its own end, as the lines in Docker's JSON logs do.
		if bytes.HasSuffix(dst[start:], end) {
			dst = dst[:len(dst)-len(end)]
		}
		switch text := dst[start:]; {
		case asWords && bytes.IndexByte(text, 0) >= 0:
			return dst, errNUL
		case len(end) > 0 && bytes.Contains(text, end):
			return dst, fmt.Errorf("%s holds %q, which ends what is sent"+cure, s.Send.Fields[i], end, "end")
		case last:
		case sep != "" && bytes.Contains(text, []byte(sep)):
			return dst, fmt.Errorf("%s holds %q, which parts the fields that are sent"+cure, s.Send.Fields[i], sep, "sep")
		default:
			dst = append(dst, sep...)
		}
	}
	return append(dst, end...), nil
}

// check refuses text that would put a daemon's answers out of step.
func (s *Sender) check(text []byte) error {
	if s.oneLine && bytes.IndexByte(text, '\n') < len(text)-1 {
		return errors.New("it holds a newline, and so would get two answers; use --send-as json")
	}
	if s.reserved == nil {
		return nil
	}
	for line := range bytes.SplitSeq(bytes.TrimSuffix(text, s.End), []byte{'\n'}) {
		for _, reserved := range s.reserved {
			if bytes.Equal(bytes.TrimSuffix(line, []byte{'\r'}), reserved) {
				return fmt.Errorf("%q is the line that ends an answer; choose a --marker that no record holds", reserved)
			}
		}
	}
	return nil
}

// LeavesOpen reports whether recs, which are not verbatim only because the last one lacks its newline, may be sent as
// they are if nothing follows. The command then sees just what it would see in the file.
func (s *Sender) LeavesOpen(recs frame.Records, meta *frame.Meta) bool {
	return s.Mode != Daemon && meta.Window == nil && s.Verbatim(frame.Records{Data: s.End, Lens: recs.Lens})
}
