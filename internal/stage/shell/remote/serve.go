package remote

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/stage/shell/child"
)

// stderrChunk is as much as a pipe holds, so that a read of the commands' stderr does not end in the middle of a write.
const stderrChunk = 64 << 10

// Serve is the far end of a Host. When the near end closes the Host or is lost, Serve ends every process that it has
// started, removes their files, and returns. It changes the variables and the folder of this process.
func Serve(session *link.Session) error {
	defer session.Close()
	// Each run's stream grows a buffer of its own, and with so small a heap they would keep the collector running.
	debug.SetGCPercent(400)
	st, err := session.Accept()
	if err != nil {
		return err
	}
	control := &channel{ReadWriteCloser: st}
	defer control.Close()
	k, size, err := control.next()
	if err != nil || k != kindJob {
		return cmp.Or(err, errDamaged)
	}
	job, err := readValue[Job](control, size)
	if err != nil {
		return err
	}
	messages, stderr, err := os.Pipe()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	host, err := job.open(ctx, stderr)
	if err != nil {
		return sendValue(control, kindOutcome, outcomeOf(err))
	}
	_ = sendValue(control, kindOutcome, outcome{Jobs: job.MaxJobs}) // if that fails, so does awaitClose

	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		relayMessages(messages, control)
	}()
	// The requests are not waited for: they end with their processes, or with this one.
	go serveRequests(session, host, &job)
	if awaitClose(control) {
		host.Finish()
	}
	cancel()
	host.Close()
	_ = stderr.Close()
	_ = messages.SetReadDeadline(time.Now()) // some process that got away may be holding the pipe
	<-relayed
	return nil
}

// awaitClose returns when the job is over, and reports whether all its input is done.
func awaitClose(control *channel) (finished bool) {
	if k, size, err := control.next(); err == nil && k == kindClose {
		finished, _ = readValue[bool](control, size)
	}
	return finished
}

// relayMessages sends what the commands write to stderr. When the pipe's deadline passes, it sends what is left in it.
func relayMessages(messages *os.File, control *channel) {
	buf := make([]byte, stderrChunk)
	for last := false; ; {
		n, err := messages.Read(buf)
		if control.sendText(buf[:n]) != nil || last {
			break
		}
		if err != nil {
			last = true
			_ = messages.SetReadDeadline(time.Now().Add(child.Tick))
		}
	}
	_ = control.send(kindEnd, nil)
}

func serveRequests(session *link.Session, host child.Host, job *Job) {
	for {
		st, err := session.Accept()
		if err != nil {
			return
		}
		go func() {
			c := &channel{ReadWriteCloser: st}
			defer c.Close()
			exit, err := serveRequest(host, c, job)
			o := outcomeOf(err)
			o.Exit = exit
			_ = sendValue(c, kindOutcome, o) // the near end may have lost interest
		}()
	}
}

func serveRequest(host child.Host, c *channel, job *Job) (child.Exit, error) {
	k, size, err := c.next()
	if err != nil {
		return child.Exit{}, err
	}
	switch k {
	case kindStart:
		run, err := c.readStart(size)
		if err != nil {
			return child.Exit{}, err
		}
		return serveRun(host, c, run, job)
	case kindCreate, kindOpen, kindRemove:
		r, err := readValue[fileRequest](c, size)
		if err != nil {
			return child.Exit{}, err
		}
		return child.Exit{}, serveFile(host, c, k, r)
	}
	return child.Exit{}, errDamaged
}
