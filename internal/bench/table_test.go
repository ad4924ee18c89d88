package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"

	"shellstreaming/internal/e2e"
)

func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() != "" {
		if err := e2e.Build(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	status := m.Run()
	printTable()
	os.Exit(status)
}

// A target is a bound on a figure. The zero target is none.
type target struct {
	bound float64
	upper bool
	unit  string
}

func atLeast(bound float64, unit string) target { return target{bound, false, unit} }
func atMost(bound float64, unit string) target  { return target{bound, true, unit} }

// faster bounds the peer's time over ours; timeWithin bounds ours over the peer's.
func faster(times float64) target     { return atLeast(times, "x as fast") }
func timeWithin(times float64) target { return atMost(times, "x the time") }

// noTarget is for a figure that is only reported.
func noTarget(unit string) target { return target{unit: unit} }

// timeRatio reports our time over the peer's, with no bound.
var timeRatio = timeWithin(0)

func (t target) judge(figure float64) string {
	if t.bound == 0 {
		return "\t"
	}
	words, met := "at least", figure >= t.bound
	if t.upper {
		words, met = "at most", figure <= t.bound
	}
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	return fmt.Sprintf("%s %g\t%s", words, t.bound, verdict)
}

// A row is one line of the table: what we and the peer came to, in words, and the figure to judge.
type row struct {
	work, ours, peer string
	figure           float64
	target           target
}

var tableLines []string

func report(b *testing.B, r row) {
	b.ReportMetric(0, "ns/op") // the time of the whole function means nothing
	line := fmt.Sprintf("%s\t%s\t%s\t%.2f%s\t%s", r.work, r.ours, r.peer, r.figure, r.target.unit, r.target.judge(r.figure))
	tableLines = append(tableLines, line)
}

func printTable() {
	if len(tableLines) == 0 {
		return
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(w, "\nwork\tours\tpeer\tfigure\ttarget\t\n%s\n", strings.Join(tableLines, "\n"))
	_ = w.Flush()
}
