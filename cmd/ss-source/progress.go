package main

import (
	"fmt"
	"time"

	"shellstreaming/internal/sys/progress"
)

// readProgress says on a terminal how far a long read has come.
type readProgress struct {
	line *progress.Line
	// began and first are the time and the count of bytes at the first Show: a resumed read does not start at 0.
	began time.Time
	first int64
}

func (p *readProgress) Show(done, total int64) {
	if p.began.IsZero() {
		p.began, p.first = time.Now(), done
	}
	p.line.Show(func() string { return progressLine(done, total, float64(done-p.first)/time.Since(p.began).Seconds()) })
}

func (p *readProgress) Clear() { p.line.Close() }

func progressLine(done, total int64, rate float64) string {
	if done > total || rate <= 0 { // a file has grown, or says nothing of its size
		return fmt.Sprintf("ss-source: %s, %s/s", size(float64(done)), size(rate))
	}
	left := progress.Left(float64(total-done) / rate)
	return fmt.Sprintf("ss-source: %s of %s (%d%%), %s/s, %s", size(float64(done)), size(float64(total)), 100*done/total, size(rate), left)
}

func size(bytes float64) string {
	units := "KMGTP"
	for bytes /= 1024; bytes >= 1000 && len(units) > 1; bytes /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%c", bytes, units[0])
}
