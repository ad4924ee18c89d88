package eras_test

import (
	"errors"
	"fmt"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/eras"
	"shellstreaming/internal/record/recordtest"
	"shellstreaming/internal/record/timeparse"
)

func TestEchoOfALongRun(t *testing.T) {
	old := recordtest.Format(t, record.Spec{Syntax: record.SyntaxSyslog, Era: timeparse.Era{AsOf: 1.6e9}})
	recent, out := old.InEra(timeparse.Era{AsOf: 1.7e9}), old.Echoing(old)
	batch := func(app string, n int) (recs frame.Records) {
		for i := range 1000 {
			recs.Append(fmt.Appendf(nil, "Mar  4 10:%02d:%02d box %s: %d %d\n", n%60, i%60, app, n, i))
		}
		return recs
	}
	var echo eras.Echo
	for _, in := range []*record.Format{old, recent} {
		for n := range 3 * eras.EchoMemory / 1000 {
			recs := batch(fmt.Sprint("app", in.Era().AsOf), n)
			echo.Send(in, out, recs)
			if count, era, err := echo.Next(out, recs); count != recs.Count || era != in.Era() || err != nil {
				t.Fatalf("batch %d of %v: %d records of %v, %v", n, in.Era(), count, era, err)
			}
		}
	}
	if echo.Remembered() > 3*eras.EchoMemory {
		t.Errorf("it remembers %d records", echo.Remembered())
	}
	if _, _, err := echo.Next(out, frame.Lines([]byte("Jan  1 00:00:00 box app: long ago\n"))); !errors.Is(err, eras.ErrEchoLost) {
		t.Errorf("a forgotten record gives %v", err)
	}
}
