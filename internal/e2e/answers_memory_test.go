package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// Each job has more to remember than the memory allowed, and its answer shows that nothing was lost on the disk.
func TestAnswersStayWithinTheirMemory(t *testing.T) {
	// The first thousand keys come again after they have been spilled.
	keys := fmt.Sprintf(`for n in 450000 1000; do seq -f '%%06.0f%s' $n; done | ss-source | `, strings.Repeat("x", 640))
	for name, c := range map[string]struct{ job, want string }{
		"keys": {
			keys + "ss-window --key line --agg 'n=count()' --sort n:desc --sort line:desc | " +
				"ss-window --agg 'rows=count(), twice=count_if(n == 2), top=first(substr(line, 1, 7))'",
			`{"rows":450000,"twice":1000,"top":"001000x"}`,
		},
		"distinct": {keys + "ss-window --agg 'n=count_distinct(line)'", `{"n":450000}`},
		"first":    {keys + "ss-window --first --key line | ss-window --agg 'n=count()'", `{"n":450000}`},
		"percentiles": {
			"seq 20000001 | ss-source | ss-window --agg 'median(line), p99(line)'",
			`{"median_line":10000001,"p99_line":19800001}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			box := New(t)
			peaks := box.WatchMemory()
			if got := box.Output(c.job + " | ss-sink"); got != c.want+"\n" {
				t.Errorf("got %s, want %s", got, c.want)
			}
			peak := peaks()["ss-window"]
			t.Logf("ss-window took %d MiB", peak>>20)
			if peak == 0 || peak > 256<<20 {
				t.Error("that is not between 0 and 256 MiB")
			}
		})
	}
}
