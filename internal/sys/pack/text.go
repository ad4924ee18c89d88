package pack

import (
	"errors"
	"fmt"
	"io"
)

// maxLayers bounds the memory that unpacking takes, and stops a file that unpacks to itself.
const maxLayers = 3

// NewText is NewReader for input that must be text. It also unpacks what was packed twice, and fails with a *NotText on an
// archive or the like, packed or not.
func NewText(r io.Reader) io.Reader { return &text{in: r} }

type text struct {
	in      io.Reader
	started bool
	// layers are the packings that are taken off, outermost first.
	layers []string
	head   []byte
	err    error
}

func (t *text) Read(p []byte) (int, error) {
	if !t.started {
		t.started, t.err = true, t.start()
	}
	if t.err != nil {
		return 0, t.err
	}
	n, err := t.in.Read(p)
	// The head is checked as it passes, since the first lines of a trickle cannot wait until it is whole.
	if len(t.head) < HeadSize {
		t.head = append(t.head, p[:min(n, HeadSize-len(t.head))]...)
		if k := kindOf(t.head); k != nil {
			t.err = &NotText{kind: k, layers: t.layers}
			return 0, t.err
		}
	}
	return n, err
}

// start stacks unpackers on the input, until the last one finds nothing to unpack.
func (t *text) start() error {
	for {
		u := newUnpacker(t.in)
		err := u.explain(u.start())
		if refusal, ok := errors.AsType[*NotText](err); ok && refusal.layers == nil {
			refusal.layers = t.layers
		}
		t.in = u
		if err != nil || u.decoder == nil {
			return err
		}
		if len(t.layers) == maxLayers {
			return fmt.Errorf("it is packed more than %d times over; pipe it through %s -dc", maxLayers, t.layers[0])
		}
		t.layers = append(t.layers, u.decoder.name)
	}
}
