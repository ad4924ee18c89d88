package window

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/keys"
	"shellstreaming/internal/record/rows"
	"shellstreaming/internal/record/value"
	"shellstreaming/internal/stage/window/engine"
	"shellstreaming/internal/stage/window/hold"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/stream/checkpoint"
)

// sieveBudget is the memory for what a filter remembers of its keys.
const sieveBudget = 144 << 20

// filter is the stream.Sink of --first and --changes, and the keeper of what they remember. Its operator reads times
// and keys and follows the watermark as always, but has a sieve for its engine, and so makes no windows. The filter
// passes each header and batch on itself, with the records that the sieve has let through.
type filter struct {
	*operator
	sieve   *engine.Sieve
	to      stream.Sink
	watched watched
	passed  frame.Records
	part    frame.Batch
	// atRest says that a drain has come, and no record since.
	atRest bool
}

// filters reports whether c asks for a filter in place of windows.
func (c *Config) filters() bool { return c.First || c.Changes != nil }

// checkFilter is the part of Check that is about --first and --changes.
func (c *Config) checkFilter() error {
	option := "--changes"
	if c.First {
		option = "--first"
	}
	switch {
	case c.Initially != nil && c.Changes == nil:
		return errors.New("--initially gives the values that --changes starts from; add --changes FIELD")
	case c.Initially != nil && (c.Size.Given() || c.Gap > 0):
		return errors.New("with --size or --gap, --changes repeats each window's first record whatever its values; drop that or --initially")
	case !c.filters():
	case c.First && c.Changes != nil:
		return errors.New("--changes already passes each key's first record; drop --first, or give it to a second ss-window")
	case c.First && c.Key == nil && !c.Size.Given() && c.Gap == 0 && !c.ranged():
		return errors.New("--first needs --key, to drop repeats, or --size or --gap, for a cool-down; --key line drops repeated lines")
	case len(c.Sort) > 0 || c.Agg != nil || c.Top > 0 || c.Empty || c.Refresh > 0:
		return errors.New(option + " passes records on at once, so it takes no --agg, --sort, --top, --empty or --refresh; " +
			"give those to a second ss-window, before or after it")
	}
	return nil
}

func newFilter(stage Stage, c Config, out stream.Sink, budget int) *filter {
	f := &filter{to: out, watched: watched{list: c.Changes, initially: c.Initially}}
	w := newOperator(filterStage{stage}, c, controlOnly{out}, hold.NewStore(0, 0))
	f.sieve = engine.NewSieve(engine.Config{
		Size: c.Size, Slide: w.config.Slide, Timeout: c.Timeout, Gap: c.Gap, Zone: w.config.Zone, Until: w.until, Skipped: w.skipped,
	}, budget, func(r *engine.Record) { f.passed.Append(r.Data) })
	if c.Initially != nil {
		f.sieve.Initial = initial
	}
	f.operator, w.engine, w.contents = w, f.sieve, &f.watched
	stage.Keep("seen", f)
	return f
}

// filterStage keeps the operator of a filter from becoming an origin or a keeper.
type filterStage struct{ Stage }

func (filterStage) Originate() *stream.Numbering   { return new(stream.Numbering) }
func (filterStage) Keep(string, checkpoint.Keeper) {}

// controlOnly is the output of a filter's operator. It drops the headers and the signals of a stream of windows.
type controlOnly struct{ stream.Sink }

func (controlOnly) Header(*frame.Header) error { return nil }
func (controlOnly) Batch(*frame.Batch) error   { return nil }

func (f *filter) Header(h *frame.Header) error {
	if err := f.operator.Header(h); err != nil {
		return err
	}
	return f.to.Header(h)
}

func (f *filter) Batch(b *frame.Batch) error {
	f.passed.Reset()
	// Under --closed, what follows the closing checkpoint is left to the next run, which gets it again.
	if f.out.muted {
		b.Records, b.Exact = frame.Records{}, false
	}
	if b.Records.Count > 0 {
		f.atRest = false
		if err := f.watched.binding.Check(b); err != nil {
			return stream.Usage(err)
		}
	}
	if err := f.operator.Batch(b); err != nil {
		return err
	}
	f.part = frame.Batch{Meta: b.Meta, Records: f.passed, More: b.More}
	f.part.Exact = b.Exact && f.passed.Count == b.Records.Count
	// A row of a draft that has passed will not pass again, so later tools must not wait for its final version.
	if b.Window != nil && b.Window.Draft > 0 {
		f.part.Window = new(*b.Window)
		f.part.Window.Draft = 0
	}
	return f.to.Batch(&f.part)
}

func (f *filter) Mark(m *stream.Mark) error {
	f.atRest = f.atRest || m.Drain
	return f.operator.Mark(m)
}

// Holding is asked only where no notes are taken, as after a merge of queues. What has been seen can then be restored
// only by reading it again, so it must not be acknowledged until a drain says that the queues have no more.
//
// A note, in contrast, never says that it holds records: no record waits here, and a queue must be able to end.
func (f *filter) Holding() bool { return f.sieve.Remembers() && !f.atRest }

// watched is the contents of a filter. It adds the fields of --changes, if any, to a record's Order.
type watched struct {
	list    *keys.List
	binding *keys.Binding

	initially   []string
	members     []value.Member
	label, text []byte
}

// initial stands for the watched fields wherever they have the values of --initially. No key starts with this byte.
var initial = []byte{0}

func (c *watched) Bind(reader *rows.Reader, _ *keys.Binding) (_ *record.Format, err error) {
	if c.list != nil {
		c.binding, err = c.list.Bind(reader)
	}
	if err == nil && c.initially != nil && len(c.initially) != len(c.binding.Names()) {
		err = fmt.Errorf("--initially needs one value for each field of --changes: %s", strings.Join(c.binding.Names(), ","))
	}
	if err != nil {
		c.binding = nil
	}
	return reader.Format(), err
}

func (c *watched) Read(r *engine.Record, row rows.Row) error {
	if c.initially != nil && c.isInitial(row) {
		r.Order = append(r.Order, initial...)
	} else if c.binding != nil {
		r.Order = c.binding.AppendKey(r.Order, row)
	}
	r.Data = row.Record()
	return nil
}

// isInitial compares values by their text, so that 200 is the same in a table as in JSON.
func (c *watched) isInitial(row rows.Row) bool {
	c.label = c.binding.AppendLabel(c.label[:0], row)
	c.members = c.list.Members(c.members[:0], c.label)
	return slices.EqualFunc(c.members, c.initially, func(m value.Member, want string) bool {
		c.text = m.Value.AppendKeyText(c.text[:0])
		return string(c.text) == strings.TrimSpace(want) || m.Value.IsNull() && want == "null"
	})
}
