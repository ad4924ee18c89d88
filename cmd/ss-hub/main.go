// ss-hub holds a host's queues, and shows and manages them.
package main

import (
	"slices"
	"time"

	"github.com/spf13/pflag"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/link"
)

func main() { cli.Main("ss-hub", run) }

type options struct {
	listen, join, dir, compress, metrics string
	maxMemory, maxDisk, flushBytes       cli.Size
	lease, flushAfter                    cli.Duration
	maxDeliveries                        cli.Int
	insecure, detach                     bool

	json, dot, watch, all bool
}

// commandOf names the command that each flag goes with, if that is not to start a hub.
var commandOf = map[string]string{"json": "status", "dot": "status", "watch": "status", "all": "stop"}

func run(t *cli.Tool) error {
	o := options{
		maxMemory: 256 << 20, lease: cli.Duration(10 * time.Second), maxDeliveries: 5,
		flushBytes: link.DefaultFlushBytes, flushAfter: cli.Duration(link.DefaultFlushAfter),
	}
	f := t.Flags
	f.BoolVarP(&o.detach, "detach", "d", false, "run in the background: return once ready, and print the process id")
	f.StringVar(&o.listen, "listen", "", "also serve TCP at `HOST:PORT`")
	f.StringVar(&o.join, "join", "", "join the hub at `HOST:PORT`, so that queues span both")
	f.BoolVar(&o.insecure, "insecure", false, "use TCP with no secret and no encryption")
	f.StringVar(&o.dir, "dir", "", "keep queues in `DIR`, across restarts and crashes")
	f.Var(&o.maxMemory, "max-memory", "make writers wait while batches take `SIZE` in memory")
	f.Var(&o.maxDisk, "max-disk", "make writers wait while DIR holds `SIZE` (default 80% of what is free)")
	f.Var(&o.lease, "lease", "give a reader's batches to others after this `DURATION` of silence")
	f.Var(&o.maxDeliveries, "max-deliveries", "move a failing batch to QUEUE.dead after `N` more tries")
	f.StringVar(&o.compress, "compress", "", "compress connections by `zstd|none` (default zstd, but not on loopback)")
	f.Var(&o.flushBytes, "flush-bytes", "on a busy connection, send once `SIZE` has gathered")
	f.Var(&o.flushAfter, "flush-after", "on a busy connection, send after this `DURATION` at the latest")
	f.StringVar(&o.metrics, "metrics", "", "serve Prometheus text at `HOST:PORT`, by plain HTTP with no secret")
	var serverFlags []string
	f.VisitAll(func(flag *pflag.Flag) { serverFlags = append(serverFlags, flag.Name) })
	f.BoolVar(&o.json, "json", false, "status: print one JSON object")
	f.BoolVar(&o.dot, "dot", false, "status: print the running job as a Graphviz graph")
	f.BoolVar(&o.watch, "watch", false, "status: keep the table up to date")
	f.BoolVar(&o.all, "all", false, "stop: also stop every hub that this one is joined to")
	args, err := t.Parse(cli.Command{
		Usage: "[OPTION]...\nstatus [--json | --dot | --watch]\nrm QUEUE...\nstop [--all]\nkeygen | attach",
		Summary: "Hold this host's queues, at the socket $SS_HUB. TCP needs the secret that keygen\n" +
			"prints, in the file $SS_SECRET_FILE, on both ends.",
		Examples: []string{
			"ss-hub -d && ss-source big.log | ss-route -o ss:work",
			"ss-hub -d --listen :7440 --join first-host:7440 --dir ~/queues",
		},
		Bare: true,
	})
	if err != nil {
		return err
	}
	command := ""
	if len(args) > 0 {
		command, args = args[0], args[1:]
	}
	commands := map[string]func() error{
		"":       func() error { return serve(t, o) },
		"status": func() error { return status(t, o) },
		"rm":     func() error { return remove(t, args) },
		"stop":   func() error { return stop(t, o.all) },
		"keygen": keygen,
		"attach": func() error { return attach(t) },
	}
	if commands[command] == nil {
		return cli.Usagef("unknown command %q; there are status, rm, stop, keygen and attach, and ss-hub -d starts a hub", command)
	}
	if len(args) > 0 && command != "rm" {
		return cli.Usagef("%s takes no operand, but got %q", command, args[0])
	}
	f.Visit(func(flag *pflag.Flag) {
		if slices.Contains(serverFlags, flag.Name) && command != "" {
			err = cli.Usagef("--%s is for starting a hub, not for %s", flag.Name, command)
		} else if owner := commandOf[flag.Name]; owner != "" && owner != command {
			err = cli.Usagef("--%s goes with ss-hub %s", flag.Name, owner)
		}
	})
	if err != nil {
		return err
	}
	return commands[command]()
}
