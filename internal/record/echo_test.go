package record

import (
	"errors"
	"fmt"
	"testing"

	"shellstreaming/internal/frame"
)

func TestEchoOfALongRun(t *testing.T) {
	old := mustFormat(t, Spec{Syntax: SyntaxSyslog, Era: Era{AsOf: 1.6e9}})
	recent, out := old.InEra(Era{AsOf: 1.7e9}), old.Echoing(old)
	batch := func(app string, n int) (recs frame.Records) {
		for i := range 1000 {
			recs.Append(fmt.Appendf(nil, "Mar  4 10:%02d:%02d box %s: %d %d\n", n%60, i%60, app, n, i))
		}
		return recs
	}
	var echo Echo
	for _, in := range []*Format{old, recent} {
		for n := range 3 * echoMemory / 1000 {
			recs := batch(fmt.Sprint("app", in.Era().AsOf), n)
			echo.Send(in, out, recs)
			if count, era, err := echo.Next(out, recs); count != recs.Count || era != in.Era() || err != nil {
				t.Fatalf("batch %d of %v: %d records of %v, %v", n, in.Era(), count, era, err)
			}
		}
	}
	if len(echo.places) > 3*echoMemory {
		t.Errorf("it remembers %d records", len(echo.places))
	}
	if _, _, err := echo.Next(out, frame.Lines([]byte("Jan  1 00:00:00 box app: long ago\n"))); !errors.Is(err, errEchoLost) {
		t.Errorf("a forgotten record gives %v", err)
	}
}
