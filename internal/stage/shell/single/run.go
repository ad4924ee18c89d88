package single

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/record/eras"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/posix"
)

// slot is the number of the only job.
const slot = 1

// streamRun is one run of the command. The input's goroutine writes to it, and another goroutine collects its output.
type streamRun struct {
	streamer *streamer
	// file is {in}, while that is being written. proc is nil until the command has started.
	file  io.WriteCloser
	proc  child.Process
	began time.Time
	// fed says that the command has had records. open says that the last of them lacked its end.
	fed, open bool
	// checked says that the command has been seen idle after its first records. hoards is what HoardsInput said then.
	checked, hoards bool
	// echo finds the era of each record that the command prints, which it reads in the format that typed caches.
	echo  eras.Echo
	typed protocol.TypeCache
	// muted says that the command's output is no longer wanted.
	muted atomic.Bool
	// lastActive is when the command last took input or gave output.
	lastActive atomic.Pointer[time.Time]
	// collecting is held for as long as output that has been read is not passed on.
	collecting sync.Mutex
	// done is closed when the command has exited and its output is out. ended is the time of that.
	done  chan struct{}
	ended time.Time
}

// newStreamRun starts the command, unless that has to wait for its input file.
func newStreamRun(s *streamer) (*streamRun, error) {
	r := &streamRun{streamer: s, done: make(chan struct{})}
	if !s.Command.ReadsFile() {
		return r, r.start()
	}
	var err error
	r.file, err = s.Host.CreateInput(slot, 0o600)
	return r, inputFileError(err)
}

// inputFileError leaves the file's name out of an error from writing {in}, and adds the cure.
func inputFileError(err error) error { return child.TempFileError(posix.Reason(err)) }

func (r *streamRun) start() (err error) {
	s := r.streamer
	format, header := cmp.Or(s.formats.Out, record.Lines()), s.formats.Header
	run := child.Run{Slot: slot, SeparateInput: true}
	if header.Size < floodSize {
		run.Flushing = child.EachRecord(format)
	}
	r.proc, err = s.Host.Start(run)
	if err != nil {
		return err
	}
	r.began = time.Now()
	r.touch()
	r.collecting.Lock()
	// Nobody waits for this goroutine after a failure: it may be stuck on an output that nobody reads.
	go func() {
		defer close(r.done)
		err := r.collect(format, header.Endless)
		if f, ok := errors.AsType[*child.Failure](err); ok {
			err = f.Fatal("", "")
		}
		if err != nil && !r.muted.Load() {
			s.stage.Fail(err)
		}
		r.ended = time.Now()
	}()
	return nil
}

// over reports whether the command has exited, and its output is out.
func (r *streamRun) over() bool { return chans.Closed(r.done) }

func (r *streamRun) takesInput() bool { return r.file != nil || r.proc.InputOpen() }

// write gives text to the command. What the command does not want is dropped, and it is judged by its status.
func (r *streamRun) write(text []byte) error {
	if r.file != nil {
		_, err := r.file.Write(text)
		return inputFileError(err)
	}
	for len(text) > 0 && r.proc.InputOpen() {
		switch n, err := r.proc.Offer(text); {
		case err != nil:
			return err
		case n > 0:
			text = text[n:]
			r.touch()
		case r.over(): // a process that it left in the background may be holding the pipe
			r.proc.CloseInput()
		case r.proc.InputOpen():
			r.proc.Await(child.Events{Input: true}, child.Tick)
		}
	}
	return nil
}

func (r *streamRun) finish() error {
	if r.file != nil {
		if err := r.file.Close(); err != nil {
			return inputFileError(err)
		}
		if err := r.start(); err != nil {
			return err
		}
	}
	r.proc.CloseInput()
	select {
	case <-r.done:
	case <-r.streamer.ctx.Done():
	}
	return context.Cause(r.streamer.ctx)
}

// isIdle reports whether the command waits for input, and all that it has printed is out. It waits up to patience for that.
func (r *streamRun) isIdle(patience time.Duration) bool {
	if r.proc == nil {
		return false
	}
	limit := time.Now().Add(patience)
	pauses := backoff.Pauses{First: 100 * time.Microsecond, Longest: patience}
	for {
		if r.over() || r.waitsForInput() && r.collected() {
			return true
		}
		if r.hoards || !time.Now().Before(limit) {
			return false
		}
		time.Sleep(min(pauses.Next(), time.Until(limit)))
	}
}

// waitsForInput reports whether the command has dealt with all that it was given.
// Where that cannot be seen, as with ssh or node, a silence has to show it.
func (r *streamRun) waitsForInput() bool {
	const silence = time.Second
	if !r.proc.InputOpen() || r.hoards {
		return false
	}
	seen := r.proc.Look()
	if seen < child.Polling || seen < child.Dozing && time.Since(*r.lastActive.Load()) < silence {
		return false
	}
	if !r.fed || r.checked {
		return true
	}
	r.checked, r.hoards = true, r.proc.HoardsInput()
	if r.hoards && r.streamer.formats.Header.Endless {
		r.streamer.stage.Warn("mawk holds lines back until it has several kilobytes; on a live stream use awk -W interactive, or ss-shell --handfuls")
	}
	return !r.hoards
}

func (r *streamRun) touch() { r.lastActive.Store(new(time.Now())) }

// collected reports whether all that the command has printed has been passed on.
func (r *streamRun) collected() bool {
	if !r.collecting.TryLock() {
		return false
	}
	defer r.collecting.Unlock()
	return !child.HasOutput(r.proc, 0)
}

// collect passes the output on as it comes, and waits for the command. endless says that the input may never end.
func (r *streamRun) collect(format *record.Format, endless bool) error {
	s := r.streamer
	r.proc.ExpireAfter(s.Timeout)
	p := &protocol.Parser{Protocol: s.Protocol, Where: s.where, Emit: r.emitByEra}
	p.Begin(format)
	p.Cutter.Hasty = endless
	stdout := &streamReader{run: r, parser: p}
	var text io.Reader = stdout
	if s.Command.WritesFile() {
		defer s.Host.RemoveFiles(slot)
		if err := stdout.wait(); !errors.Is(err, io.EOF) {
			return err
		}
		f, err := s.Host.OpenOutput(slot)
		if err != nil {
			return err
		}
		defer f.Close()
		text = f
	}
	var err error
	if s.Encoding != "" {
		text, err = charset.NewReader(text, s.Encoding)
	}
	if err == nil && text == stdout {
		err = stdout.feedAll()
	} else if err == nil {
		err = p.ReadAll(text, make([]byte, frame.PartSize))
	}
	if !stdout.waited {
		r.proc.Discard()
	}
	return err
}

// streamReader reads a command's output. Its end is an error if the command failed, so that half a last line is no record.
type streamReader struct {
	run    *streamRun
	parser *protocol.Parser
	// last is how many bytes the last read gave.
	last   int
	waited bool
}

func (r *streamReader) Read(buf []byte) (n int, err error) {
	for n == 0 {
		if err := r.ready(); err != nil {
			return 0, err
		}
		n = r.receive(buf)
	}
	return n, nil
}

// feedAll gives the parser all the output, with one copy fewer than Read needs.
func (r *streamReader) feedAll() error {
	for {
		err := r.ready()
		if errors.Is(err, io.EOF) {
			return r.parser.Feed(nil, cut.EOF)
		}
		if err == nil {
			err = r.parser.Receive(r.receive)
		}
		if err != nil {
			return err
		}
	}
}

func (r *streamReader) receive(buf []byte) int {
	r.last = r.run.proc.Receive(buf)
	if r.last > 0 {
		r.run.touch()
	}
	return r.last
}

// ready waits until there is something to receive. At the end of the output it returns io.EOF, or the command's failure.
func (r *streamReader) ready() error {
	for p := r.run.proc; p.OutputOpen(); {
		ev := r.await()
		if ev.Output {
			return nil
		}
		state, err := p.State()
		if err != nil {
			return err
		}
		if state == child.TimedOut {
			break
		}
		if cutter := r.parser.Cutter; ev.Quiet && cutter.Hasty && cutter.Waiting() {
			// The next record may never come, so a silence must end a record that has no end of its own.
			if err := r.parser.Feed(nil, cut.Pause); err != nil {
				return err
			}
		}
	}
	return r.wait()
}

// await waits for output. Output that closely follows other output gets a moment to gather into a larger batch.
func (r *streamReader) await() child.Events {
	r.run.collecting.Unlock()
	defer r.run.collecting.Lock()
	p := r.run.proc
	if r.last > 0 {
		p.Doze(r.last, time.Millisecond)
		r.last = 0
	}
	return p.Await(child.Events{Output: true}, child.Tick)
}

func (r *streamReader) wait() error {
	if !r.waited {
		r.waited = true
		exit, err := r.run.proc.Wait()
		if ran := r.run.streamer.Ran; ran != nil {
			err = cmp.Or(ran(r.run.began, exit.Status, err), err)
		}
		if err != nil {
			return err
		}
	}
	return io.EOF
}

// emitByEra passes on the output of one run, each record in the era of the one that it was made from.
func (r *streamRun) emitByEra(recs frame.Records, f *record.Format, _ bool) error {
	if r.muted.Load() {
		return child.ErrClosed
	}
	s := r.streamer
	typed, err := s.Typed(&r.typed, f)
	if err != nil {
		return err
	}
	for recs.Count > 0 {
		count, era, err := r.echo.Next(typed, recs)
		if err != nil {
			return err
		}
		var same frame.Records
		same, recs = recs.Cut(count)
		if err := s.emit(same, f.InEra(era)); err != nil {
			return err
		}
	}
	return nil
}
