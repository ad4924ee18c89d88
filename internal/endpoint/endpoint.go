// Package endpoint opens what -i and -o name: stdio, files, exec: pipelines and queues.
package endpoint

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/queue"
	"shellstreaming/internal/stream"
)

// grace is how long a tool reads on after a signal, when the tool before it has had none.
const grace = 5 * time.Second

// Opener opens one tool's endpoints. Open the inputs first.
type Opener struct {
	Stage *stream.Stage
	// Read and Write hold the options for queues. The Opener fills in each queue's name.
	Read  queue.ReadOptions
	Write queue.WriterOptions
	// NATS, if set, opens the back end at a nats:// URL, which is given without the queue's name.
	NATS func(url string) (queue.Backend, error)
	// Piped is set once an output is a pipe, whose reader will report how the pipeline has ended.
	Piped bool

	backends map[string]queue.Backend
	readers  []*queue.Source
	files    []os.FileInfo // the existing files that endpoints use
	created  []string      // the absolute paths of the files of frames
	// stdin and stdout say that an endpoint uses them.
	stdin, stdout bool
}

// Input returns the source that text names. It does not block: any waiting happens when the source is run.
func (o *Opener) Input(text string) (stream.Source, error) {
	if script, ok := strings.CutPrefix(text, "exec:"); ok {
		return &execSource{opener: o, script: script}, checkScript(script)
	}
	if IsQueue(text) {
		backend, name, err := o.queue(text)
		if err != nil {
			return nil, err
		}
		options := o.Read
		options.Queue, options.Self, options.Stop, options.Out = name, o.Stage.Self, o.Stage.Stop, &o.Stage.Out
		src := queue.NewSource(o.Stage, backend, options)
		o.readers = append(o.readers, src)
		return src, nil
	}
	if text == "-" {
		return o.openStdin()
	}
	return o.openFile(text)
}

// Outputs returns the sinks that texts name. If one cannot be opened, the others are ended.
// The caller must call End on all of them concurrently, as a stream.Fork does, since stdout waits for the others.
func (o *Opener) Outputs(texts []string) ([]stream.Sink, error) {
	stdout := slices.Index(texts, "-")
	o.stdout = stdout >= 0
	if slices.Contains(texts[stdout+1:], "-") {
		return nil, stream.Usage(errors.New("only one output can be stdout; give the others -o ENDPOINT"))
	}
	var outs []stream.Sink
	for _, text := range texts {
		out, err := o.output(text)
		if err != nil {
			for _, out := range outs {
				_ = out.End(o.Stage.Failure(err))
			}
			return nil, err
		}
		outs = append(outs, out)
	}
	if o.stdout && len(outs) > 1 {
		reportThrough(o.Stage, outs, stdout)
	}
	return outs, nil
}

func (o *Opener) output(text string) (stream.Sink, error) {
	if script, ok := strings.CutPrefix(text, "exec:"); ok {
		return o.startOutput(script)
	}
	if IsQueue(text) {
		backend, name, err := o.queue(text)
		if err != nil {
			return nil, err
		}
		options := o.Write
		options.Queue = name
		return queue.NewSink(o.Stage, o.Stage.Stop, backend, options), nil
	}
	if text == "-" {
		return o.writeTo("stdout", os.Stdout)
	}
	return o.createFile(text)
}

// Close lets go of the connections to queues.
func (o *Opener) Close() {
	for _, r := range o.readers {
		r.Close()
	}
	for _, b := range o.backends {
		if c, ok := b.(io.Closer); ok {
			_ = c.Close()
		}
	}
}

// claim refuses a file that another of the tool's endpoints has.
func (o *Opener) claim(name string, info os.FileInfo) error {
	if info.Mode()&(os.ModeDevice|os.ModeSocket) != 0 {
		return nil
	}
	if slices.ContainsFunc(o.files, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
		return stream.Usage(fmt.Errorf("%s is named twice among the inputs and outputs; give each a file of its own", name))
	}
	o.files = append(o.files, info)
	return nil
}
