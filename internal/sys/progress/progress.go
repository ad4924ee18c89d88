// Package progress draws a line on a terminal that says how far a job has come, and keeps it out of other text.
//
// The line is drawn where the next text will go, and the cursor rests at its start. Whoever writes there wipes it first
// (beside.go). The tools of a pipeline know of each other through locks on the terminal (claim.go).
package progress

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/posix"
)

const (
	// Every is the time between two drawings.
	Every = 250 * time.Millisecond
	// delay is how long a job may take without a line.
	delay = time.Second
	// wipe erases from the cursor on, so it spares what others have written since the line was drawn.
	wipe = "\x1b[K"
)

// Line is one tool's progress line. Its methods may be called from any goroutine.
type Line struct {
	terminal     *os.File
	claim        claim
	watchSuspend sync.Once

	mu sync.Mutex
	// due is the earliest time for the next drawing. It is zero before the first Show.
	due time.Time
	// midLine says that the last Write did not end its line, which a drawing would erase.
	shown, midLine, closed bool
}

// New returns a line that gives way to those of a better rank in the same pipeline.
func New(terminal *os.File, rank Rank) *Line {
	return &Line{terminal: terminal, claim: claim{int(terminal.Fd()), rank}}
}

// Show draws what text returns, if a drawing is due. The first is due a second after the first call.
func (l *Line) Show(text func() string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if l.due.IsZero() {
		l.due = now.Add(delay)
	}
	if l.closed || now.Before(l.due) {
		return
	}
	// A caller with a ticker comes a little early as often as a little late.
	l.due = now.Add(Every * 9 / 10)
	width := l.width()
	if width == 0 {
		l.hide()
		return
	}
	l.claim.take()
	if l.midLine || l.claim.outranked() {
		return
	}
	l.watchSuspend.Do(func() { posix.OnSuspend(l.away) })
	fmt.Fprintf(l.terminal, "\r%.*s%s\r", width-1, text(), wipe)
	l.shown = true
}

// Hide wipes the line until the next Show.
func (l *Line) Hide() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hide()
}

// Close wipes the line for good. Write may still be called.
func (l *Line) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hide()
	l.closed = true
}

func (l *Line) hide() {
	if l.shown && l.width() > 0 {
		_, _ = l.terminal.WriteString(wipe)
	}
	l.shown = false
	l.claim.drop()
}

// away keeps the line off the screen while the process is suspended.
func (l *Line) away(suspend func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hide()
	suspend()
}

// width returns the terminal's columns, or 0 while another job or a pager is using the terminal.
func (l *Line) width() int {
	fd := l.claim.fd
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
		return 0
	}
	if mode, err := posix.TerminalMode(l.terminal); err == nil && mode.Lflag&unix.ICANON == 0 {
		return 0
	}
	if size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return int(size.Col)
	}
	return 80
}

// Left words the time that a job still needs.
func Left(seconds float64) string {
	return fmt.Sprint(time.Duration(min(seconds, 1e9)+0.5)*time.Second, " left")
}
