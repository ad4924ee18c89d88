// Command ss-shell feeds the records of a stream to a command, and passes its output on in the order of the input.
package main

import (
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/stage/shell"
	"shellstreaming/internal/stage/shell/login"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/stage/shell/single"
	"shellstreaming/internal/stream"
)

func main() {
	if login.Called() {
		os.Exit(serveCaller())
	}
	cli.Main("ss-shell", run)
}

func run(t *cli.Tool) error {
	restart := make(chan os.Signal, 1)
	signal.Notify(restart, syscall.SIGUSR2)
	o := addOptions(t.Flags)
	t.Flags.SetInterspersed(false)
	args, err := t.Parse(cli.Command{
		Usage: "[OPTION]... -c SCRIPT\n[OPTION]... -- COMMAND [ARG]...",
		Summary: "Feed records to a command, and pass its output on in the order of the input.\n" +
			"It runs once for each window, or else once for the whole stream, as in a plain pipe.\n" +
			"With -j, --hosts, --retries, --timeout, --rejects, --spares or files, and after --batch, --state, a\n" +
			"queue or a dealing ss-route, it runs once for each handful, and must treat each record alone.\n" +
			"{in} and {out} in COMMAND, or $SS_IN and $SS_OUT in SCRIPT, are files in place of stdin and stdout.\n" +
			"The options from --format to --encoding describe the command's output.",
		Examples: []string{
			"ss-source access.log | ss-shell -j 2 -- grep -F POST | ss-sink -r",
			"ss-source --format clf access.log | ss-window --time time --size 1h |\n  ss-shell --send status --columns n:int,status:int -c 'sort | uniq -c' | ss-sink",
		},
		Foreign: foreignOptions(),
		In:      true, Out: true,
	})
	if err != nil {
		return err
	}
	if err := o.complete(args); err != nil {
		return stream.Usage(err)
	}
	if doubt := o.Command.Doubt(o.Mode == protocol.PerRecord); doubt != "" {
		t.Warn(doubt)
	}
	if name := o.functionLeftBehind(); name != "" {
		t.Warn(name + " is a bash function here, which the other hosts do not get; add --env " + name)
	}
	o.Output = t.Watch(o.Output)
	o.MaxRecord, o.Strict, o.Stop, o.Retrying, o.Restart = t.MaxRecord, t.Strict, t.Stop, &t.Retrying, restart
	o.Child.Stderr, o.Child.JobControl = os.Stderr, true
	o.Asking = new(atomic.Bool)
	progress, err := o.startProgress(t)
	if err != nil {
		return err
	}
	defer progress.close()
	sh, err := shell.New(t.Stage, o.Config)
	if err != nil {
		// The failure goes down the stream, like any other.
		return t.Run(func(stream.Sink) (stream.Sink, error) { return nil, err })
	}
	defer sh.Close()
	if err := t.Run(progress.around(sh.Operator)); !errors.Is(err, single.ErrSatisfied) {
		return err
	}
	return nil
}
