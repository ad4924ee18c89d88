package engine

import (
	"shellstreaming/internal/stage/window/codec"
)

// Record is what is kept of a row on its way into a window. It is valid only during the call that it is passed to.
// Engines look only at Seq, Time and the key; the rest is for the contents and the output.
type Record struct {
	// Seq is its number in the order of arrival.
	Seq  uint64
	Time int64
	// Order sorts bytewise. Its first KeyLen bytes are the key, and the contents may append to them.
	Order  []byte
	KeyLen int
	// Label is the key as it is to be written, and Format is the number of the row's format.
	Label  []byte
	Format int
	// Data is whatever the contents took from the row, such as its text.
	Data []byte
	// Row is its number in the run of rows that is being read. It means nothing once the record has waited.
	Row int
}

// Key returns bytes that are the same for just those records whose keys are equal.
func (r *Record) Key() []byte { return r.Order[:r.KeyLen] }

// Panes fills and stores panes of type P. A pane stands for records that enter and leave windows together, so
// a record is added only once, however many windows it is in. The zero P is empty, and a pane never moves in memory.
type Panes[P any] interface {
	Add(to *P, r *Record) error
	// Merge adds all of from to to, and frees from. Their records may have arrived in any order.
	Merge(to, from *P) error
	// Free makes p empty, and gives back what it used.
	Free(p *P) error
	Save(n *codec.Writer, p *P)
	// Load reads what Save wrote, in one or more groups. For each group it calls into, with the number of
	// its records and the time of any of them. It adds the group to the pane that into returns, unless that is nil.
	Load(n *codec.Reader, into func(count, time int64) *P)
}

// Contents is what windows contain.
type Contents[P any] interface {
	Panes[P]
	// Emit writes the result of w for each key. It must not change the panes, which later windows may share.
	Emit(w *Window[P]) error
}

// Summaries are contents whose panes can stand for several others, which spares a sliding window most of its merges.
type Summaries[P any] interface {
	// Include adds all of from to to, and leaves what from stands for as it is.
	Include(to, from *P) error
	// IsSmall reports whether a few hundred panes like p take little memory.
	IsSmall(p *P) bool
}

// Backlog keeps records as they are, for an engine that must put them in order before it can place them.
type Backlog[P any] interface {
	Panes[P]
	// Replay calls do with each record of p, by Time and then by Seq. If expect is not nil, it may be told the keys ahead.
	Replay(p *P, expect func(key []byte), do func(*Record) error) error
}

// Window is a window that closes. Unless OneKey is set, it stands for one window for each key in its panes.
type Window[P any] struct {
	Bounds
	OneKey bool
	// Draft says that the window stays open.
	Draft bool
	// Panes are its panes, oldest first. There may be none; see [Empty].
	Panes []*P
	// Where one of size and slide is a count and the other a duration, a window can start inside a pane.
	// The first Skip records are then left out, and so are those whose time is before Since.
	Skip, Since int64
}

// Bounds are the start and the end of a window: record numbers if Counted, and otherwise times.
type Bounds struct {
	Start, End int64
	Counted    bool
	// Partial says that the window has not closed by its own rule.
	Partial bool
	// Unbounded says that the bounds are not to be shown.
	Unbounded bool
}
