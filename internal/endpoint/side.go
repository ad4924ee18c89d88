package endpoint

import (
	"errors"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream"
)

// speakForAll makes outs[main] end last and tell how the others fared, so that
// the status of the pipeline's last tool speaks for them too.
func speakForAll(s *stream.Stage, outs []stream.Sink, main int) {
	results := make(chan error, len(outs)-1)
	for i, out := range outs {
		outs[i] = (sideOutput{out, results})
		if i == main {
			outs[i] = mainOutput{out, s, results}
		}
	}
}

type sideOutput struct {
	stream.Sink
	results chan<- error
}

func (o sideOutput) End(e frame.End) error {
	err := o.Sink.End(e)
	o.results <- err
	return err
}

type mainOutput struct {
	stream.Sink
	stage   *stream.Stage
	results <-chan error
}

func (o mainOutput) End(e frame.End) error {
	if e.Status == frame.Failed {
		return o.Sink.End(e)
	}
	if err := o.Flush(); err != nil {
		return err
	}
	for range cap(o.results) {
		switch err := <-o.results; {
		case errors.Is(err, stream.ErrInterrupted):
			e = o.stage.Interrupt(e)
		case err != nil && !errors.Is(err, stream.ErrReaderGone):
			fault := o.stage.Failure(err).Message
			e.AddFault(fault)
			o.stage.MarkShown(&e, fault)
		}
	}
	return o.Sink.End(e)
}
