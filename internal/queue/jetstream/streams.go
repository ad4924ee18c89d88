package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/jetstream/natsconn"
)

// A queue's streams and subjects. LIFE is random, so that a queue which is
// removed and made again shares nothing with the old one.
//
//	ss_NAME_HASH       ss.LIFE.log.steps     messages of members (steps.go)
//	                   ss.LIFE.log.part      pieces of a snapshot (log.go)
//	                   ss.LIFE.log.snapshot
//	                   ss.LIFE.seen.>        the same three, which the server publishes again once stored
//	ss_NAME_HASH_LIFE  ss.LIFE.chunk.MEMBER  chunks, each as an S2 block (chunks.go)
//
// formatVersion covers these, the JSON of steps and state, and what each step does. A queue
// keeps the version that it was made with, since older clients may still be following its log.
const (
	formatVersion = "2"
	// A queue of version1 has no notes in pieces, no short announcements, and simpler rules for failed batches.
	version1 = "1"

	metaVersion = "ss.version"
	metaQueue   = "ss.queue"
	metaLife    = "ss.life"
	metaScope   = "ss.scope"

	// A stream's description is one of these, and its queue's name.
	aboutLog    = "shellstreaming: the books of queue "
	aboutChunks = "shellstreaming: the records of queue "
)

// The server's error codes that the client library has no name for.
const (
	codeNoPeers          js.ErrorCode = 10005
	codeNotClustered     js.ErrorCode = 10074
	codeMaxBytesRequired js.ErrorCode = 10113
	codeMaxStreamBytes   js.ErrorCode = 10122
)

var errNoQueue = errors.New("no such queue")

// streams is the two streams of a queue.
type streams struct {
	b                 *Backend
	name, life, scope string
	version           string
	log, chunks       js.Stream
	missing           atomic.Int64 // since when the queue has seemed removed, in Unix ms
}

var unreadable = regexp.MustCompile(`[^\w-]`)

func logName(queue string) string {
	readable := unreadable.ReplaceAllString(queue, "-")
	return fmt.Sprintf("ss_%.60s_%016x", readable, xxhash.Sum64String(queue))
}

// queueOf returns the queue that a stream belongs to, or "". It reads the description, which servers of all versions
// keep. It checks the name too, since a user's copy of a stream may have the same description.
func queueOf(cfg js.StreamConfig) string {
	for _, about := range []string{aboutLog, aboutChunks} {
		name, ok := strings.CutPrefix(cfg.Description, about)
		if ok && strings.HasPrefix(cfg.Name, logName(name)) {
			return name
		}
	}
	return ""
}

func (q *streams) subject(rest string) string { return "ss." + q.life + "." + rest }

// find opens a queue's log, and fails with errNoQueue if there is none.
func (b *Backend) find(ctx context.Context, name string) (*streams, error) {
	if err := b.ConnectRecent(ctx); err != nil {
		return nil, err
	}
	log, err := b.Stream(ctx, b.Control, logName(name))
	if errors.Is(err, js.ErrStreamNotFound) {
		err = fmt.Errorf("%w: %s", errNoQueue, name)
	}
	if err != nil {
		return nil, err
	}
	return b.streamsOf(log)
}

func (b *Backend) streamsOf(log js.Stream) (*streams, error) {
	meta := log.CachedInfo().Config.Metadata
	if meta[metaVersion] == "" {
		return nil, fmt.Errorf("queue %s was made by a nats-server older than %d.%d, which cannot keep queues; upgrade that, and remove the queue with --nats-rm",
			queueOf(log.CachedInfo().Config), natsconn.LeastMajor, natsconn.LeastMinor)
	}
	if meta[metaVersion] != formatVersion && meta[metaVersion] != version1 {
		return nil, fmt.Errorf("queue %s has format version %q, and this ss-route knows version %s; use the ss-route that made it, or remove it",
			meta[metaQueue], meta[metaVersion], formatVersion)
	}
	return &streams{b: b, name: meta[metaQueue], life: meta[metaLife], scope: meta[metaScope], version: meta[metaVersion], log: log}, nil
}

// open opens a queue, and makes it if need be.
func (b *Backend) open(ctx context.Context, name string) (*streams, error) {
	q, err := b.find(ctx, name)
	if errors.Is(err, errNoQueue) {
		life := frame.NewID().String()
		var log js.Stream
		log, err = b.create(ctx, b.Control, js.StreamConfig{
			Name: logName(name), Description: aboutLog + name,
			Subjects:  []string{"ss." + life + ".log.>"},
			RePublish: &js.RePublish{Source: "ss." + life + ".log.>", Destination: "ss." + life + ".seen.>"},
			Replicas:  b.opt.Replicas,
			Metadata: map[string]string{
				metaVersion: formatVersion, metaQueue: name, metaLife: life,
				metaScope: "nats:" + b.Control.Conn().ConnectedClusterName(),
			},
		})
		if err == nil {
			q, err = b.streamsOf(log)
		}
	}
	if err != nil {
		return nil, err
	}
	chunks := logName(name) + "_" + q.life
	q.chunks, err = b.Stream(ctx, b.Bulk, chunks)
	if errors.Is(err, js.ErrStreamNotFound) {
		q.chunks, err = b.create(ctx, b.Bulk, js.StreamConfig{
			Name: chunks, Description: aboutChunks + name,
			Subjects: []string{q.subject("chunk.*")}, AllowDirect: true,
			Replicas: q.log.CachedInfo().Config.Replicas,
			Metadata: map[string]string{metaQueue: name},
		})
	}
	return q, err
}

// create makes a stream, or returns the one of that name that another client has just made.
func (b *Backend) create(ctx context.Context, api js.JetStream, cfg js.StreamConfig) (s js.Stream, err error) {
	// The default, DiscardOld, would silently drop batches from a full stream. With DiscardNew the writer waits.
	cfg.Storage, cfg.Discard = js.FileStorage, js.DiscardNew
	auto := cfg.Replicas == 0
	cfg.Replicas = cmp.Or(cfg.Replicas, 3)
	start := time.Now()
	err = b.Retry(ctx, natsconn.FixedTimeout, func(ctx context.Context) (err error) {
		s, err = api.CreateStream(ctx, cfg)
		// To get another try, a case returns only the text of the error: with its code, Retry could take it as final.
		switch c := natsconn.Code(err); {
		case err == nil:
		case c == codeNotClustered && auto && cfg.Replicas > 1:
			cfg.Replicas = 1
			return errors.New(natsconn.Describe(err))
		case c == codeMaxBytesRequired && cfg.MaxBytes == 0:
			cfg.MaxBytes = b.maxBytes(cfg)
			return errors.New(natsconn.Describe(err))
		case cfg.MaxBytes > 0 && (natsconn.IsFull(err) || c == codeMaxStreamBytes):
			return natsconn.Final{Err: fmt.Errorf("the account at %s has max_bytes_required, and cannot set aside %d MiB for queue %s (%s); lower --nats-size, or raise the account's limits",
				b.Conn, cfg.MaxBytes>>20, queueOf(cfg), natsconn.Describe(err))}
		case c == js.JSErrCodeStreamNameInUse:
			s, err = api.Stream(ctx, cfg.Name)
		case natsconn.IsFull(err):
		case c == codeNoPeers && time.Since(start) < natsconn.QuietTrouble: // a cluster that has just started may not know them all
			return errors.New(natsconn.Describe(err))
		case c == codeNoPeers && auto && cfg.Replicas > 1:
			cfg.Replicas--
			b.Warn(fmt.Sprintf("%s has too few servers up for three replicas of queue %s; trying %d", b.Conn, cfg.Metadata[metaQueue], cfg.Replicas))
			return errors.New(natsconn.Describe(err))
		case c == codeNoPeers || c == codeNotClustered:
			return natsconn.Final{Err: fmt.Errorf("%s cannot keep %d replicas (%s); lower --nats-replicas", b.Conn, cfg.Replicas, natsconn.Describe(err))}
		}
		return err
	})
	return s, err
}

// maxBytes is the limit for a new stream, in an account that demands one. It leaves room
// beyond the batches that may wait, for those in readers' hands and for notes.
func (b *Backend) maxBytes(cfg js.StreamConfig) int64 {
	const least, withoutBatches = 4 << 20, 64 << 20
	size := max(2*b.opt.Size, least)
	// A log holds no batches, and nor does a bookmark.
	if cfg.RePublish != nil || strings.Contains(queueOf(cfg), BookmarkPrefix) {
		return min(size, withoutBatches)
	}
	return size
}

// retry is Conn.Retry, but fails if the queue has been removed. A stream can also seem to be missing during an
// election, so the queue counts as removed only after it has been missing for a second.
func (q *streams) retry(ctx context.Context, how natsconn.Timing, try func(context.Context) error) error {
	return q.b.Retry(ctx, how, func(attempt context.Context) error {
		err := try(attempt)
		if err == nil || errors.As(err, new(natsconn.Final)) || errors.Is(err, js.ErrMsgNotFound) || natsconn.IsFull(err) {
			return err
		}
		probe, cancel := context.WithTimeout(ctx, natsconn.AttemptTime/4)
		defer cancel()
		log, lookErr := q.b.Control.Stream(probe, logName(q.name))
		now := time.Now().UnixMilli()
		if !errors.Is(lookErr, js.ErrStreamNotFound) && (lookErr != nil || log.CachedInfo().Config.Metadata[metaLife] == q.life) {
			q.missing.Store(0)
		} else if !q.missing.CompareAndSwap(0, now) && now-q.missing.Load() > 1000 {
			return natsconn.Final{Err: fmt.Errorf("queue %s has been removed, or %s has lost its store", q.name, q.b.Conn)}
		}
		return err
	})
}
