package protocol

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/encode"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/shm"
)

// Parser cuts a command's output into records, and rejects what does not fit its format.
type Parser struct {
	*Protocol
	given  *record.Format
	Cutter *cut.Cutter
	// carry is the start of a record whose end has yet to come.
	carry []byte
	// warnings counts the cutter's warnings. Only the first few are shown, since every run may give the same ones.
	warnings int
	// Found counts the records and rejects of the answer.
	Found int
	// Where says what the command was answering.
	Where func() string
	// Emit takes the records. last says that they end the answer.
	Emit func(recs frame.Records, f *record.Format, last bool) error
}

// Begin starts on a new answer.
func (p *Parser) Begin(f *record.Format) {
	p.carry, p.Found = p.carry[:0], 0
	if p.given == f {
		p.Cutter.Reset()
		return
	}
	before := p.Cutter
	p.given, p.Cutter = f, cut.NewCutter(f, p.MaxRecord)
	if before != nil {
		p.Cutter.Succeed(before)
	}
}

// Feed takes the next bytes of the answer.
func (p *Parser) Feed(text []byte, edge cut.Edge) error {
	if len(p.carry) > 0 {
		p.carry = append(p.carry, text...)
		text = p.carry
	}
	used := 0
	for again := true; again; {
		piece, err := p.Cutter.Cut(text[used:], edge)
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

// pass passes on the records, rejects and warnings of one cut. last says that the cut ends the answer.
func (p *Parser) pass(piece cut.Piece, last bool) error {
	p.Found += piece.Records.Count + len(piece.Rejects)
	for _, warning := range piece.Warnings {
		p.warnings++
		if p.warnings <= 3 {
			p.stage.Warn(fmt.Sprintf("the output of %s: %s", p.Command.Name(), warning))
		}
	}
	for _, r := range piece.Rejects {
		if err := p.Reject(r.Text, r.Err); err != nil {
			return err
		}
	}
	if piece.Records.Count == 0 {
		return nil
	}
	return p.Emit(piece.Records, piece.Format, last)
}

// Reject rejects a record of the output.
func (p *Parser) Reject(text []byte, why error) error {
	where := "the output of " + p.Command.Name()
	if input := p.Where(); input != "" {
		where += " for " + input
	}
	return p.stage.Reject(stream.Reject{Reason: why.Error(), Where: where, Record: text, Output: true})
}

// ReadAll feeds all that r has. buf is scratch memory.
func (p *Parser) ReadAll(r io.Reader, buf []byte) error {
	for {
		n, err := r.Read(buf)
		switch {
		case errors.Is(err, io.EOF):
			return p.Feed(buf[:n], cut.EOF)
		case err == nil:
			err = p.Feed(buf[:n], cut.More)
		}
		if err != nil {
			return err
		}
	}
}

// Receive feeds what one call of read gives. That goes to shared memory, just behind the carry, so that the records need
// no other copy. read must not wait, or the block would be held while all is quiet.
func (p *Parser) Receive(read func([]byte) int) error {
	buf := shm.Get(frame.PartSize)
	defer buf.Release()
	text, carried := buf.Bytes(), 0
	if len(p.carry) <= mostCarried {
		carried = copy(text, p.carry)
	}
	n := read(text[carried:])
	if n == 0 {
		return nil
	}
	p.carry = p.carry[:len(p.carry)-carried]
	return p.Feed(text[:carried+n], cut.More)
}

// mostCarried is the longest start of a record that is copied for each read. A longer one grows where it is.
const mostCarried = 64 << 10

// Announcer sends the output's headers.
type Announcer struct {
	Protocol *Protocol
	Out      stream.Sink
	header   *frame.Header
	// Format is that of the last header sent, or nil.
	Format *record.Format
	// told is the heritage that the last header carried.
	told *heritage
}

// Announce passes a header of the input on. f is the output's format as the options give it, or nil.
func (a *Announcer) Announce(h *frame.Header, f *record.Format) error {
	a.header = h
	if f == nil {
		a.Format = nil
	} else if f.Known() {
		a.Format = f.OfRecords()
	}
	return a.send()
}

func (a *Announcer) send() error {
	h := a.header.Clone()
	h.Format = nil
	if a.Format != nil {
		// A field that is gone from the input, such as _file, is gone from the output too.
		in, err := record.Parse(a.header.Format)
		if err != nil {
			return err
		}
		a.told = a.Protocol.heritage.Load()
		out, err := a.Format.WithHeritage(a.told.result)
		if err != nil {
			return err
		}
		h.Format = out.WithGone(in.Spec().Gone).WithKeyFields(in.Spec().KeyFields).JSON()
	}
	return a.Out.Header(h)
}

// Change makes f the output's format. inBatch says that no header can be sent now.
func (a *Announcer) Change(f *record.Format, inBatch bool) error {
	switch old := a.Format; {
	case f.Equal(old) && a.told == a.Protocol.heritage.Load():
		return nil
	case !inBatch:
		a.Format = f
		return a.send()
	case !slices.Equal(f.Names(), old.Names()) || f.Spec().Sep != old.Spec().Sep:
		return fmt.Errorf("the command's columns changed from %.200q to %.200q within a batch; "+
			"name them all with --columns, and pass over any header row with --skip 1; or if they differ from run to run, give ss-source --batch 1", old.Names(), f.Names())
	}
	return nil
}

// Prefixer does the work of --keep: it puts fields of a record before the fields of its answer.
type Prefixer struct {
	*Protocol
	// in is the format that rows reads. values are the kept fields of the last record read, whose batch has meta.
	in      *record.Format
	rows    *rows.Reader
	values  []value.Value
	meta    *frame.Meta
	context record.Context
	// out is the format that encoder reads.
	out     *record.Format
	typed   TypeCache
	encoder *encode.Encoder
	text    []byte
	warned  bool
}

// Read takes the kept fields from a record of the input, for the next Join or Alone.
func (p *Prefixer) Read(f *record.Format, rec []byte, meta *frame.Meta) (err error) {
	if p.in != f {
		p.rows, err = rows.NewReader(f, p.Keep...)
		if err != nil {
			return err
		}
		p.in = f
	}
	if p.meta != meta {
		p.meta, p.context = meta, rows.ContextOf(meta)
	}
	p.values, err = p.rows.One(rec, &p.context)
	return err
}

// Join returns the records of an answer as JSON objects that start with the kept fields.
func (p *Prefixer) Join(recs frame.Records, f *record.Format, reject func([]byte, error) error) (frame.Records, error) {
	if p.encoder == nil {
		p.encoder = encode.New(encode.Options{To: encode.JSON})
	}
	typed, err := p.Typed(&p.typed, f)
	if err == nil && typed != p.out {
		p.out, err = typed, p.encoder.SetFormat(typed)
	}
	if err != nil {
		return frame.Records{}, err
	}
	p.text = p.text[:0]
	for _, rec := range recs.All() {
		p.text, err = p.encoder.AppendKept(p.text, p.Keep, p.values, rec)
		if err != nil {
			if err := reject(f.Trim(rec), err); err != nil {
				return frame.Records{}, err
			}
		}
	}
	if len(p.text) > 0 && p.encoder.Replaced() > 0 && !p.warned {
		p.warned = true
		p.stage.Warn("text that is not UTF-8 became U+FFFD under --keep; name its encoding with --encoding")
	}
	return frame.Lines(p.text), nil
}

// Alone returns the record for a blank answer in format f: the kept fields, and a null for each of the answer's.
func (p *Prefixer) Alone(f *record.Format) frame.Records {
	p.text = encode.AppendKeptAlone(p.text[:0], p.Keep, p.values, f)
	return frame.Lines(p.text)
}
