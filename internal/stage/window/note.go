package window

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stage/window/codec"
	"shellstreaming/internal/stage/window/eventtime"
	"shellstreaming/internal/stream/checkpoint"
)

// A note is a line with noteMagic and its version, and then:
//
//	bytes   noteHead, as JSON
//	...     what the engine's Save writes
//	...     under --agg, what the aggregates' SaveOwn writes
//
// Package codec defines bytes. Versions 1 and 2 have no aggregates, and other labels, which package keys still reads.
// Version 1 also differs in its sort keys; see [hold.Store.UpgradeVersion1].
const (
	noteMagic   = "ss-window note"
	noteVersion = 3
)

type noteHead struct {
	Options   string              `json:"options"`
	Seq       uint64              `json:"seq"`
	Watermark int64               `json:"watermark"`
	Formats   []json.RawMessage   `json:"formats"`
	Progress  *eventtime.Progress `json:"progress"`
}

func (w *operator) Holding() bool { return w.engine.Holding() }

func (w *operator) Note(to io.Writer) (holds bool, err error) {
	head := noteHead{Options: w.config.describe(), Seq: w.seq, Watermark: w.watermark, Progress: w.progress}
	for _, f := range w.store.Formats {
		head.Formats = append(head.Formats, f.JSON())
	}
	text, err := json.Marshal(head)
	if err != nil {
		return false, err
	}
	n := &codec.Writer{To: to}
	_, n.Err = fmt.Fprintf(to, "%s %d\n", noteMagic, noteVersion)
	n.Bytes(text)
	w.engine.Save(n)
	if w.answers != nil {
		w.answers.SaveOwn(n)
	}
	return w.needsDrain(), n.Err
}

func (w *operator) Restore(h *frame.Header, from io.Reader) error {
	if from == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	n := &codec.Reader{From: bufio.NewReader(from)}
	var version int
	_, err := fmt.Fscanf(n.From, noteMagic+" %d\n", &version)
	n.Check(err == nil && version > 0)
	if err := checkpoint.CheckVersion(version, noteVersion); err != nil && n.Err == nil {
		return err
	}
	w.progress.Reset()
	head := noteHead{Progress: w.progress}
	n.Check(json.Unmarshal(n.Bytes(), &head) == nil && w.progress.Valid())
	if options := w.config.describe(); n.Err == nil && head.Options != options {
		return fmt.Errorf("the saved state is that of another pipeline: of ss-window %s, not of ss-window %s; give the same options, or start afresh with a new state file or queue", head.Options, options)
	}
	for i, raw := range head.Formats {
		f, err := record.Parse(raw)
		n.Fail(err)
		if err == nil {
			number, err := w.store.Formats.Number(f)
			n.Check(err == nil && number == i)
		}
	}
	if n.Err == nil {
		w.seq, w.watermark = head.Seq, head.Watermark
		if version == 1 {
			w.store.UpgradeVersion1(w.config.Sort)
		}
		w.engine.Load(n, w.watermark)
		if w.answers != nil {
			w.answers.LoadOwn(n)
		}
		_, err := n.From.ReadByte()
		n.Check(errors.Is(err, io.EOF))
	}
	if n.Err != nil {
		return fmt.Errorf("cannot restore the open windows of the last run: %w", n.Err)
	}
	w.progress.SetHeader(h)
	w.bindWithoutInput()
	return nil
}
