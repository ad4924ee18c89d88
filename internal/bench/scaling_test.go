package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// keyedEvents returns the path of a table of events, 100 a second. The column fixed has 1,000 keys. Those of the other columns
// grow in number with the input: a key of passing comes for a few seconds, and those of staying and file come at any time.
func keyedEvents(b *testing.B, rows int) string {
	return cachedInput(b, fmt.Sprintf("keyed-%d.csv", rows), func(w io.Writer) error {
		start, r := time.Date(2025, 5, 1, 0, 0, 0, 0, time.UTC), rand.New(rand.NewPCG(11, 12))
		_, err := fmt.Fprintln(w, "time,fixed,passing,staying,file")
		for i := 0; i < rows && err == nil; i++ {
			at := start.Add(time.Duration(i) * 10 * time.Millisecond).Format("2006-01-02T15:04:05.000Z")
			_, err = fmt.Fprintf(w, "%s,k%d,k%d,k%d,k%d\n", at, r.IntN(1000), i/10+r.IntN(100), r.IntN(rows/5), r.IntN(rows/50))
		}
		return err
	})
}

// scales reports how much more CPU time a script takes on the larger of two inputs, which it finds in $IN.
func scales(b *testing.B, work, script string, inputs [2]string) {
	box := e2e.New(b)
	var least [2]time.Duration
	for run := range min(runs(), 3) {
		for i, input := range inputs {
			box.Expect(0, "rm -rf state out")
			cpu := box.Expect(0, fmt.Sprintf("IN=%q; %s", input, script)).CPU
			if run == 0 || cpu < least[i] {
				least[i] = cpu
			}
		}
	}
	report(b, row{
		work + ", 10x the input", fmt.Sprintf("cpu %.2f", least[1].Seconds()), fmt.Sprintf("1x cpu %.2f", least[0].Seconds()),
		least[1].Seconds() / least[0].Seconds(), atMost(11, "x the CPU"),
	})
}

func BenchmarkTenTimesTheKeyedInput(b *testing.B) {
	inputs := [2]string{keyedEvents(b, 100_000), keyedEvents(b, 1_000_000)}
	const script = `ss-source --format csv %s "$IN" | ss-window --key %s %s | ss-sink --to null`
	for _, window := range []string{"--size 100 --timeout 10s", "--size 3 --slide 10s"} {
		for _, key := range []string{"fixed", "passing", "staying"} {
			scales(b, fmt.Sprintf("%s, %s keys", window, key), fmt.Sprintf(script, "", key, "--time time "+window), inputs)
		}
	}
	scales(b, "--gap 1d, staying keys", fmt.Sprintf(script, "", "staying", "--time time --gap 1d"), inputs)
	scales(b, "--state, --size 3, staying keys", fmt.Sprintf(script, "--state state", "staying", "--size 3"), inputs)
}

func BenchmarkTenTimesTheFiledInput(b *testing.B) {
	inputs := [2]string{keyedEvents(b, 100_000), keyedEvents(b, 1_000_000)}
	const script = `ss-source --format csv --state state "$IN" | ss-sink 'out/{%s}.json'`
	scales(b, "--state, 1,000 files", fmt.Sprintf(script, "fixed"), inputs)
	scales(b, "--state, a file for 50 rows", fmt.Sprintf(script, "file"), inputs)
}

func BenchmarkTenTimesTheReversedInput(b *testing.B) {
	inputs := [2]string{keyedEvents(b, 40_000), keyedEvents(b, 400_000)}
	for _, window := range []string{"--size 10ms", "--gap 5ms"} {
		script := `{ head -n 1 "$IN"; tail -n +2 "$IN" | tac; } | ss-source --format csv |
			ss-window --time time --lateness 1d ` + window + ` | ss-sink --to null`
		scales(b, window+", newest first", script, inputs)
	}
}
