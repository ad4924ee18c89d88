package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// BenchmarkExperimentSpill gives ss-window more state than fits its memory. Each key comes twice, at random places, so
// most are met again after they have gone to disk.
func BenchmarkExperimentSpill(b *testing.B) {
	const keys, values = 10_000_000, 100_000_000
	for _, c := range []struct {
		work, input, options string
		// check reads the output, and must print want.
		check, want string
	}{
		{
			"a count for each of 10 million keys", shuffledNumbers(b, keys, 2), `--key line --agg 'n=count()'`,
			`mawk -F '"' '/"n":2}/ { n++; sum += $4 } END { printf "%d %d %.0f", NR, n, sum }'`,
			fmt.Sprint(keys, keys, keys*(keys-1)/2),
		},
		{
			"--first of 10 million keys", shuffledNumbers(b, keys, 2), `--key line --first`,
			`cmp - <(mawk '!seen[$0]++' "$NUMBERS") && echo same`, "same",
		},
		{
			"p95 of 100 million values", shuffledNumbers(b, values, 1), `--agg 'p95=p95(line)'`,
			`cat`, `{"p95":94999999.05}`,
		},
	} {
		e2e.Needs(b, "mawk")
		box := e2e.New(b)
		box.Timeout = time.Hour
		box.Setenv("NUMBERS", c.input)
		watch := box.WatchMemory()
		var took timing
		took.add(box.Expect(0, `ss-source "$NUMBERS" | ss-window `+c.options+` | ss-sink -r >out`))
		peak := watch()["ss-window"]
		if got := strings.TrimSpace(box.Output(`{ ` + c.check + `; } <out`)); got != c.want {
			b.Fatalf("%s: got %s, want %s", c.work, got, c.want)
		}
		report(b, row{work: c.work, ours: took.String(), figure: float64(peak) / (1 << 20), target: atMost(256, " MiB")})
	}
}
