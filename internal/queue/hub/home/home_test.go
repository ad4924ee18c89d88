package home

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/wire"
)

var shared = queue.ReaderOptions{Queue: "q"}

func holders(w *worker) (list []frame.ID) {
	w.poll()
	for _, d := range w.fresh {
		list = append(list, d.Holder)
	}
	return list
}

func TestLocalFirst(t *testing.T) {
	g := newRig(3)
	slow, idle := g.worker(1, shared, 1), g.worker(2, shared, 4)
	g.source(1, "q", 3).write(2)
	if got := holders(idle); len(got) != 0 || len(holders(slow)) != 1 {
		t.Fatalf("a batch left a hub whose reader was about to want it: %v", got)
	}
	g.source(2, "q", 3).write(1)
	g.source(3, "q", 3).write(1)
	g.pass(stealAfter)
	if got := holders(idle); !slices.Equal(got, []frame.ID{2, 3, 1}) {
		t.Errorf("want its own, then that of the hub with no reader, then the slow one's; got %v", got)
	}
}

func TestAFloodAtHomeStarvesNoOtherHub(t *testing.T) {
	g := newRig(2)
	g.source(2, "q", 2).write(1)
	g.source(1, "q", 2).write(1000)
	if got := holders(g.worker(1, shared, 2*localRun)); got[0] != 1 || !slices.Contains(got, 2) {
		t.Errorf("got %v", got)
	}
}

func TestAggregate(t *testing.T) {
	for aggregate, fetches := range map[int]int{1: 20, 10: 2, 0: 2} {
		g := newRig(2)
		g.source(2, "q", 1).write(100)
		w := g.worker(1, queue.ReaderOptions{Queue: "q", Aggregate: aggregate}, 0)
		w.say(&wire.Msg{Credit: 20})
		if got := len(w.events.take()); got != fetches {
			t.Errorf("--aggregate %d: %d fetches for 20 batches", aggregate, got)
		}
	}
}

func TestLease(t *testing.T) {
	for _, taken := range []bool{false, true} {
		g := newRig(1)
		g.source(1, "q", 1).write(1)
		w := g.worker(1, shared, 1)
		for range 5 {
			g.pass(testConfig.Lease - time.Second)
			w.say(&wire.Msg{Ping: 1})
		}
		if s := g.Status()[0]; s.Unfinished != 1 {
			t.Fatalf("a reader that is alive has lost its batch: %+v", s)
		}
		g.pass(testConfig.Lease + time.Second)
		if taken {
			if d := g.worker(1, shared, 1).fresh; len(d) != 1 || !d[0].Alone || !d[0].Suspect {
				t.Errorf("the next reader got %+v", d)
			}
		}
		w.connect()
		g.sync()
		w.poll()
		if strings.Contains(w.failed, "lease") != taken || g.Status()[0].Unfinished != 1 {
			t.Errorf("its batch taken: %v; the reader that came back: %q", taken, w.failed)
		}
	}
}

func TestOpenWindowsWaitForANewReader(t *testing.T) {
	g := newRig(1)
	s := g.source(1, "q", 1)
	s.write(1)
	w := g.worker(1, shared, 1)
	notes := g.blob(1, "")
	w.finish(wire.Ack{Notes: []wire.Note{{Blobs: []wire.Blob{notes}}}, Holds: true})
	s.write(1)
	other := g.worker(1, shared, 5)
	w.die()
	s.talk.Handle(&wire.Msg{End: &frame.End{Status: frame.Complete}})
	g.sync()
	other.poll()
	other.finish(wire.Ack{})
	g.sync()
	other.poll()
	if len(other.hello.Resume.Held) > 0 || other.ended || !strings.Contains(g.Status()[0].WaitsFor, "open windows") {
		t.Fatalf("%+v", g.Status()[0])
	}
	heir := g.worker(1, shared, 5)
	if got := heir.hello.Known.Notes; !slices.Equal(got, []wire.Blob{notes}) || len(heir.fresh) != 1 {
		t.Fatalf("the new reader got notes %v and batches %v", got, heir.fresh)
	}
	heir.finish(wire.Ack{})
	g.sync()
	other.poll()
	if !other.ended || len(g.blobs[1]) > 0 {
		t.Errorf("ended: %v; blobs left: %v", other.ended, g.blobs[1])
	}
}

// The hub is still storing a dead reader's last notes when the next run of its pipeline arrives.
func TestANewReaderInheritsFromOneWhoseDeathShowsLate(t *testing.T) {
	for _, earlierNotes := range []bool{true, false} {
		g := newRig(1)
		g.rolls = true
		g.source(1, "q", 1).write(1)
		dead := g.worker(1, shared, 1)
		if earlierNotes {
			dead.finish(wire.Ack{Notes: []wire.Note{{Blobs: []wire.Blob{g.blob(1, "")}}}, Holds: true})
		}
		heir := g.worker(1, shared, 1)
		last := g.blob(1, "")
		dead.finish(wire.Ack{Notes: []wire.Note{{Blobs: []wire.Blob{last}}}, Holds: true})
		dead.die()
		g.sync()
		heir.poll()
		if heir.hello.Known == nil || !slices.Equal(heir.hello.Known.Notes, []wire.Blob{last}) {
			t.Errorf("with earlier notes %v, the new reader was welcomed with %+v", earlierNotes, heir.hello.Known)
		}
	}
}

func TestANewReaderStartsOnceTheOthersHaveAnswered(t *testing.T) {
	g := newRig(1)
	g.rolls = true
	g.source(1, "q", 1).write(1)
	first := g.worker(1, shared, 1)
	first.finish(wire.Ack{Notes: []wire.Note{{Blobs: []wire.Blob{g.blob(1, "")}}}, Holds: true})
	second := g.worker(1, shared, 1)
	first.poll()
	g.sync()
	second.poll()
	if second.hello.Known == nil || len(second.hello.Known.Notes) > 0 {
		t.Errorf("the second reader was welcomed with %+v", second.hello.Known)
	}
}

func TestOnlyTriesAloneCount(t *testing.T) {
	g := newRig(1)
	g.source(1, "q", 1).write(1)
	for range 10 {
		g.worker(1, shared, 1).die()
	}
	for range testConfig.MaxDeliveries {
		if g.Status()[0].Dead != 0 {
			t.Fatal("dead too soon")
		}
		w := g.worker(1, shared, 1)
		w.request(&wire.Msg{Try: w.fresh[0].Ticket})
		g.sync()
		if err := g.crash(); err != nil { // tries outlast a restart, and so does the reader's claim
			t.Fatal(err)
		}
		w.connect()
		g.sync()
		w.poll()
		w.die()
	}
	g.sync()
	gap, dead := g.worker(1, shared, 1).fresh, g.worker(1, queue.ReaderOptions{Queue: "q.dead"}, 1).fresh
	if len(gap) != 1 || gap[0].Stub == nil || len(dead) != 1 || g.blobs[1][dead[0].Blob.ID] == "" {
		t.Errorf("the queue gave %+v, and its dead queue %+v", gap, dead)
	}
}

func TestLostWriterOfANoWaitWorker(t *testing.T) {
	for _, returns := range []bool{false, true} {
		g := newRig(1)
		open := func() *Talk {
			h := testHeader(1)
			h.Feeds[0].Reader = 7
			talk := g.links[1].Open(&wire.Hello{Role: wire.RoleWrite, Queue: "q", ID: 7, Writer: new(queue.WriterOptions)}, new(inbox))
			talk.Handle(&wire.Msg{Header: h})
			return talk
		}
		open().Hangup()
		g.pass(testConfig.Lease / 2)
		if returns {
			open()
		}
		g.pass(testConfig.Lease)
		if settled := g.queues["q"].Books.Feeds[0].End != nil; settled == returns {
			t.Errorf("it came back: %v; its share was settled: %v", returns, settled)
		}
	}
}

// A record comes every 100 ms, and a script keeps as many readers as are wanted.
func TestReadersWanted(t *testing.T) {
	const step = 50 * time.Millisecond
	for service, least := range map[time.Duration]int{step: 1, 3 * step: 2, 5 * step: 3, 21 * step: 11} {
		g := newRig(1)
		s := g.source(1, "q", frame.Forever)
		var workers []*worker
		busy := map[*worker]time.Duration{}
		var late []int
		for now := time.Duration(0); now < 2*time.Minute; now += step {
			wanted := g.Status()[0].ReadersWanted
			if len(workers) < wanted {
				workers = append(workers, g.worker(1, shared, 1))
			} else if w := workers[len(workers)-1]; len(workers) > wanted && len(holders(w)) == 0 {
				w.say(&wire.Msg{Leave: wire.LeaveClean})
				workers = workers[:len(workers)-1]
			}
			if now%(2*step) == 0 {
				s.write(1)
			}
			g.pass(step)
			for _, w := range workers {
				w.say(&wire.Msg{Ping: 1})
				if len(holders(w)) > 0 {
					busy[w] += step
					if busy[w] >= service {
						busy[w] = 0
						w.finish(wire.Ack{})
					}
				}
			}
			if now > time.Minute {
				late = append(late, wanted)
			}
		}
		if slices.Min(late) < least || slices.Max(late) > least+1 {
			t.Errorf("at %v a record, %d readers keep up, and %d to %d were wanted", service, least, slices.Min(late), slices.Max(late))
		}
	}
}

// Whatever is cut, killed or restarted, each batch is finished, no two readers
// hold one at once, the end comes only then, and no blob is dropped early or left.
func TestNothingIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const total = 12
		g := newRig(3)
		hub := rapid.Custom(func(t *rapid.T) frame.ID { return frame.ID(rapid.IntRange(1, 3).Draw(t, "hub")) })
		var (
			s         *source
			confirmed uint64
			workers   []*worker
			finished  = map[uint64]bool{}
			numbers   = map[wire.BlobID]uint64{}
		)
		write := func(at frame.ID) {
			if s != nil {
				for _, m := range s.take() {
					confirmed = max(confirmed, m.Done)
					if m.Error != "" {
						t.Fatal(m.Error)
					}
				}
			}
			switch {
			case confirmed > total:
			case s == nil || s.closed:
				s = &source{hub: at, next: confirmed}
				s.talk = g.links[at].Open(&wire.Hello{Role: wire.RoleWrite, Queue: "q", Writer: new(queue.WriterOptions)}, &s.inbox)
				s.talk.Handle(&wire.Msg{Header: testHeader(9)})
			case s.next < total:
				m := g.put(s.hub, 9, "q", s.next)
				numbers[m.Put.Blob.ID] = s.next
				s.talk.Handle(m)
				s.next++
			default:
				s.talk.Handle(&wire.Msg{Seq: total + 1, End: &frame.End{Status: frame.Complete}})
			}
		}
		work := func(w *worker) {
			w.poll()
			if w.ended && len(finished) < total {
				t.Fatalf("the end came with only %v finished", finished)
			}
			if w.failed != "" && !strings.Contains(w.failed, "lease") {
				t.Fatal(w.failed)
			}
			if w.answers.closed && w.failed == "" {
				w.connect()
			} else if w.eventTalk != nil && w.failed == "" {
				for _, d := range w.finish(wire.Ack{}) {
					if g.blobs[d.Holder][d.Blob.ID] == "" && !finished[numbers[d.Blob.ID]] {
						t.Fatalf("%+v was dropped before it was finished", d)
					}
					finished[numbers[d.Blob.ID]] = true
				}
			}
		}
		some := func(do func(*worker)) func(*rapid.T) {
			return func(t *rapid.T) {
				if len(workers) > 0 {
					do(workers[rapid.IntRange(0, len(workers)-1).Draw(t, "worker")])
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				for range 3 {
					write(hub.Draw(t, "at"))
				}
			},
			"arrive": func(t *rapid.T) {
				o := queue.ReaderOptions{Queue: "q", Exclusive: rapid.IntRange(0, 5).Draw(t, "exclusive") == 0, Random: rapid.Bool().Draw(t, "random")}
				workers = append(workers, g.worker(hub.Draw(t, "at"), o, rapid.IntRange(1, 4).Draw(t, "credit")))
			},
			"poll": some((*worker).poll),
			"work": some(work),
			"cut":  some(func(w *worker) { w.control.Hangup(); w.answers.take(); w.events.take() }),
			"kill": some(func(w *worker) {
				w.die()
				workers = slices.DeleteFunc(workers, func(other *worker) bool { return other == w })
			}),
			"sync":     func(*rapid.T) { g.sync() },
			"snapshot": func(*rapid.T) { g.sync(); g.disk = g.Snapshot() },
			"wait":     func(*rapid.T) { g.Tick(6 * time.Second) },
			"rejoin":   func(t *rapid.T) { g.join(hub.Draw(t, "at")) },
			"crash": func(t *rapid.T) {
				if err := g.crash(); err != nil {
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				if q := g.queues["q"]; q != nil {
					places := q.unstored + int(q.load.waiting.batches)
					for _, r := range q.readers {
						places += len(r.held) + len(r.owed)
					}
					if places != len(q.entries) {
						t.Fatalf("%d batches are in %d places", len(q.entries), places)
					}
				}
			},
		})
		var last *worker
		for range 100 {
			if last == nil || last.failed != "" {
				last = g.worker(1, shared, 2)
				workers = append(workers, last)
			}
			write(2)
			for _, w := range workers {
				work(w)
				if w.eventTalk == nil && !w.answers.closed {
					w.control.Handle(&wire.Msg{Ping: 1})
				}
			}
			g.Tick(time.Second)
			g.sync()
		}
		for id := range g.links {
			g.join(id)
			g.sync()
			if len(g.blobs[id]) > 0 || !last.ended {
				t.Fatalf("hub %d still has %v; %+v", id, g.blobs[id], g.Status())
			}
		}
	})
}

// FuzzMessages holds that nothing that a client says can bring the home down, or make books that it cannot read back.
func FuzzMessages(f *testing.F) {
	f.Add(`{"hello":{"role":"read","queue":"q","id":"7","reader":{},"resume":{"held":[1,2],"partial":2,"credit":3}}}
{"credit":9,"seq":1,"try":2,"ack":{"tickets":[1,1,3],"drain":1,"holds":true,"notes":{"id":4}}}
{"hello":{"role":"feed","queue":"q","id":"7"}}
{"hello":{"role":"write","queue":"q","writer":{"sources":2,"parts":1}}}
{"header":{"feeds":[{"id":"a"}],"skip":[{"from":3,"to":1}]},"seq":1}
{"put":{"stub":"AgDb1hsAAAAMlsKFpwVVYQEYw/Or7eKrt9bOAcPzq+3iq7fWzgEAAAABAA=="},"leave":"dead"}
{"end":{"status":"complete"}}
{"hello":{"role":"remove","queue":"q"}}`)
	f.Fuzz(func(t *testing.T, script string) {
		g := newRig(2)
		g.source(1, "q", 2).write(3)
		g.worker(2, shared, 1)
		var talks []*Talk
		for line := range strings.Lines(script) {
			m := new(wire.Msg)
			if json.Unmarshal([]byte(line), m) != nil {
				g.Tick(6 * time.Second)
			} else if m.Hello != nil {
				talks = append(talks, g.links[2].Open(m.Hello, new(inbox)))
			} else {
				for _, talk := range talks {
					talk.Handle(m)
				}
			}
			g.sync()
		}
		before := len(g.Status())
		if err := g.crash(); err != nil || len(g.Status()) < before {
			t.Fatalf("%d queues of %d came back: %v", len(g.Status()), before, err)
		}
	})
}
