package shell

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stream"
)

// parser cuts a command's output into records, and rejects what does not fit its format.
type parser struct {
	*Protocol
	given  *record.Format
	cutter *cut.Cutter
	// carry is the start of a record whose end has yet to come.
	carry []byte
	// warnings counts the remarks that cutters have made.
	warnings int
	// found counts the records and rejects of the answer.
	found int
	// where says what the command was answering.
	where func() string
	// emit takes the records. last says that they end the answer.
	emit func(recs frame.Records, f *record.Format, last bool) error
}

// begin starts on a new answer.
func (p *parser) begin(f *record.Format) {
	p.carry, p.found = p.carry[:0], 0
	if p.given == f {
		p.cutter.Reset()
		return
	}
	before := p.cutter
	p.given, p.cutter = f, cut.NewCutter(f, p.MaxRecord)
	if before != nil {
		p.cutter.Succeed(before)
	}
}

// feed takes the next bytes of the answer.
func (p *parser) feed(text []byte, edge cut.Edge) error {
	if len(p.carry) > 0 {
		p.carry = append(p.carry, text...)
		text = p.carry
	}
	used := 0
	for again := true; again; {
		piece, err := p.cutter.Cut(text[used:], edge)
		if err != nil {
			return fmt.Errorf("the output of %s: %w", p.Command.Name(), err)
		}
		used, again = used+piece.Used, piece.Again
		if err := p.pass(piece, edge == cut.EOF && !again); err != nil {
			return err
		}
	}
	if used > 0 || len(p.carry) == 0 {
		p.carry = append(p.carry[:0], text[used:]...)
	}
	return nil
}

// pass deals with all that a cut gave. last says that it ends the answer.
func (p *parser) pass(piece cut.Piece, last bool) error {
	p.found += piece.Records.Count + len(piece.Rejects)
	for _, warning := range piece.Warnings {
		p.warnings++
		if p.warnings <= 3 { // each run may well have the same
			p.stage.Warn(fmt.Sprintf("the output of %s: %s", p.Command.Name(), warning))
		}
	}
	for _, r := range piece.Rejects {
		if err := p.reject(r.Text, r.Err); err != nil {
			return err
		}
	}
	if piece.Records.Count == 0 {
		return nil
	}
	return p.emit(piece.Records, piece.Format, last)
}

func (p *parser) reject(text []byte, why error) error {
	where := "the output of " + p.Command.Name()
	if input := p.where(); input != "" {
		where += " for " + input
	}
	return p.stage.Reject(stream.Reject{Reason: why.Error(), Where: where, Record: text, Output: true})
}

// readAll feeds all that r has. buf is scratch memory.
func (p *parser) readAll(r io.Reader, buf []byte) error {
	for {
		n, err := r.Read(buf)
		switch {
		case errors.Is(err, io.EOF):
			return p.feed(buf[:n], cut.EOF)
		case err == nil:
			err = p.feed(buf[:n], cut.More)
		}
		if err != nil {
			return err
		}
	}
}

// announcer sends the output's headers.
type announcer struct {
	Protocol *Protocol
	out      stream.Sink
	header   *frame.Header
	// format is that of the last header sent, or nil.
	format *record.Format
	// told is the heritage that went with it.
	told *heritage
}

// announce passes a header of the input on. f is the output's format as the options give it, or nil.
func (a *announcer) announce(h *frame.Header, f *record.Format) error {
	a.header = h
	if f == nil {
		a.format = nil
	} else if f.Known() {
		a.format = f.OfRecords()
	}
	return a.send()
}

func (a *announcer) send() error {
	h := a.header.Clone()
	h.Format = nil
	if a.format != nil {
		// What the input's batches have lost, the output's have too.
		in, err := record.Parse(a.header.Format)
		if err != nil {
			return err
		}
		a.told = a.Protocol.heritage.Load()
		out, err := a.format.WithHeritage(a.told.result)
		if err != nil {
			return err
		}
		h.Format = out.WithGone(in.Spec().Gone).JSON()
	}
	return a.out.Header(h)
}

// change makes f the output's format. inBatch says that no header can be sent now.
func (a *announcer) change(f *record.Format, inBatch bool) error {
	switch old := a.format; {
	case f.Equal(old) && a.told == a.Protocol.heritage.Load():
		return nil
	case !inBatch:
		a.format = f
		return a.send()
	case !slices.Equal(f.Names(), old.Names()) || f.Spec().Sep != old.Spec().Sep:
		return fmt.Errorf("the command's columns changed from %.200q to %.200q within a batch; "+
			"name them all with --columns, and pass over any header row with --skip 1; or if they differ from run to run, give ss-source --batch 1", old.Names(), f.Names())
	}
	return nil
}
