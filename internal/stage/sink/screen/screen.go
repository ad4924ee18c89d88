// Package screen writes to a terminal: text that stays, and below it a picture that is redrawn in place.
//
// Between two writes the cursor rests on an empty line above the picture, and nothing above the cursor is ever erased.
// So a warning from another program, an echoed key or a change of the window's size cannot cost the user a line, as they
// would if the picture were found by counting lines upwards. No mode of the terminal stays changed after a write.
package screen

import (
	"bytes"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/progress"
)

const (
	eraseLine = "\r\x1b[K"
	// eraseBelow clears the cursor's line in a step of its own, since some terminals copy the screen into their history
	// when all of it is cleared at once.
	eraseBelow = eraseLine + "\n\x1b[J\x1b[A"
	// While a picture is drawn, the terminal must not wrap a line in which it counts more columns than we do.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	// maxPending is the most text that waits for the next picture.
	maxPending = 64 << 10
)

// Picture is text that a later one replaces.
type Picture struct {
	// Text is whole lines, in which the only control characters are tabs and the codes of colours.
	Text []byte
	// Omitted counts further lines, which were too many to keep.
	Omitted int
}

// Screen is a terminal. Its methods may be called from any goroutine.
type Screen struct {
	// Interrupted, if it is set, reports whether Ctrl-C has been pressed. Set it before the first write.
	Interrupted func() bool
	// BeforeDrawing, if it is set, is called before each picture is drawn.
	BeforeDrawing func()

	out *progress.Guest
	fd  int

	mu      sync.Mutex
	pending []byte // what is yet to be written
	picture Picture
	drawn   bool // a picture is below the cursor
	midLine bool // the last text did not end its line
	wiped   bool // the echo of Ctrl-C has been dealt with
	closed  bool
}

// New returns the screen of a terminal.
func New(terminal *os.File) *Screen {
	return &Screen{out: progress.NewGuest(terminal), fd: int(terminal.Fd())}
}

// Size returns the size of the screen, or the usual one if the terminal does not tell it.
func (s *Screen) Size() (columns, rows int) {
	size, err := unix.IoctlGetWinsize(s.fd, unix.TIOCGWINSZ)
	if err != nil || size.Col == 0 || size.Row == 0 {
		return 80, 24
	}
	return int(size.Col), int(size.Row)
}

// inBackground reports whether the terminal belongs to another job, such as the shell with its prompt.
func (s *Screen) inBackground() bool {
	group, err := unix.IoctlGetInt(s.fd, unix.TIOCGPGRP)
	return err == nil && group != unix.Getpgrp()
}

// Write adds text that stays. If there is a picture, call Draw next: the two then appear together, without a flicker.
func (s *Screen) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(text) == 0 {
		return 0, nil
	}
	waits := s.drawn || len(s.pending) > 0
	s.erase()
	s.wipeEcho()
	s.pending, s.midLine = append(s.pending, text...), text[len(text)-1] != '\n'
	if waits && len(s.pending) < maxPending {
		return len(text), nil
	}
	return len(text), s.send()
}

// Draw replaces the picture. A job in the background draws none.
func (s *Screen) Draw(p Picture) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.picture = p
	if len(p.Text) == 0 || s.closed || s.inBackground() {
		s.erase()
		return s.send()
	}
	if s.BeforeDrawing != nil {
		s.BeforeDrawing()
	}
	s.pending = fmt.Appendf(s.pending, "\x1b[%dA", s.paint())
	s.drawn = true
	return s.send()
}

// Away leaves the picture on the screen with the cursor below it, and writes nothing until do has returned.
func (s *Screen) Away(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn {
		s.paint()
	}
	s.drawn = false
	_ = s.send() // the next write will meet the error too
	do()
}

// Close leaves the last picture on the screen for good, with the cursor below it.
func (s *Screen) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.picture.Text) > 0 && !s.closed {
		s.paint()
	}
	s.drawn, s.closed = false, true
	return s.send()
}

func (s *Screen) erase() {
	if s.drawn {
		s.pending, s.drawn = append(s.pending, eraseBelow...), false
	}
}

// wipeEcho removes the ^C that the terminal has shown, which would push the next line of a table out of its columns.
func (s *Screen) wipeEcho() {
	if s.wiped || s.Interrupted == nil || !s.Interrupted() {
		return
	}
	s.wiped = true
	if !s.midLine && !s.inBackground() {
		s.pending = append(s.pending, eraseLine...)
	}
}

// paint writes the picture over the last one, and returns how many lines the cursor has gone down.
func (s *Screen) paint() int {
	if s.midLine {
		s.pending, s.midLine = append(s.pending, "\r\n"...), false
	}
	columns, height := s.Size()
	// The cursor needs a line above the picture, and one below.
	rows := s.picture.rows(columns, max(1, height-2))
	s.pending = append(s.pending, wrapOff...)
	for _, row := range rows {
		s.pending = append(append(s.pending, "\r\n\x1b[K"...), row...)
	}
	s.pending = append(s.pending, wrapOn+"\r\n\x1b[J"...)
	return len(rows) + 1
}

func (s *Screen) send() error {
	if len(s.pending) == 0 {
		return nil
	}
	err := s.out.Send(s.pending, s.midLine)
	s.pending = s.pending[:0]
	return err
}

// rows returns what a screen of this size can show of p: as many whole lines as fit, and a count of the others.
func (p Picture) rows(columns, height int) (rows [][]byte) {
	left := bytes.Count(p.Text, []byte{'\n'}) + p.Omitted
	for line := range bytes.Lines(p.Text) {
		room := height - len(rows)
		if left > 1 {
			room-- // for the count
		}
		wrapped := wrap(bytes.TrimRight(line, "\r\n"), columns, room+1)
		if len(wrapped) > room {
			break
		}
		rows, left = append(rows, wrapped...), left-1
	}
	if left > 0 {
		count := fmt.Appendf(nil, "(%d more lines)", left)
		if left == 1 {
			count = []byte("(1 more line)")
		}
		if len(count) > columns {
			count = []byte("...")
		}
		rows = append(rows, count)
	}
	return rows
}
