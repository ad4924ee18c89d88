package daemon

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stage/shell/pile"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stream"
)

// answerReader is the state of cutting one process's output into answers.
type answerReader struct {
	// firstLine is how the output began. If answers have shifted, it is probably a banner, so errors show it.
	firstLine []byte
	headerRow []byte
	// seen is how much of the daemon's buf is whole lines of an answer that has not ended.
	seen   int
	joiner cut.Joiner
	// skipped counts the lines that were passed over at the start.
	skipped int
	// searched is how much of buf, after seen, is known to hold no end of a line.
	searched int
	// perRecord gathers the answers of a flight whose Answer is PerRecord.
	perRecord frame.Records
	// matched counts those answers while a marker has yet to end them.
	matched int
}

// receive reads the output that is there, and cuts it into answers.
func (d *daemon) receive() error {
	const readSize = 256 << 10
	d.buf = slices.Grow(d.buf, readSize)
	n := d.proc.Receive(d.buf[len(d.buf):cap(d.buf)])
	d.buf = d.buf[:len(d.buf)+n]
	d.printed += n
	answered := d.answered
	if err := d.cutAnswers(); err != nil {
		return err
	}
	if d.answered > answered {
		d.observeAnswers(answered == 0)
	}
	if len(d.buf) > d.MaxRecord+readSize {
		return fmt.Errorf("an answer of %s is longer than --max-record; raise that, or see that it ends its answers as the options say", d.name())
	}
	// Pause while many answers are owed, or a command that flushes each line would spend its time waking us.
	if n > 0 && n < 16<<10 && d.asked-d.answered > 256 && d.remaining() > time.Millisecond {
		time.Sleep(500 * time.Microsecond)
	}
	return nil
}

// format returns the format of the answer that is owed next.
func (d *daemon) format() *record.Format {
	if len(d.flights) > 0 {
		return d.flights[min(d.full, len(d.flights)-1)].task.Formats.Out
	}
	if d.Output.IsSame() {
		return record.Lines()
	}
	return d.Output
}

// cutAnswers hands the whole lines in buf to the flights that they answer.
func (d *daemon) cutAnswers() error {
	rest := d.buf
	defer func() {
		if len(rest) < len(d.buf) {
			d.buf = d.buf[:copy(d.buf, rest)]
		}
	}()
	for len(rest) > d.seen {
		format := d.format()
		n := d.nextLine(rest, format)
		if n < 0 {
			return nil
		}
		line := rest[d.seen : d.seen+n]
		if d.seen == 0 && d.passesOver(line, format) {
			rest = rest[n:]
			continue
		}
		if d.headerRow == nil && hasHeaderRow(format) && !d.endsAnswer(line, format) {
			d.headerRow, rest = bytes.Clone(line), rest[n:]
			continue
		}
		if d.firstLine == nil {
			d.firstLine = bytes.Clone(line[:min(n, 200)])
			if d.given == 0 || d.proc.InputOpen() && d.proc.Unread() == d.proc.Written {
				return d.banner()
			}
		}
		if d.full == d.given {
			return d.extra(line)
		}
		used, err := d.takeLine(rest, n, format)
		if err != nil {
			return err
		}
		rest = rest[used:]
		if f := d.flights[d.full]; f.answer.To == f.to {
			if err := d.seal(f.answer); err != nil {
				return err
			}
			d.full++
		}
	}
	return nil
}

// passesOver reports whether a line between two answers is one that the options leave out.
func (d *daemon) passesOver(line []byte, f *record.Format) bool {
	in := d.Output.Spec().Input
	if d.skipped < in.Skip {
		d.skipped++
		return true
	}
	// A daemon that prints a table for each marker may name the columns each time. That row answers no record.
	if d.Marker != nil && d.Keep != nil && d.full < d.given && d.matched == 0 && bytes.Equal(line, d.headerRow) {
		return true
	}
	return in.IsComment(line) && !d.endsAnswer(line, f)
}

func lineEnd(f *record.Format) []byte {
	if end := f.End(); len(end) > 0 {
		return end
	}
	return []byte{'\n'}
}

// nextLine returns the length of the line after what has been seen, or -1 if it has no end yet.
func (d *daemon) nextLine(text []byte, f *record.Format) int {
	end := lineEnd(f)
	text = text[d.seen:]
	i := bytes.Index(text[d.searched:], end)
	if i < 0 {
		d.searched = max(0, len(text)-len(end)+1)
		return -1
	}
	n := d.searched + i + len(end)
	d.searched = 0
	return n
}

// endsAnswer reports whether line is the reply, or the marker come back.
func (d *daemon) endsAnswer(line []byte, f *record.Format) bool {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, lineEnd(f)), []byte{'\r'})
	return d.Reply != nil && string(line) == *d.Reply || d.Marker != nil && string(line) == *d.Marker
}

// takeLine adds the next line, which has n bytes, to the flight that is being answered. It may add further lines too. It
// returns how much of text is used up.
func (d *daemon) takeLine(text []byte, n int, format *record.Format) (used int, err error) {
	f := d.flights[d.full]
	if f.answer == nil {
		f.answer = &pool.Answer{From: f.from, To: f.from, PerRecord: d.partsAnswers(format)}
	}
	if d.Marker != nil && d.Keep != nil {
		return d.matchLine(text, n, format)
	}
	line, a := text[d.seen:d.seen+n], f.answer
	end, used, answers := d.seen+n, d.seen+n, 1
	switch {
	case d.Marker != nil && d.endsAnswer(line, format):
		end, answers = 0, f.to-a.To
	case d.Marker != nil:
		answers = 0
	case d.Reply != nil && d.endsAnswer(line, format):
		end = d.seen
	case d.Reply != nil || !format.OneLine() && d.joiner.GoesOn(line, format):
		d.seen += n
		return 0, nil
	case format.OneLine() && !a.PerRecord && format.Spec().Comment == "":
		// Take all the whole lines at once, without looking at each.
		lines, _ := frame.Lines(text[:bytes.LastIndexByte(text, '\n')+1]).Cut(f.to - a.To)
		end, used, answers = len(lines.Data), len(lines.Data), lines.Count
	}
	d.seen, d.joiner = 0, cut.Joiner{}
	a.To += answers
	d.answered += answers
	if !a.PerRecord {
		return used, d.Collector.Write(text[:end], &a.Out)
	}
	return used, d.addPerRecord(text[:end], a)
}

// partsAnswers reports whether the answer to each record must be kept apart from the next.
func (d *daemon) partsAnswers(f *record.Format) bool {
	spec := f.Spec()
	bounded := spec.Whole || spec.RecordStart != "" || spec.RecordEnd != "" || d.Reply != nil && spec.RecordLines > 1
	return d.Keep != nil || d.Marker == nil && bounded
}

// matchLine is takeLine under --keep with a marker. The lines before the marker answer the flight's records one by one,
// but none of them counts until the marker has shown that their number is right.
func (d *daemon) matchLine(text []byte, n int, format *record.Format) (used int, err error) {
	f := d.flights[d.full]
	line, owed := text[d.seen:d.seen+n], f.to-f.from
	used = d.seen + n
	switch ends := d.endsAnswer(line, format); {
	case ends && d.matched < owed:
		return 0, d.mismatch(f, stream.Counted(d.matched, "answer"))
	case ends:
		f.answer.To, d.answered, d.matched = f.to, d.answered+owed, 0
		return used, nil
	case d.matched == owed:
		return 0, d.mismatch(f, "a line too many, the last being "+shown(line))
	case !format.OneLine() && d.joiner.GoesOn(line, format):
		d.seen += n
		return 0, nil
	}
	d.seen, d.joiner = 0, cut.Joiner{}
	d.matched++
	return used, d.addPerRecord(text[:used], f.answer)
}

// mismatch is the error for an answer whose lines cannot be matched to the records of f. Another try could hide the fault,
// as when the halves of a handful each have a line too many and one too few, so there is none.
func (d *daemon) mismatch(f *flight, printed string) error {
	return d.faultf("%s: %s was sent %s and printed %s; with --keep and --marker, a daemon prints one line for each record, if only a blank one",
		f.task.Where(), d.name(), stream.Counted(f.to-f.from, "record"), printed)
}

// addPerRecord adds the answer to one record to a.
func (d *daemon) addPerRecord(text []byte, a *pool.Answer) error {
	d.perRecord.Append(text)
	if len(d.perRecord.Data) < frame.PartSize {
		return nil
	}
	return d.seal(a)
}

// seal moves the output that has been gathered into a.
func (d *daemon) seal(a *pool.Answer) error {
	a.HeaderRow = d.headerRow
	if d.perRecord.Count == 0 {
		return d.Collector.Finish(&a.Out)
	}
	c := pile.Records(d.perRecord)
	d.perRecord = frame.Records{}
	return a.Out.AddHeld(d.Store, c)
}

// hasHeaderRow reports whether text in this format starts by naming its columns.
func hasHeaderRow(f *record.Format) bool { return f.IsTable() && f.Names() == nil }
