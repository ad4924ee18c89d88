package bench

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// logLines is the number of lines in accessLog.
const logLines = 1_000_000

// accessLog returns the path of a million lines of web log over 84 hours: about 250 MB.
func accessLog(b *testing.B) string {
	return cachedInput(b, "web.log", func(w io.Writer) error { return e2e.WriteAccessLog(w, logLines, 84*time.Hour) })
}

// requestsJSON returns the path of a million JSON records, 50 a second for 334 minutes, over 100 paths.
// One in ten has a member more, so that not all have the same outline.
func requestsJSON(b *testing.B) string {
	return cachedInput(b, "requests.jsonl", func(w io.Writer) error {
		const layout = `{"time":"%s","level":"%s","method":"%s","path":"/api/v1/%s/%d","status":%d,"ms":%.1f,"user":"u%d","trace":"%016x"%s}` + "\n"
		var (
			start    = time.Date(2025, 5, 17, 10, 0, 0, 0, time.UTC)
			methods  = []string{"GET", "GET", "GET", "POST", "DELETE"}
			kinds    = []string{"orders", "customers", "invoices", "products", "carts"}
			statuses = []int{200, 200, 200, 200, 200, 200, 201, 204, 404, 500}
		)
		r := rand.New(rand.NewPCG(5, 6))
		for i := range 1_000_000 {
			at := start.Add(time.Duration(20*i+r.IntN(20)) * time.Millisecond).Format("2006-01-02T15:04:05.000Z")
			level, more, status := "info", "", statuses[r.IntN(len(statuses))]
			if status >= 500 {
				level, more = "error", `,"error":"the table \"stock\" is locked"`
			}
			_, err := fmt.Fprintf(w, layout, at, level, methods[r.IntN(len(methods))], kinds[r.IntN(len(kinds))], r.IntN(20),
				status, math.Exp(3.5+r.NormFloat64()), r.IntN(50_000), r.Uint64(), more)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// paymentsCSV returns the path of two million rows, in which 100,000 names come in no order. One row in twenty has quotes.
func paymentsCSV(b *testing.B) string {
	return cachedInput(b, "payments.csv", func(w io.Writer) error {
		countries := []string{"BR", "DE", "FR", "IN", "JP", "KE", "NZ", "US"}
		r := rand.New(rand.NewPCG(7, 8))
		fmt.Fprintln(w, "id,name,country,amount,note")
		for id := range 2_000_000 {
			note := ""
			if r.IntN(20) == 0 {
				note = `"late, by card"`
			}
			_, err := fmt.Fprintf(w, "%d,customer-%d,%s,%d.%02d,%s\n",
				id, r.IntN(100_000), countries[r.IntN(len(countries))], r.IntN(1000), r.IntN(100), note)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// shuffledNumbers returns the path of a file that has each number below n so many times, in no order.
func shuffledNumbers(b *testing.B, n, times int) string {
	return cachedInput(b, fmt.Sprintf("numbers-%dx%d", n, times), func(w io.Writer) error {
		numbers := make([]int32, n*times)
		for i := range numbers {
			numbers[i] = int32(i % n)
		}
		rand.New(rand.NewPCG(9, 10)).Shuffle(len(numbers), func(i, j int) { numbers[i], numbers[j] = numbers[j], numbers[i] })
		for _, number := range numbers {
			if _, err := fmt.Fprintln(w, number); err != nil {
				return err
			}
		}
		return nil
	})
}

// cachedInput returns the path of an input file, and has it written if it is not there yet.
// So an input whose text changes needs a new name.
func cachedInput(b *testing.B, name string, write func(io.Writer) error) string {
	b.Helper()
	dir := cmp.Or(os.Getenv("BENCH_INPUT"), filepath.Join(e2e.Root(), ".tools", "bench-input"))
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		b.Fatal(err)
	}
	f, err := os.CreateTemp(dir, name)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriterSize(f, 1<<20)
	// Synced, so that its write-back does not disturb the first measurement.
	if err := errors.Join(write(w), w.Flush(), f.Sync(), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		b.Fatal(err)
	}
	if err := os.Rename(f.Name(), path); err != nil {
		b.Fatal(err)
	}
	return path
}
