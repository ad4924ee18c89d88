package frame

import "github.com/cespare/xxhash/v2"

// Blame says whose fault a failure is, as far as the tool that failed can tell.
// With no Place it is the tool's own trouble, such as a full disk or a missing program.
type Blame struct {
	// Place is that of the records on which the tool failed.
	Place Place `json:"place,omitzero"`
	// Window is set if those records are a window.
	Window WindowID `json:"window,omitzero"`
	// Worked says that the tool had got through other records before them.
	Worked bool `json:"worked,omitempty"`
	// Unread says that a command failed before it had read any of them.
	Unread bool `json:"unread,omitempty"`
}

// Own reports whether no records are to blame.
func (b Blame) Own() bool { return b.Place == Place{} }

// WindowID names a window, the same in every run that makes it. A Place cannot, since each run is a new epoch.
type WindowID struct {
	// Origin is 0 where the stages take no notes, since the origin then has a new ID in every run.
	Origin ID     `json:"origin,omitempty"`
	Start  string `json:"start"`
	End    string `json:"end"`
	// Key is the xxhash64 of the key's text, which may be of any length.
	Key ID `json:"key"`
}

// WindowID names the window that m describes, in a stream with the header h. It is zero if there is none.
func (m *Meta) WindowID(h *Header) WindowID {
	if m.Window == nil {
		return WindowID{}
	}
	id := WindowID{Start: m.Window.Start, End: m.Window.End, Key: ID(xxhash.Sum64String(m.Window.Key))}
	if h.Notes {
		id.Origin = m.Place.Origin.ID
	}
	return id
}

// SuspectWindow is a window that has made a reader of a queue fail.
type SuspectWindow struct {
	Window WindowID `json:"window"`
	// Dead is 0 until the queue gives up on the window, and then its number among the queue's dead windows.
	Dead uint64 `json:"dead,omitempty"`
	// Head names the head that reads that queue.
	Head string `json:"head,omitempty"`
}
