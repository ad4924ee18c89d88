package jetstream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/queue/jetstream/natsconn"
)

// Status describes a queue.
type Status struct {
	Name                string
	Waiting, Unfinished int // batches
	Readers, Writers    int
	Replicas            int
	Bytes               int64
	State               string // what it waits for, or that it has ended or failed
}

func (s *state) status() Status {
	st := Status{Name: s.Books.Queue, Waiting: len(s.Waiting)}
	for b := range s.blobs {
		st.Bytes += b.Size
	}
	for _, e := range s.Handovers {
		st.Unfinished += len(e.Items)
	}
	for _, m := range s.Members {
		st.Unfinished += len(m.Held) + len(m.Inherited)
		if m.Writer {
			st.Writers++
		} else {
			st.Readers++
		}
	}
	switch {
	case s.Books.Failure != "":
		st.State = "failed: " + s.Books.Failure
	case strings.Contains(st.Name, BookmarkPrefix):
		st.State = "a bookmark"
	case s.Ended:
		st.State = "ended"
	case st.Readers == 0 && (st.Waiting > 0 || s.waitsFor() == ""):
		st.State = s.Books.Trials.Explain("waits for a reader")
	case s.waitsFor() != "":
		st.State = "waits for " + s.waitsFor()
	default:
		st.State = s.Books.Trials.Explain("waits for its readers to finish")
	}
	return st
}

// names returns our streams, by the name of their queue.
func (b *Backend) names(ctx context.Context) (byQueue map[string][]string, err error) {
	if err := b.Connect(ctx); err != nil {
		return nil, err
	}
	err = b.Retry(ctx, natsconn.GrowingTimeout, func(ctx context.Context) error {
		byQueue = map[string][]string{}
		list := b.Control.ListStreams(ctx)
		for info := range list.Info() {
			if name := queueOf(info.Config); name != "" {
				byQueue[name] = append(byQueue[name], info.Config.Name)
			}
		}
		return b.APIError(list.Err())
	})
	return byQueue, err
}

// List describes the queues that match, in order of name.
func (b *Backend) List(ctx context.Context, match func(queue string) bool) ([]Status, error) {
	if err := b.ConnectRecent(ctx); err != nil {
		return nil, err
	}
	byQueue, err := b.names(ctx)
	if err != nil {
		return nil, err
	}
	var all []Status
	for _, name := range slices.Sorted(maps.Keys(byQueue)) {
		if !match(name) {
			continue
		}
		l, err := b.peek(ctx, name)
		if errors.Is(err, errNoQueue) {
			continue
		} else if err != nil {
			return nil, err
		}
		s := l.state.status()
		s.Replicas = l.q.log.CachedInfo().Config.Replicas
		all = append(all, s)
	}
	return all, nil
}

// Remove deletes the queues that match, and returns how many there were.
func (b *Backend) Remove(ctx context.Context, match func(queue string) bool) (n int, err error) {
	byQueue, err := b.names(ctx)
	if err != nil {
		return 0, err
	}
	for name, streams := range byQueue {
		if !match(name) {
			continue
		}
		slices.Sort(streams) // the log sorts first, and deleting it is what removes the queue
		for _, stream := range streams {
			if err := b.Retry(ctx, natsconn.GrowingTimeout, func(ctx context.Context) error {
				return b.APIError(b.Control.DeleteStream(ctx, stream))
			}); err != nil && !errors.Is(err, js.ErrStreamNotFound) {
				return n, err
			}
		}
		n++
	}
	return n, nil
}
