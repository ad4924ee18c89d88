package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// progress is a line on a terminal that says how far a long read has come.
type progress struct {
	terminal *os.File
	// began and first are the time and the count of bytes at the first Show: a resumed read does not start at 0.
	began, due time.Time
	first      int64
	shown      bool
}

func (p *progress) Show(done, total int64) {
	now := time.Now()
	if p.began.IsZero() {
		p.began, p.due, p.first = now, now.Add(time.Second), done
	}
	if now.Before(p.due) {
		return
	}
	p.due = now.Add(250 * time.Millisecond)
	if width := p.width(); width > 0 {
		line := progressLine(done, total, float64(done-p.first)/now.Sub(p.began).Seconds())
		// The cursor goes back, so that what others write starts at the margin.
		fmt.Fprintf(p.terminal, "\r\x1b[K%.*s\r", width-1, line)
		p.shown = true
	}
}

func (p *progress) Clear() {
	if p.shown && p.width() > 0 {
		fmt.Fprint(p.terminal, "\r\x1b[K")
	}
}

// width returns the terminal's columns, or 0 while another job or a pager is using the terminal.
func (p *progress) width() int {
	fd := int(p.terminal.Fd())
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
		return 0
	}
	if mode, err := unix.IoctlGetTermios(fd, getTermios); err == nil && mode.Lflag&unix.ICANON == 0 {
		return 0
	}
	if size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		return int(size.Col)
	}
	return 80
}

func progressLine(done, total int64, rate float64) string {
	if done > total || rate <= 0 { // a file has grown, or says nothing of its size
		return fmt.Sprintf("ss-source: %s, %s/s", size(float64(done)), size(rate))
	}
	left := time.Duration(min(float64(total-done)/rate, 1e9)+0.5) * time.Second
	return fmt.Sprintf("ss-source: %s of %s (%d%%), %s/s, %v left", size(float64(done)), size(float64(total)), 100*done/total, size(rate), left)
}

func size(bytes float64) string {
	units := "KMGTP"
	for bytes /= 1024; bytes >= 1000 && len(units) > 1; bytes /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%c", bytes, units[0])
}
