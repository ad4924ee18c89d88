package remote

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"time"

	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/sys/posix"
)

const (
	// lastBreath is how long the far end keeps quiet about a command that a signal has killed. When a host shuts down, its
	// commands may die just before the far end does, and that must count as the loss of the host.
	lastBreath = 500 * time.Millisecond
	// Output of less than smallOutput bytes is followed by a pause, if the command has more input to work on.
	smallOutput, gatherPause = 16 << 10, 300 * time.Microsecond
	// timePerByte is the most that sending output counts against a timeout, which makes 100 MB a second. If it counted for
	// nothing, a command that prints for ever would never time out.
	timePerByte = 10 * time.Nanosecond
)

// buffers holds room for one message of text each.
var buffers = sync.Pool{New: func() any { return new([maxText]byte) }}

// farRun is one run at the far end. One goroutine drives the process, and another takes the near end's messages.
type farRun struct {
	channel *channel
	proc    child.Process
	bell    child.Bell
	window  int
	clock   *clock
	// handful says that the near end has all the input at hand, so that only the link can hold it up.
	handful bool

	// now is the status, and told is the last one that was sent. Only the driver uses them.
	now, told status

	mu sync.Mutex
	// input waits for the command's pipe.
	input []piece
	asked requests
}

// piece is the part of a message of input that has yet to be written.
type piece struct {
	// buffer is nil for a small piece, which would waste one.
	buffer *[maxText]byte
	text   []byte
}

// requests is what the near end has asked of the driver.
type requests struct {
	closeInput, wait, discard bool
	looks                     uint32
	hoarding                  bool
	// inputs counts the messages of input and its end, and fed is when the last came.
	inputs uint32
	fed    time.Time
}

// serveRun starts a run, and sees it to its end.
func serveRun(host child.Host, c *channel, run child.Run, job *Job) (child.Exit, error) {
	bell, err := host.NewBell()
	if err != nil {
		return child.Exit{}, err
	}
	defer bell.Close()
	run.Bell = bell
	proc, err := host.Start(run)
	if err != nil {
		return child.Exit{}, err
	}
	r := &farRun{channel: c, proc: proc, bell: bell, window: inputWindow(job.MaxJobs)}
	r.clock, r.handful = newClock(proc.Expire), job.Mode == protocol.PerHandful
	go r.listen() // it ends when the caller closes the stream
	if err := r.drive(); err != nil {
		proc.Discard()
		return child.Exit{}, err
	}
	exit, err := proc.Wait()
	if f, ok := errors.AsType[*child.Failure](err); ok && f.Status > posix.Signalled && f.Status != posix.BrokenPipe {
		time.Sleep(lastBreath)
	}
	return exit, err
}

func (r *farRun) ask(change func(*requests)) {
	r.mu.Lock()
	change(&r.asked)
	r.mu.Unlock()
	r.bell.Ring()
}

// listen takes the near end's messages. When they end, so does the process.
func (r *farRun) listen() {
	defer r.clock.set(0)
	var err error
	for err == nil {
		err = r.takeMessage()
	}
	r.ask(func(a *requests) { a.discard = true })
	r.proc.Terminate() // the driver may be waiting for its exit
}

func (r *farRun) takeMessage() error {
	k, size, err := r.channel.next()
	if err != nil {
		return err
	}
	switch k {
	case kindText:
		return r.takeInput(size)
	case kindEnd:
		r.ask(func(a *requests) { a.closeInput, a.inputs, a.fed = true, a.inputs+1, time.Now() })
	case kindWait:
		r.ask(func(a *requests) { a.wait = true })
	case kindLook:
		hoarding, err := readValue[bool](r.channel, size)
		r.ask(func(a *requests) { a.looks, a.hoarding = a.looks+1, hoarding })
		return err
	case kindExpireAfter:
		timeout, err := readValue[time.Duration](r.channel, size)
		r.clock.set(timeout)
		return err
	case kindExpire:
		r.proc.Expire()
	case kindTerminate:
		r.proc.Terminate()
	default:
		return errDamaged
	}
	return nil
}

func (r *farRun) takeInput(size int) error {
	var in piece
	if size < maxText/4 {
		in.text = make([]byte, size)
	} else {
		in.buffer = buffers.Get().(*[maxText]byte)
		in.text = in.buffer[:size]
	}
	if _, err := io.ReadFull(r.channel, in.text); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.input, r.asked.inputs, r.asked.fed = append(r.input, in), r.asked.inputs+1, time.Now()
	if len(r.input) == 1 {
		r.bell.Ring()
	}
	return nil
}

// drive moves input and output, and answers questions, until all that is left is to wait for the exit.
func (r *farRun) drive() error {
	p := r.proc
	r.now.Refuses = !p.InputOpen() // the near end knows that from the start
	r.told = r.now
	if !p.OutputOpen() {
		if err := r.channel.send(kindEnd, nil); err != nil {
			return err
		}
	}
	for ev := (child.Events{}); ; {
		asked, sending, err := r.feed()
		if err != nil || asked.discard {
			return cmp.Or(err, child.ErrClosed)
		}
		if asked.closeInput && !sending {
			p.CloseInput()
		}
		if ev.Output {
			if err := r.relayOutput(); err != nil {
				return err
			}
		}
		if err := r.report(asked, sending, ev.Quiet); err != nil {
			return err
		}
		if (!p.InputOpen() || r.now.State != child.Running) && (!p.OutputOpen() || asked.wait) {
			return nil
		}
		await := func() { ev = p.Await(child.Events{Input: sending, Output: true, Bell: true}, child.Tick) }
		if r.handful && p.InputOpen() && !sending {
			r.clock.excuse(0, await)
		} else {
			await()
		}
	}
}

// feed writes as much input as fits. It returns the requests so far, and whether input from before them is left.
func (r *farRun) feed() (asked requests, sending bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.input) > 0 {
		in := &r.input[0]
		if r.proc.InputOpen() {
			n, err := r.proc.Offer(in.text)
			r.now.Written, in.text = r.now.Written+int64(n), in.text[n:]
			if err != nil || len(in.text) > 0 && r.proc.InputOpen() {
				return r.asked, true, err
			}
		}
		if in.buffer != nil {
			buffers.Put(in.buffer)
		}
		r.input[0], r.input = piece{}, r.input[1:]
	}
	return r.asked, false, nil
}

func (r *farRun) relayOutput() error {
	p, buffer := r.proc, buffers.Get().(*[maxText]byte)
	defer buffers.Put(buffer)
	n := p.Receive(buffer[:])
	if !p.OutputOpen() {
		return r.channel.send(kindEnd, nil)
	}
	// The near end takes output from a command that has read nothing for a banner, so it must hear of the first read.
	if r.told.Taken == 0 && p.InputOpen() {
		r.measure()
		if err := r.tell(); err != nil {
			return err
		}
	}
	var err error
	r.clock.excuse(time.Duration(n)*timePerByte, func() { err = r.channel.sendText(buffer[:n]) })
	if err != nil {
		return err
	}
	// A message for every few lines would cost more than the command does.
	if !p.InputOpen() {
		p.Doze(n, time.Millisecond)
	} else if n < smallOutput && p.Unread() > 0 {
		time.Sleep(gatherPause)
	}
	return nil
}

// measure finds out how much the command has read. Where that cannot be seen, it counts as having read all.
func (r *farRun) measure() { r.now.Taken = r.now.Written - int64(max(r.proc.Unread(), 0)) }

// report sends the status if the near end needs it. quiet says that nothing has happened for a Tick.
func (r *farRun) report(asked requests, sending, quiet bool) error {
	p, now := r.proc, &r.now
	now.Refuses = r.told.Refuses || !p.InputOpen() && !asked.closeInput
	look := asked.looks != now.Looks
	if !look && !quiet {
		if now.Refuses == r.told.Refuses && now.Written-r.told.Written < int64(r.window/4) {
			return nil
		}
		return r.tell()
	}
	state, err := p.State()
	if err != nil {
		return err
	}
	r.measure()
	if look {
		now.Looks, now.Idleness, now.Hoards = asked.looks, child.Deaf, asked.hoarding && p.HoardsInput()
		now.Inputs, now.InputAge, now.Excused = asked.inputs, time.Since(asked.fed), r.clock.excused
		if p.InputOpen() && !sending {
			now.Idleness = p.Look()
		}
	}
	// The near end must not hear that the command is idle or has exited before it has all that was printed until then.
	if child.HasOutput(p, 0) {
		now.Idleness = child.Deaf
	} else {
		now.State = state
	}
	return r.tell()
}

func (r *farRun) tell() (err error) {
	if r.now == r.told {
		return nil
	}
	r.told = r.now
	r.clock.excuse(0, func() { err = r.channel.sendStatus(r.now) })
	return err
}
