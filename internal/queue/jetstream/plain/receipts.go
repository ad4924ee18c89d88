package plain

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/sys/chans"
)

// maxReceipts is how many messages may wait for their receipts.
const maxReceipts = 2000

// codeIDInProcess is the server's error for a message whose id belongs to one that it is still storing.
const codeIDInProcess js.ErrorCode = 10158

// receipts collects the streams' answers to published messages. The client library would accept the first answer,
// though that may come from an ordinary subscriber, or from only one of two streams in different domains.
type receipts struct {
	inbox   string
	changed chan struct{}

	mu sync.Mutex
	// streams are all the streams that have ever answered. Each of them must confirm each message.
	streams []string
	// pending are the messages that want receipts, and first is the number of the first of them.
	pending []pendingMsg
	first   int
	// unanswered counts the pending messages that are out.
	unanswered int
}

// pendingMsg is a message that wants a receipt.
type pendingMsg struct {
	msg         *nats.Msg
	confirmedBy []string
	// out says that the message has been sent, and has been neither confirmed nor refused since.
	out bool
	// failure is why the last send failed. refused says that a stream has refused the message under its present id.
	failure error
	refused bool
	// renamed counts the times that the message has been given a new id.
	renamed int
}

// refusal is a stream's answer that it has not stored a message.
type refusal struct {
	stream string
	reason *js.APIError
}

func (r refusal) Error() string { return r.reason.Error() }

func newReceipts(conn *nats.Conn) (*receipts, error) {
	r := &receipts{inbox: conn.NewInbox() + ".", changed: make(chan struct{}, 1)}
	_, err := conn.Subscribe(r.inbox+"*", r.take)
	return r, err
}

// expect gives the messages addresses for their receipts, and forgets the messages before them.
func (r *receipts) expect(msgs []*nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.first += len(r.pending)
	r.pending, r.unanswered = r.pending[:0], 0
	for i, msg := range msgs {
		msg.Reply = r.inbox + strconv.Itoa(r.first+i)
		r.pending = append(r.pending, pendingMsg{msg: msg})
	}
}

// unconfirmed returns the first n messages that are not confirmed, which the caller must then send.
func (r *receipts) unconfirmed(n int) (msgs []*nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.pending {
		p := &r.pending[i]
		p.out, p.failure = len(msgs) < n && !r.confirmed(p), nil
		if p.out {
			msg := *p.msg
			if p.renamed > 0 {
				msg.Header = nats.Header{js.MsgIDHeader: {msg.Header.Get(js.MsgIDHeader) + "+" + strconv.Itoa(p.renamed)}}
			}
			msgs = append(msgs, &msg)
		}
	}
	r.unanswered = len(msgs)
	return msgs
}

func (r *receipts) confirmed(p *pendingMsg) bool {
	return len(p.confirmedBy) >= max(len(r.streams), 1)
}

// await waits for an answer to each message that unconfirmed last returned, and returns the first failure.
func (r *receipts) await(ctx context.Context) error {
	for {
		done, err := r.verdict()
		if done {
			return err
		}
		if _, err := chans.Receive(ctx, r.changed); err != nil {
			return err
		}
	}
}

func (r *receipts) verdict() (done bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unanswered > 0 {
		return false, nil
	}
	for _, p := range r.pending {
		if p.failure != nil {
			return true, p.failure
		}
	}
	return true, nil
}

func (r *receipts) fromAnyStream() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.streams) > 0
}

// receipt is a stream's answer. Sequence is nil in any other JSON.
type receipt struct {
	Stream   string       `json:"stream"`
	Sequence *uint64      `json:"seq"`
	Error    *js.APIError `json:"error"`
}

func (r *receipts) take(answer *nats.Msg) {
	var got receipt
	nobody := len(answer.Data) == 0 && answer.Header.Get("Status") == "503"
	if !nobody && (json.Unmarshal(answer.Data, &got) != nil || got.Stream == "" || got.Sequence == nil) {
		return // a listener has answered
	}
	number, err := strconv.Atoi(strings.TrimPrefix(answer.Subject, r.inbox))
	r.mu.Lock()
	defer r.mu.Unlock()
	if !nobody && !slices.Contains(r.streams, got.Stream) {
		r.streams = append(r.streams, got.Stream)
	}
	if err != nil || number < r.first || number >= r.first+len(r.pending) {
		return
	}
	p := &r.pending[number-r.first]
	if nobody {
		p.failure = nats.ErrNoResponders
	} else {
		p.enter(got)
	}
	if p.out && (p.failure != nil || r.confirmed(p)) {
		p.out = false
		r.unanswered--
	}
	if r.unanswered == 0 {
		chans.Notify(r.changed)
	}
}

func (p *pendingMsg) enter(got receipt) {
	undecided := got.Error == nil && *got.Sequence == 0 || got.Error != nil && got.Error.ErrorCode == codeIDInProcess
	switch {
	case undecided:
		p.failure = natsconn.ErrUndecided
		if p.refused { // the stream would treat this id as a repeat for ever
			p.refused = false
			p.renamed++
		}
	case got.Error != nil:
		p.failure, p.refused = refusal{got.Stream, got.Error}, true
	case !slices.Contains(p.confirmedBy, got.Stream):
		p.confirmedBy = append(p.confirmedBy, got.Stream)
	}
}
