package home

import "shellstreaming/internal/queue/hub/wire"

// A new reader may be the next run of a pipeline that has just died, and must then inherit its notes. Even a reader that is
// connected may be dead: the end of its conversation shows only after its last notes have been stored, which can take long.
// So a new reader starts only when each that may have notes has gone, or has answered a call that was made after it came.

// roll is what the home knows of whether a reader lives. Its numbers count the arrivals of the queue's readers.
type roll struct {
	answersRolls             bool
	arrival, asked, answered uint64
}

// mayBequeath reports whether r, which is active, may yet turn out to have left notes for the reader of that arrival.
func (r *reader) mayBequeath(arrival uint64) bool {
	if r.control == nil {
		return r.hasNotes()
	}
	// Its first request brings its first notes.
	return r.answersRolls && r.answered < arrival && (r.hasNotes() || r.Seq == 0)
}

// callRoll asks the readers for which a standby waits.
func (q *state) callRoll() {
	var latest uint64
	for _, r := range q.readers {
		if r.standby {
			latest = max(latest, r.arrival)
		}
	}
	for _, r := range q.readers {
		if r.active() && r.control != nil && r.asked < latest && r.mayBequeath(latest) {
			r.asked = latest
			r.control.port.Send(&wire.Msg{Roll: latest})
		}
	}
}
