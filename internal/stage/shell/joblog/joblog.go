// Package joblog writes a line for each run of a command, and tells a later job which records are done.
//
// A record is done only once its output has reached the sink, so the line of a run that has printed something waits for
// that (receipts.go). All other lines are written as soon as their run ends. ss-files(5) describes the lines.
package joblog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/pool"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stream"
)

// Config says which log to keep, and what for.
type Config struct {
	// Path is empty if there is no log.
	Path string
	// Resume skips the records that the log shows as done.
	Resume bool
	// ReadOnly leaves the log as it is, or missing.
	ReadOnly bool
}

// Stage is what a Log needs of its stage.
type Stage interface {
	Context() context.Context
	Counter(name string) *atomic.Int64
	Continue()
	Warn(string)
	Fail(error)
}

// Log is a pool.Journal. Close it.
type Log struct {
	stage   Stage
	options protocol.Options
	// command is a hash of the command, as it was given.
	command string
	// file is nil if the log is only read, history without Resume, and receipts unless lines can be about records.
	file     *file
	history  *history
	receipts *receipts
	skipped  *atomic.Int64
	// toldOfReplay tells the user that --resume has no say.
	toldOfReplay sync.Once
	// queued holds the tasks whose LogLine waits for their turn to go out.
	queued sync.Map
	// inOrder says that no line may overtake those that wait, so that the log of a single job has the order of the input.
	inOrder atomic.Bool
}

// Open opens the log for a job with these options, and reads it if the job resumes.
func Open(stage Stage, c Config, o protocol.Options) (_ *Log, err error) {
	argv, script := o.Command.Text()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", argv, script))
	l := &Log{stage: stage, options: o, command: fmt.Sprintf("%x", sum[:4])}
	var take func(*line) error
	if c.Resume {
		l.history, l.skipped = newHistory(l.command), stage.Counter("skipped")
		take = l.history.add
	}
	if c.ReadOnly {
		err = readFile(c.Path, take)
	} else {
		l.file, err = openFile(c.Path, take)
	}
	if err != nil {
		return nil, err
	}
	if c.Resume && l.history.most >= 0 && l.givesRecords(l.history.most) {
		stage.Continue()
	}
	if c.Resume && l.history.strangers > 0 {
		stage.Warn(fmt.Sprintf("%s shows %s as done by another command; to run this one on all records, give --joblog a new file",
			c.Path, stream.Counted(l.history.strangers, "record")))
	}
	return l, nil
}

// givesRecords reports whether an answer of this size sends anything down the stream. Under --whole, even an empty one does.
func (l *Log) givesRecords(size int) bool { return size > 0 || l.options.Output.Spec().Whole }

func readFile(path string, take func(*line) error) error {
	if take == nil {
		return nil
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("--joblog: %w", err)
	}
	defer f.Close()
	return scan(f, path, take)
}

// Output returns the Sink through which the answers must go to out.
func (l *Log) Output(out stream.Sink) stream.Sink {
	if l.file == nil || l.options.Mode != protocol.PerRecord {
		return out
	}
	l.receipts = newReceipts(l.stage, l.file, out)
	return l.receipts
}

// Done implements pool.Journal.
func (l *Log) Done(j *pool.Job, t *pool.Task) (bool, error) {
	h := t.Formats.Header
	if l.history != nil && h.Replay != "" {
		l.toldOfReplay.Do(func() {
			l.stage.Warn("--resume skips nothing here, since --state or the queue sends only what is not done")
		})
	}
	if !l.skips(h) {
		return false, nil
	}
	rec, err := recordOf(t)
	if err != nil {
		return false, err
	}
	distinct := l.options.Command.Numbered || slices.ContainsFunc(l.options.Send.Fields, record.IsContext) || t.Meta.Window != nil
	done, err := l.history.take(sha256.Sum256(rec), j.Number(t), distinct)
	if done {
		l.skipped.Add(1)
	}
	return done, err
}

// skips reports whether any records after h are skipped. Where an earlier tool resumes, a record that equals one in the log
// may be a new one, or its output may have been cut out of the sink's file.
func (l *Log) skips(h *frame.Header) bool { return l.history != nil && h.Replay == "" && !h.Continues }

// Foresee implements pool.Journal.
func (l *Log) Foresee(f *protocol.Formats, recs frame.Records) (n int, err error) {
	if !l.skips(f.Header) {
		return 0, nil
	}
	for _, rec := range recs.All() {
		done, err := l.history.foresee(sha256.Sum256(f.In.Trim(rec)))
		if err != nil {
			return 0, err
		}
		if done {
			n++
		}
	}
	return n, nil
}

func recordOf(t *pool.Task) ([]byte, error) {
	var scratch []byte
	recs, err := t.In.Chunks[0].Load(&scratch)
	return t.Formats.In.Trim(recs.Data), err
}

// newLine returns the line of a run that has just ended with err. It returns nil if the run has no result, as when its
// host was lost, or the stage has failed in the middle of it.
func (l *Log) newLine(host string, e pool.Effort, err error) *line {
	failed := e.Status != 0 || errors.As(err, new(*child.Failure))
	if l.file == nil || errors.Is(err, child.ErrLost) || err != nil && !failed {
		return nil
	}
	ln := &line{
		Status: &e.Status, OK: new(err == nil), Tries: e.Tries, Host: host, Command: l.command, Version: version,
		Start: e.Start.Format("2006-01-02T15:04:05.000Z07:00"), Seconds: float64(time.Since(e.Start).Milliseconds()) / 1000,
	}
	if err != nil {
		ln.Reason = err.Error()
	}
	return ln
}

// Ran implements pool.Journal.
func (l *Log) Ran(j *pool.Job, t *pool.Task, a *pool.Answer, err error) error {
	ln := l.newLine(j.HostName(), a.Effort, err)
	if ln == nil {
		return nil
	}
	ln.Bytes = &a.Out.Size
	if l.options.Mode != protocol.PerRecord {
		ln.Records, ln.Where = a.To-a.From, t.Where()
		return l.file.write(ln.encode())
	}
	rec, err := recordOf(t)
	if err != nil {
		return err
	}
	ln.setRecord(rec)
	ln.Number = j.Number(t)
	hasOutput := *ln.OK && l.givesRecords(a.Out.Size)
	switch {
	case !hasOutput && !l.inOrder.Load():
	case t.Formats.Header.Replay != "":
		// Output that has reached the sink is not safe here: a restart may cut it away, or drop it from an outbox.
		ln.Unconfirmed = hasOutput
	default:
		t.LogLine = ln.encode()
		l.queued.Store(t, nil)
		l.inOrder.Store(j.MaxJobs == 1 && !j.Spread)
		return nil
	}
	return l.file.write(ln.encode())
}

// Single returns the function that takes the account of a run for the whole stream, on the named host.
func (l *Log) Single(host string) func(start time.Time, status int, err error) error {
	return func(start time.Time, status int, err error) error {
		if f, failed := errors.AsType[*child.Failure](err); failed {
			status = f.Status
		}
		ln := l.newLine(host, pool.Effort{Start: start, Tries: 1, Status: status}, err)
		if ln == nil {
			return nil
		}
		return l.file.write(ln.encode())
	}
}

// Passing implements pool.Journal.
func (l *Log) Passing(t *pool.Task) error {
	if _, queued := l.queued.LoadAndDelete(t); !queued {
		return nil
	}
	return l.receipts.add(t.LogLine)
}

// Close writes the lines that still wait as unconfirmed. To lose one of those does no harm, so it reports no error.
func (l *Log) Close() {
	if l.file == nil {
		return
	}
	if l.receipts != nil {
		l.receipts.close()
	}
	for t := range l.queued.Range {
		if _, queued := l.queued.LoadAndDelete(t); queued {
			_ = l.file.write(unconfirmed(t.(*pool.Task).LogLine))
		}
	}
	_ = l.file.f.Close()
}
