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

// mostReceipts is how many messages may wait for their receipts.
const mostReceipts = 2000

// codeIDInProcess is the server's error for a message whose id belongs to one that it is still storing.
const codeIDInProcess js.ErrorCode = 10158

// receipts collects what streams answer to published messages. The client library would take the first
// answer for the only one, though it may be a listener's, or come from one of two streams in different domains.
type receipts struct {
	inbox   string
	changed chan struct{}

	mu sync.Mutex
	// streams are all that have ever answered. Each of them must confirm each message.
	streams []string
	// letters are the expected messages, and first is the number of the first of them.
	letters []letter
	first   int
	// unanswered counts the letters that are out.
	unanswered int
}

// letter is a message that wants a receipt.
type letter struct {
	msg         *nats.Msg
	confirmedBy []string
	// out says that it has been sent, and has had no verdict since.
	out bool
	// failure is the last verdict against it. refused says that a stream has turned down its id.
	failure error
	refused bool
	// renamed counts the ids that it has had to give up.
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
	r.first += len(r.letters)
	r.letters, r.unanswered = r.letters[:0], 0
	for i, msg := range msgs {
		msg.Reply = r.inbox + strconv.Itoa(r.first+i)
		r.letters = append(r.letters, letter{msg: msg})
	}
}

// owed returns the first n messages that are not confirmed, which the caller is to send.
func (r *receipts) owed(n int) (msgs []*nats.Msg) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.letters {
		l := &r.letters[i]
		l.out, l.failure = len(msgs) < n && !r.confirmed(l), nil
		if l.out {
			msg := *l.msg
			if l.renamed > 0 {
				msg.Header = nats.Header{js.MsgIDHeader: {msg.Header.Get(js.MsgIDHeader) + "+" + strconv.Itoa(l.renamed)}}
			}
			msgs = append(msgs, &msg)
		}
	}
	r.unanswered = len(msgs)
	return msgs
}

func (r *receipts) confirmed(l *letter) bool {
	return len(l.confirmedBy) >= max(len(r.streams), 1)
}

// await waits for a verdict on each message that owed last returned, and returns the first that is against one.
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
	for _, l := range r.letters {
		if l.failure != nil {
			return true, l.failure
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
	if err != nil || number < r.first || number >= r.first+len(r.letters) {
		return
	}
	l := &r.letters[number-r.first]
	if nobody {
		l.failure = nats.ErrNoResponders
	} else {
		l.enter(got)
	}
	if l.out && (l.failure != nil || r.confirmed(l)) {
		l.out = false
		r.unanswered--
	}
	if r.unanswered == 0 {
		chans.Notify(r.changed)
	}
}

func (l *letter) enter(got receipt) {
	undecided := got.Error == nil && *got.Sequence == 0 || got.Error != nil && got.Error.ErrorCode == codeIDInProcess
	switch {
	case undecided:
		l.failure = natsconn.ErrUndecided
		if l.refused { // the stream will go on taking it for a repeat
			l.refused = false
			l.renamed++
		}
	case got.Error != nil:
		l.failure, l.refused = refusal{got.Stream, got.Error}, true
	case !slices.Contains(l.confirmedBy, got.Stream):
		l.confirmedBy = append(l.confirmedBy, got.Stream)
	}
}
