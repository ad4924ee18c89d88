package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/hub/client"
	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/spool"
	"shellstreaming/internal/stream/checkpoint"
	"shellstreaming/internal/sys/disk"
	"shellstreaming/internal/sys/disk/disktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// listener is a Log that calls back on a warning.
type listener func(string)

func (l listener) Warn(msg string) { l(msg) }
func (listener) Debug(string)      {}

const (
	batches  = 4
	patience = 90 * time.Second
)

// content is batch n. One of them is stored in two pieces.
func content(n uint64) string {
	if n == 2 {
		return strings.Repeat("a long batch\n", 21_000)
	}
	return fmt.Sprintln("batch", n)
}

// job writes the batches to a queue and reads them back, with the number that it has had as its note.
type job struct {
	socket    string
	log       listener
	confirmed atomic.Uint64
	// lastNote is the last note that was stored.
	lastNote uint64
}

func newJob(t *testing.T) *job {
	dir, err := os.MkdirTemp("/tmp", "hub") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &job{socket: filepath.Join(dir, "hub"), log: func(string) {}}
}

// run does the rest of the job on a hub with that disk, and returns when either has ended.
func (j *job) run(fs *disktest.Sim) error {
	h, err := Start(Config{Socket: j.socket, Dir: "d", FS: fs, MaxMemory: 1 << 20, MaxDisk: 512 << 10, Lease: patience, MaxDeliveries: 5, Log: j.log})
	if err != nil {
		return err
	}
	c := client.New(client.Address{Host: j.socket}, j.log)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer h.Stop()
	defer time.AfterFunc(patience, h.Stop).Stop()
	wg.Go(func() {
		_ = h.Wait()
		_ = c.Close()
	})
	// The last run's reader will not come back.
	for range 2 {
		h.home.do(func(m *home.Home) { m.Tick(patience) })
	}
	written := make(chan error, 1)
	wg.Go(func() { written <- j.write(c) })
	if err := j.read(c); err != nil {
		return err
	}
	return <-written
}

// write leaves out what was confirmed, so if that is lost, it stays lost.
func (j *job) write(c *client.Client) error {
	w, err := c.OpenWriter(context.Background(), queue.WriterOptions{Queue: "q"})
	if err != nil {
		return err
	}
	err = w.Announce(&frame.Header{Format: []byte(`{}`), Feeds: []frame.Feed{{ID: "s", Sources: 1}}})
	for n := j.confirmed.Load(); n < batches && err == nil; n++ {
		err = w.Put(&frame.Batch{Meta: frame.Meta{Place: frame.Place{Range: frame.Range{From: n, To: n + 1}}}, Records: frame.Lines([]byte(content(n)))})
		w.Confirm(func(err error) {
			if err == nil {
				j.confirmed.Store(n + 1)
			}
		})
	}
	if err != nil {
		return err
	}
	return w.End(frame.End{Status: frame.Complete})
}

// wrong is a fault of the hub's, and not one of its disk.
type wrong struct{ error }

func (j *job) read(c *client.Client) error {
	r, err := c.OpenReader(context.Background(), queue.ReaderOptions{Queue: "q", Exclusive: true})
	if err != nil {
		return err
	}
	var next uint64
	notes, _ := r.Notes()
	defer checkpoint.CloseNotes(notes)
	for _, n := range notes {
		_, _ = fmt.Fscan(n.Data.Reader(), &next)
	}
	// A queue that has ended keeps no notes.
	if len(notes) == 0 && j.lastNote == batches {
		next = batches
	}
	if next < j.lastNote {
		return wrong{fmt.Errorf("note %d was stored, and %d came back", j.lastNote, next)}
	}
	var data []byte
	for err = r.Credit(batches); err == nil; {
		var e queue.Event
		e, err = r.Next(context.Background())
		if e.End != nil {
			if next != batches {
				return wrong{fmt.Errorf("the end came after %d batches", next)}
			}
			return nil
		}
		var tickets []queue.Ticket
		if e.Batch != nil {
			data = append(data, e.Batch.Records.Data...)
			if e.Batch.More {
				continue
			}
			if string(data) != content(next) {
				return wrong{fmt.Errorf("%.20q came in place of batch %d", data, next)}
			}
			data, next, tickets = nil, next+1, []queue.Ticket{e.Ticket}
		} else if e.Drain == 0 {
			continue
		}
		note := checkpoint.NewNote(frame.Note{Key: "count"})
		_, _ = fmt.Fprint(note.Data, next)
		if err = r.Ack(queue.Checkpoint{Tickets: tickets, Drain: e.Drain, Notes: []checkpoint.Note{note}}); err == nil {
			j.lastNote = next
		}
		note.Data.Close()
	}
	return err
}

// atEveryStep runs test for each step that the job takes on an undisturbed disk.
func atEveryStep(t *testing.T, test func(t *testing.T, step int) error) {
	t.Parallel()
	whole := disktest.New()
	if err := newJob(t).run(whole); err != nil {
		t.Fatal(err)
	}
	t.Log(whole.Steps(), "steps")
	// Some of the steps make a hub wait, so many run at once.
	var wg sync.WaitGroup
	room := make(chan struct{}, 24)
	for step := 1; step <= whole.Steps(); step++ {
		room <- struct{}{}
		wg.Go(func() {
			defer func() { <-room }()
			if err := test(t, step); err != nil {
				t.Errorf("at step %d: %v", step, err)
			}
		})
	}
	wg.Wait()
}

func TestPowerCutAtEveryStep(t *testing.T) {
	atEveryStep(t, func(t *testing.T, step int) error {
		j, fs := newJob(t), disktest.New()
		fs.CutPowerAt(step)
		if err := j.run(fs); errors.As(err, new(wrong)) {
			return err
		}
		// Seeds 0 and 1 lose all that was not synced, and none of it.
		return j.run(fs.Reboot(uint64(step % 5)))
	})
}

func TestFullDiskAtEveryStep(t *testing.T) {
	var warned atomic.Int64
	t.Cleanup(func() {
		if warned.Load() == 0 {
			t.Error("nobody was told of a full disk")
		}
	})
	atEveryStep(t, func(t *testing.T, step int) error {
		j, fs := newJob(t), disktest.New()
		fs.FillAt(step)
		// Room is made only once somebody has said that there is none.
		j.log = func(msg string) {
			if strings.Contains(msg, "room") {
				warned.Add(1)
				fs.SetCapacity(1 << 30)
			}
		}
		err := j.run(fs)
		if disk.IsFull(err) || errors.Is(err, spool.ErrFull) { // a new folder cannot be made
			fs.SetCapacity(1 << 30)
			err = j.run(fs)
		}
		return err
	})
}
