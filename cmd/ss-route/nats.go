package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/jetstream"
	"shellstreaming/internal/queue/jetstream/natsconn"
	"shellstreaming/internal/queue/jetstream/plain"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/timeparse"
)

// natsOptions are the options for nats:// endpoints.
type natsOptions struct {
	replicas, maxDeliveries cli.Int
	size                    cli.Size
	lease                   cli.Duration
	format, list, remove    string
	domain, confirm         string
	follow, tlsFirst        bool
}

func natsFlags(t *cli.Tool) *natsOptions {
	n := &natsOptions{size: 1 << 30, lease: cli.Duration(10 * time.Second), maxDeliveries: 5}
	f := t.Flags
	f.Var(&n.replicas, "nats-replicas", "copies of a new queue (default: 3 where the cluster has them)")
	f.Var(&n.size, "nats-size", "make this writer wait while its queue has this much backlog")
	f.Var(&n.lease, "nats-lease", "give this reader's batches to others after this much silence")
	f.Var(&n.maxDeliveries, "nats-max-deliveries", "move a batch to QUEUE.dead after this many more tries")
	f.StringVar(&n.domain, "nats-domain", "", "use the JetStream of domain `NAME`, as from a leaf node")
	f.BoolVar(&n.tlsFirst, "nats-tls-first", false, "start with TLS, for a server with handshake_first")
	f.StringVar(&n.confirm, "nats-confirm", string(plain.ConfirmAuto), "whether a stream must confirm what is published: `auto|always|never`")
	f.StringVar(&n.format, "nats-format", "lines", "read subject: and stream: as `NAME`: lines, jsonl, clf, syslog, logfmt")
	f.BoolVar(&n.follow, "nats-follow", false, "at the end of a stream: endpoint, wait for more")
	f.StringVar(&n.list, "nats-list", "", "list the queues of $SS_JOB at `URL`, and exit")
	f.StringVar(&n.remove, "nats-rm", "", "remove the queue at `URL`, or all of $SS_JOB, and exit")
	return n
}

// apply makes nats:// endpoints work. done says that --nats-list or --nats-rm has run, so the tool has nothing more to do.
func (n *natsOptions) apply(t *cli.Tool, inputs []string) (done bool, err error) {
	t.Endpoints.NATS = func(url string) (queue.Backend, error) { return n.backend(t, url) }
	subjects, streams := countPlain(inputs, plain.SubjectPrefix), countPlain(inputs, plain.StreamPrefix)
	switch {
	case subjects > 0 && subjects < len(inputs):
		return false, cli.Usagef("a subject: cannot be read again, so it merges only with others; give it an ss-route of its own, with -i 'exec:ss-route -i ...'")
	case subjects > 0:
		t.Endpoints.Read.NoWait = true
	case streams == 0 && (n.follow || t.Flags.Changed("nats-format")):
		return false, cli.Usagef("--nats-format and --nats-follow are for reading other programs' messages, with -i nats://HOST:PORT/subject:SUBJECT or /stream:NAME; without such a prefix, the name is that of a queue")
	}
	if streams > 0 && !n.follow {
		t.Endpoints.Read.Collector = true
	}
	list, remove := t.Flags.Changed("nats-list"), t.Flags.Changed("nats-rm")
	t.PrintsText = list || remove
	switch {
	case !list && !remove:
		return false, nil
	case list && remove || t.Flags.Changed("in") || t.Flags.Changed("out"):
		return true, cli.Usagef("--nats-list and --nats-rm each stand alone, with no -i or -o")
	}
	return true, n.manage(t, n.list+n.remove, remove)
}

// countPlain counts the nats:// endpoints whose names start with prefix.
func countPlain(endpoints []string, prefix string) (n int) {
	for _, text := range endpoints {
		if _, name := splitNATS(text); strings.HasPrefix(text, "nats://") && strings.HasPrefix(name, prefix) {
			n++
		}
	}
	return n
}

func (n *natsOptions) backend(t *cli.Tool, url string) (*plain.Backend, error) {
	// A job sets these once for all its stages, as it would on a hub.
	for _, flag := range []string{"nats-replicas", "nats-size", "nats-lease", "nats-max-deliveries", "nats-domain", "nats-tls-first", "nats-confirm"} {
		variable := "SS_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
		if value := os.Getenv(variable); value != "" && !t.Flags.Changed(flag) {
			if err := t.Flags.Lookup(flag).Value.Set(value); err != nil {
				return nil, cli.Usagef("%s: %w", variable, err)
			}
		}
	}
	confirm := plain.Confirm(n.confirm)
	switch {
	case confirm != plain.ConfirmAuto && confirm != plain.ConfirmAlways && confirm != plain.ConfirmNever:
		return nil, cli.Usagef("--nats-confirm is auto, always or never, not %q", confirm)
	case strings.ContainsAny(n.domain, ".*>") || strings.ContainsFunc(n.domain, unicode.IsSpace):
		return nil, cli.Usagef("--nats-domain is one word with no dot, * or >, not %q", n.domain)
	case n.replicas > 5:
		return nil, cli.Usagef("--nats-replicas must be from 1 to 5")
	case n.size < 1 || n.maxDeliveries < 1:
		return nil, cli.Usagef("--nats-size and --nats-max-deliveries must be above 0")
	case time.Duration(n.lease) < 100*time.Millisecond:
		return nil, cli.Usagef("--nats-lease must be at least 100ms")
	case !slices.Contains([]string{"lines", "jsonl", "clf", "syslog", "logfmt"}, n.format):
		return nil, cli.Usagef("--nats-format is lines, jsonl, clf, syslog or logfmt, not %q; for others, add | ss-shell --format ... -- cat", n.format)
	}
	format, err := record.New(record.Spec{Syntax: record.Syntax(n.format), Zone: timeparse.LocalZone()})
	if err != nil {
		return nil, err
	}
	conn, err := natsconn.New(url, natsconn.Options{Log: t.Log, Domain: n.domain, TLSFirst: n.tlsFirst})
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	queues := jetstream.New(conn, jetstream.Options{
		Replicas: int(n.replicas), Size: int64(n.size), Lease: time.Duration(n.lease), MaxDeliveries: int(n.maxDeliveries),
	})
	return plain.New(queues, plain.Options{Format: format, Job: os.Getenv("SS_JOB"), Follow: n.follow, Confirm: confirm}), nil
}

// splitNATS splits a nats:// URL into its servers and the name that follows them.
func splitNATS(text string) (url, name string) {
	start := min(max(strings.LastIndexByte(text, '@'), len("nats://")), len(text))
	hosts, name, _ := strings.Cut(text[start:], "/")
	return text[:start] + hosts, name
}

// manage lists or removes one queue with its partitions and dead queues, or else all of the job.
func (n *natsOptions) manage(t *cli.Tool, text string, remove bool) error {
	url, name := splitNATS(text)
	job := os.Getenv("SS_JOB")
	switch {
	case !strings.HasPrefix(url, "nats://"):
		return cli.Usagef("--nats-list and --nats-rm take nats://HOST:PORT, or nats://HOST:PORT/QUEUE")
	case remove && name == "" && job == "":
		return cli.Usagef("--nats-rm needs a queue, as in nats://HOST:PORT/QUEUE, or SS_JOB to remove all of one job")
	}
	whole := queue.InJob(job, name)
	match := func(other string) bool {
		live := strings.TrimSuffix(other, queue.DeadSuffix)
		base, _, _ := queue.SplitPartition(live)
		return name == "" && strings.HasPrefix(other, whole) || other == whole || live == whole || base == whole
	}
	b, err := n.backend(t, url)
	if err != nil {
		return err
	}
	defer func() { _ = b.Close() }()
	if remove {
		removed, err := b.Remove(t.Context(), match)
		if err == nil && removed == 0 && name != "" {
			err = fmt.Errorf("there is no queue %s; --nats-list shows those that there are", whole)
		}
		return err
	}
	queues, err := b.List(t.Context(), match)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "QUEUE\tWAITING\tUNFINISHED\tBYTES\tREADERS\tWRITERS\tREPLICAS\tSTATE")
	for _, q := range queues {
		_, _ = fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%s\n", printable(q.Name), q.Waiting, q.Unfinished, q.Bytes, q.Readers, q.Writers, q.Replicas, printable(q.State))
	}
	return table.Flush()
}

// printable keeps a failed writer's message, which may quote a record, from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
