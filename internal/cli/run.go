package cli

import (
	"cmp"

	"shellstreaming/internal/stream"
)

// Run passes the stream from -i through op to -o.
func (t *Tool) Run(op stream.Operator) error {
	src, err := t.input()
	if err != nil {
		return err
	}
	return t.runTo(src, op)
}

// RunSource sends the stream of src to -o.
func (t *Tool) RunSource(src stream.Source) error {
	t.source = true
	return t.runTo(src, nil)
}

// RunSink passes the stream from -i to op, whose output is the pipeline's tail.
func (t *Tool) RunSink(op stream.Operator) error {
	src, err := t.input()
	if err != nil {
		return err
	}
	return t.RunBetween(src, op, new(stream.Tail))
}

// RunFork parts the stream from -i among the outputs, as router says.
func (t *Tool) RunFork(router stream.Router, outputs []string) error {
	src, err := t.input()
	if err != nil {
		return err
	}
	outs, err := t.Endpoints.Outputs(outputs)
	if err != nil {
		return err
	}
	return t.RunBetween(src, nil, stream.NewFork(t.Stage, router, outs))
}

// RunBetween is for a tool that opens its own Endpoints. op may be nil.
func (t *Tool) RunBetween(src stream.Source, op stream.Operator, dst stream.Sink) (err error) {
	defer t.Endpoints.Close()
	t.ran, t.last = true, !t.Endpoints.Piped()
	t.end, err = t.Stage.Run(src, op, dst)
	return err
}

func (t *Tool) input() (stream.Source, error) {
	return t.Endpoints.Input(cmp.Or(t.options.in.text, "-"))
}

func (t *Tool) runTo(src stream.Source, op stream.Operator) error {
	outs, err := t.Endpoints.Outputs([]string{cmp.Or(t.options.out.text, "-")})
	if err != nil {
		return err
	}
	return t.RunBetween(src, op, outs[0])
}
