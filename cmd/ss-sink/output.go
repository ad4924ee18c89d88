package main

import (
	"cmp"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/stage/sink"
	"shellstreaming/internal/stage/sink/screen"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/progress"
)

func setOutput(t *cli.Tool, c *sink.Config, args []string) (err error) {
	c.ASCII = !localeIsUTF8()
	out := os.Stdout
	switch {
	case len(args) > 1:
		return cli.Usagef("give one FILE, not %d; ss-split --copy feeds several sinks", len(args))
	case len(args) == 1 && args[0] != "-" && args[0] != "/dev/stdout":
		out = openTerminal(args[0])
		if out == nil {
			c.Path, err = sink.ParseTemplate(args[0])
			return stream.Usage(err)
		}
	}
	c.Writer = out
	if cli.IsTerminal(out) {
		setScreen(t, c, out)
	} else if info, err := out.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 && cli.IsTerminal(os.Stderr) {
		c.Writer = progress.Piped(out, os.Stderr)
	}
	return nil
}

func setScreen(t *cli.Tool, c *sink.Config, terminal *os.File) {
	s := screen.New(terminal)
	c.Screen, c.Color = s, cli.ShowsColor(terminal)
	c.Redraws = os.Getenv("TERM") != "dumb" && c.To != sink.Null && c.To != sink.Frames
	if !c.Redraws {
		return
	}
	s.Interrupted = func() bool { return t.Signal() == syscall.SIGINT }
	stale := make(chan os.Signal, 1)
	signal.Notify(stale, syscall.SIGWINCH, syscall.SIGCONT)
	c.Stale = stale
	// The shell's prompt must come below the picture. A sink that draws none lets Ctrl-Z stop it at once.
	s.BeforeDrawing = sync.OnceFunc(func() { posix.OnSuspend(s.Away) })
	t.AtSecondSignal(func() { _ = s.Close() })
}

func localeIsUTF8() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
}

// openTerminal opens path if it is a terminal, such as /dev/tty.
func openTerminal(path string) *os.File {
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil && !cli.IsTerminal(f) {
		_ = f.Close()
		return nil
	}
	return f
}
