// Package books keeps a queue's books: who writes to it, which batches it has seen, when it ends, and which
// batches it gives up on. They are a state machine with no I/O and no clock, which every back end runs and stores.
package books

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
)

// Books is what a queue knows of its writers: their feeds, the ranges that they have written, and whether more can
// come. Its JSON form is stored. Announce and Finish may be repeated without harm.
//
// A feed is something that a writer's pipeline reads: a source, or another queue. Feeds decide when the queue ends. A
// lane is the batches of one source along one branch. The queue only passes lanes on, for event time.
type Books struct {
	Queue string `json:"queue"`
	// Scope tells this queue apart from queues of the same name elsewhere. All queues of a home or cluster share it.
	Scope string `json:"scope"`
	// Declared is --sources, if a writer gave it. Inherited is the number of sources behind a writer's feeds.
	Declared  int `json:"declared,omitempty"`
	Inherited int `json:"inherited,omitempty"`
	Parts     int `json:"parts,omitempty"`

	Feeds   []*FeedEntry `json:"feeds,omitempty"`
	Lanes   []frame.Lane `json:"lanes,omitempty"`
	Strands []*Strand    `json:"strands,omitempty"`
	// Gone lists the sources that have ended, oldest first. Only a queue that never ends keeps this list.
	Gone []frame.ID `json:"gone,omitempty"`

	// Unheard are the shares of --no-wait workers that have taken batches from an earlier queue, but that no writer has
	// announced yet. They keep this queue from finishing. Missed says that the back end gave up waiting for one.
	Unheard []frame.ID `json:"unheard,omitempty"`
	Missed  bool       `json:"missed,omitempty"`

	// Failure, once set, fails every reader and writer.
	Failure string `json:"failure,omitempty"`
	// Trouble is how the last writer that did not complete ended.
	Trouble string `json:"trouble,omitempty"`
	// Stalled says that this writer failed, and that no records have come since.
	Stalled bool `json:"stalled,omitempty"`
	// Upstream says why an earlier queue of the job is stalled, as a writer has reported it.
	Upstream string `json:"upstream,omitempty"`

	Trials Trials `json:"trials,omitzero"`
	// Dead counts this queue's dead batches and windows. The back end adds the batches.
	Dead uint64 `json:"dead,omitempty"`
	// EndWaits says that the queue has ended, but that no reader has taken the end and left. The back end sets it.
	EndWaits bool `json:"end_waits,omitempty"`
	// Version grows when Header changes in a way that readers must hear of.
	Version uint64 `json:"version"`
}

// FeedEntry is one branch of one feed.
type FeedEntry struct {
	frame.Feed
	// Awaited says that the feed has more lanes to announce.
	Awaited bool `json:"awaited,omitempty"`
	// End is set once a writer with this feed has ended complete.
	End *frame.End `json:"end,omitempty"`
	// Only a queue that never ends uses these. Carries lists the sources of the feed's lanes, until the feed has Left.
	Carries []frame.ID `json:"carries,omitempty"`
	Left    bool       `json:"left,omitempty"`
}

// Strand is the ranges of one epoch of an origin, along one branch.
type Strand struct {
	Origin frame.Origin `json:"origin"`
	Branch frame.Branch `json:"branch,omitempty"`
	// Seen is what has been committed. Done is what has been acknowledged, or never came this way.
	Seen frame.Ranges `json:"seen,omitempty"`
	Done frame.Ranges `json:"done,omitempty"`
}

// Lineage names the strands of an origin along one branch, through all its epochs.
type Lineage struct {
	Origin frame.ID
	Branch frame.Branch
}

// Shape is the part of a writer's header that stays with its batches.
type Shape struct {
	Format    json.RawMessage `json:"format,omitempty"`
	Windowed  bool            `json:"windowed,omitempty"`
	MaxRecord int             `json:"max_record,omitempty"`
}

// Intern returns the index of s in the list, and appends s if it is not there.
func Intern(list *[]Shape, s Shape) int {
	for i, other := range *list {
		if bytes.Equal(s.Format, other.Format) && s.Windowed == other.Windowed && s.MaxRecord == other.MaxRecord {
			return i
		}
	}
	*list = append(*list, s)
	return len(*list) - 1
}

// ShapeOf returns the shape of the batches that follow h.
func ShapeOf(h *frame.Header) Shape { return Shape{h.Format, h.Windowed, h.MaxRecord} }

// Announce enters a writer's header. It returns an error for that writer, and may also fail the whole queue.
func (b *Books) Announce(o queue.WriterOptions, h *frame.Header) error {
	if err := b.Err(); err != nil || b.Finished() {
		// A writer that comes after the end is not refused here, but in Admit, if it brings new records.
		return err
	}
	before := b.headerSummary()
	switch {
	case o.Sources != 0 && b.Declared != 0 && o.Sources != b.Declared:
		return b.fail("its writers disagree: one has --sources %s, another %s", sourcesText(b.Declared), sourcesText(o.Sources))
	case o.Parts != 0 && b.Parts != 0 && o.Parts != b.Parts:
		return b.fail("its writers disagree: one has --partitions %d, another %d", b.Parts, o.Parts)
	}
	b.Declared = cmp.Or(o.Sources, b.Declared)
	b.Parts = max(b.Parts, o.Parts)
	if n, _ := countSources(h.Feeds); n == frame.Forever || b.Inherited != frame.Forever && n > b.Inherited {
		b.Inherited = n
	}
	for _, f := range h.Feeds {
		e := b.entry(f)
		if e == nil {
			e = &FeedEntry{Feed: f, Awaited: true}
			b.Feeds = append(b.Feeds, e)
		}
		if e.Sources != frame.Forever && (f.Sources > e.Sources || f.Sources == frame.Forever) {
			e.Sources = f.Sources
		}
		e.Endless = f.Endless
		e.Awaited, e.Left = e.Awaited && h.Awaited, false
		if b.Expected() == frame.Forever {
			b.setSources(e, h.Lanes)
		}
	}
	known := map[frame.Lane]bool{}
	for _, lane := range b.Lanes {
		known[lane] = true
	}
	for _, lane := range h.Lanes {
		if !known[lane] {
			b.Lanes, known[lane] = append(b.Lanes, lane), true
		}
	}
	b.skip(h.Skip)
	if b.Upstream != h.Trouble {
		b.Upstream = h.Trouble
		b.Version++
	}
	if b.headerSummary() != before {
		b.Version++
	}
	if b.Expected() == frame.Forever {
		b.forget()
		return nil
	}
	// Workers that merge queues hear of them in any order, so an inherited number is not final while a feed is awaited.
	final := b.Declared != 0 || !slices.ContainsFunc(b.Feeds, func(e *FeedEntry) bool { return e.Awaited })
	if n, _ := b.sources(); final && (n > b.Expected() || n == frame.Forever) {
		return b.fail("it has more sources than the %d that it expects; give its writers --sources N or --sources forever, and restart a source with --state", b.Expected())
	}
	return nil
}

// skip enters places that a writer says will never come. It heeds them only for origins that are new to this queue: for
// a known origin, they are places that the queue has already had.
func (b *Books) skip(places []frame.Place) {
	known := map[Lineage]bool{}
	for _, s := range b.Strands {
		known[Lineage{s.Origin.ID, s.Branch}] = true
	}
	for _, p := range places {
		if !known[Lineage{p.Origin.ID, p.Branch}] {
			b.Acknowledge(p)
		}
	}
}

// headerSummary returns numbers that change whenever Announce changes what readers must hear of.
func (b *Books) headerSummary() [7]int {
	n, _ := b.sources()
	awaited := 0
	if b.awaited() {
		awaited = 1
	}
	return [7]int{b.Expected(), n, b.Parts, len(b.Feeds), len(b.Lanes), len(b.Strands), awaited}
}

// ErrRefused is wrapped by every error of Admit.
var ErrRefused = errors.New("refused a batch")

// Admit decides whether to commit a whole batch, and if so enters its place. A batch that is not fresh is a repeat: the
// caller drops it and confirms it. A batch that overlaps earlier ones only in part is refused.
func (b *Books) Admit(p frame.Place, empty bool) (fresh bool, err error) {
	if err := b.Err(); err != nil {
		return false, err
	}
	var all, some bool
	if s := b.find(p); s != nil {
		all, some = s.Seen.Has(p.Range)
	}
	switch {
	case all, empty && b.Finished():
		return false, nil
	case some:
		return false, fmt.Errorf("queue %s %w: another worker has done a part of it since this one's lease passed", b.Queue, ErrRefused)
	case b.Finished():
		return false, fmt.Errorf("queue %s %w: the queue has ended; give each run its own SS_JOB, declare all writers with --sources, or %s", b.Queue, ErrRefused, queue.RemoveCure)
	}
	b.strand(p).Seen.Add(p.Range)
	if b.Stalled && !empty {
		b.Stalled = false
		b.Version++
	}
	return true, nil
}

// Acknowledge enters that a reader has finished with a place.
func (b *Books) Acknowledge(p frame.Place) {
	s := b.strand(p)
	s.Done.Add(p.Range)
	s.forgetRanges()
	b.Trials.finished(p)
}

// Finish enters the end of the writer whose last header was h. A stopped or failed writer finishes no feed, because it
// can be run again. The exception is the share of a --no-wait reader, whose batches will never be sent again.
func (b *Books) Finish(h *frame.Header, end frame.End) {
	awaited, trouble := b.awaited(), b.stallReason()
	b.Trouble, b.Stalled = "", end.Status == frame.Failed
	switch {
	case end.Status == frame.Failed:
		b.Trouble = fmt.Sprintf("a writer failed: %.*s", queue.LongestMessage, end.Message)
	case end.Status == frame.Stopped && !strings.HasSuffix(b.Queue, queue.DeadSuffix):
		b.Trouble = "a writer was stopped"
	}
	for _, f := range h.Feeds {
		e := b.entry(f)
		if e == nil {
			continue
		}
		if b.Expected() == frame.Forever && (end.Status == frame.Complete || !e.shared()) {
			b.setSources(e, nil)
			e.Left = true
		}
		switch {
		case e.End != nil:
		case end.Status == frame.Complete:
			e.End, e.Awaited = new(end), false
			end.Unsaved = 0
		case f.Reader != 0:
			e.End, e.Awaited = &frame.End{Status: frame.Complete}, false
			if end.Status == frame.Failed {
				e.End.Fault = "a worker that reads with --no-wait failed, and what it had in hand is lost: " + end.Message
			}
		}
	}
	if b.awaited() != awaited || b.stallReason() != trouble {
		b.Version++
	}
}

// stallReason is what later queues of the job should tell their users that they wait for.
func (b *Books) stallReason() string {
	switch {
	case b.Finished():
		return ""
	case b.Stalled:
		return fmt.Sprintf("at queue %s, %s", b.Queue, b.Trouble)
	}
	return b.Upstream
}

// Expected is the number of sources after which the queue ends, or frame.Forever.
func (b *Books) Expected() int { return cmp.Or(b.Declared, b.Inherited, 1) }

// Finished reports whether every feed has ended, so that no more batches can come.
func (b *Books) Finished() bool {
	return b.Failure == "" && b.Expected() != frame.Forever && len(b.Unheard) == 0 &&
		!slices.ContainsFunc(b.Feeds, func(e *FeedEntry) bool { return e.End == nil }) && !b.awaited()
}

// End is what readers get at the end.
func (b *Books) End() frame.End {
	end := frame.End{Status: frame.Complete}
	for _, e := range b.Feeds {
		if e.End != nil {
			end = end.Join(*e.End)
		}
	}
	if b.Dead > 0 {
		end.AddFault(fmt.Sprintf("queue %[1]s gave up on %[2]d of its batches or windows, which the result lacks; they are in queue %[1]s%[3]s", b.Queue, b.Dead, queue.DeadSuffix))
	}
	if b.Missed {
		end.AddFault(fmt.Sprintf("the result lacks the share of a worker that reads with --no-wait, which did not reach queue %s within the hub's --lease", b.Queue))
	}
	return end
}

// Err is the queue's failure, if it has failed.
func (b *Books) Err() error {
	if b.Failure == "" {
		return nil
	}
	return fmt.Errorf("queue %s has failed: %s", b.Queue, b.Failure)
}

// Waiting says what keeps the queue from being Finished.
func (b *Books) Waiting() string {
	n, parts := b.sources()
	text := "its sources to end"
	switch {
	case b.Finished():
		return ""
	case len(b.Feeds) == 0:
		text = "a writer"
	case !parts:
		text = "writers from all partitions of the queue before it"
	case b.Expected() != frame.Forever && n < b.Expected():
		text = fmt.Sprintf("%d more of its %d sources", b.Expected()-n, b.Expected())
	case b.Expected() != frame.Forever && !slices.ContainsFunc(b.Feeds, func(e *FeedEntry) bool { return e.End == nil && e.Reader == 0 }):
		text = "a worker that reads with --no-wait; if that was killed, what it had in hand is lost"
	}
	if trouble := cmp.Or(b.Trouble, b.Upstream); trouble != "" {
		text += " (" + trouble + ")"
	}
	return text
}

// Header returns the header that a reader needs before batches of the given shape.
func (b *Books) Header(shape Shape) *frame.Header {
	h := &frame.Header{
		Format: shape.Format, Windowed: shape.Windowed, MaxRecord: shape.MaxRecord,
		Root: b.Scope + "/" + b.Queue, Lanes: slices.Clone(b.Lanes), Awaited: b.awaited(),
		Suspects: b.Trials.windows(), Trouble: b.stallReason(),
	}
	if len(b.Feeds) > 0 {
		h.Feeds = []frame.Feed{b.Feed()}
	}
	for _, s := range b.Strands {
		for _, r := range s.Done {
			h.Skip = append(h.Skip, frame.Place{Origin: s.Origin, Branch: s.Branch, Range: r})
		}
	}
	return h
}

// Feed returns this queue as a feed, which is how its readers announce it to the next queue.
func (b *Books) Feed() frame.Feed {
	feed := frame.Feed{ID: b.Scope + "/" + b.Queue, Sources: b.Expected()}
	if base, part, ok := queue.SplitPartition(b.Queue); ok && b.Parts > 0 {
		feed.ID, feed.Part, feed.Parts = b.Scope+"/"+base, part, b.Parts
	}
	feed.Endless = slices.ContainsFunc(b.Feeds, func(e *FeedEntry) bool { return e.Endless })
	return feed
}

// awaited reports whether more lanes will be announced. A queue that never ends waits only for its first source,
// because otherwise no window after the queue would ever close.
func (b *Books) awaited() bool {
	n, parts := b.sources()
	return len(b.Feeds) == 0 || n < b.Expected() || !parts ||
		slices.ContainsFunc(b.Feeds, func(e *FeedEntry) bool { return e.Awaited })
}

func (b *Books) sources() (n int, allParts bool) {
	feeds := make([]frame.Feed, len(b.Feeds))
	for i, e := range b.Feeds {
		feeds[i] = e.Feed
	}
	return countSources(feeds)
}

// countSources adds up the sources behind feeds, counting each feed once, and reports whether all partitions are there.
func countSources(feeds []frame.Feed) (n int, allParts bool) {
	sources, parts, seen := map[string]int{}, map[string]int{}, map[frame.Feed]bool{}
	for _, f := range feeds {
		sources[f.ID] = max(sources[f.ID], f.Sources)
		if part := (frame.Feed{ID: f.ID, Part: f.Part}); !seen[part] {
			seen[part] = true
			parts[f.ID]++
		}
	}
	for _, count := range sources {
		n += count
	}
	if slices.ContainsFunc(feeds, func(f frame.Feed) bool { return f.Sources == frame.Forever }) {
		n = frame.Forever
	}
	return n, !slices.ContainsFunc(feeds, func(f frame.Feed) bool { return parts[f.ID] < f.Parts })
}

func (b *Books) fail(format string, args ...any) error {
	b.Failure = fmt.Sprintf(format, args...)
	return b.Err()
}

func (b *Books) entry(f frame.Feed) *FeedEntry {
	for _, e := range b.Feeds {
		if e.Same(f) {
			return e
		}
	}
	return nil
}

func (b *Books) find(p frame.Place) *Strand {
	for _, s := range slices.Backward(b.Strands) {
		if s.Origin == p.Origin && s.Branch == p.Branch {
			return s
		}
	}
	return nil
}

func (b *Books) strand(p frame.Place) *Strand {
	s := b.find(p)
	if s == nil {
		s = &Strand{Origin: p.Origin, Branch: p.Branch}
		b.Strands = append(b.Strands, s)
	}
	return s
}

func sourcesText(n int) string {
	if n == frame.Forever {
		return "forever"
	}
	return fmt.Sprint(n)
}
