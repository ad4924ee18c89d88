package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// WriteAccessLog writes a made-up web log in the combined format, the same each time: lines of
// about 240 bytes, spread over span from 2025-05-17T10:00:00Z, and up to 20 s out of order.
func WriteAccessLog(w io.Writer, lines int, span time.Duration) error {
	var (
		start    = time.Date(2025, 5, 17, 10, 0, 0, 0, time.UTC)
		networks = []string{"192.0.2", "198.51.100", "203.0.113"}
		methods  = []string{"GET", "GET", "GET", "GET", "GET", "GET", "GET", "GET", "POST", "HEAD"}
		statuses = []int{200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 304, 304, 301, 206, 404, 500}
		folders  = []string{"articles", "catalog/garden", "catalog/kitchen", "static/images", "api/v2/orders", "help/guides", "downloads"}
		words    = []string{"amber", "basket", "copper", "drizzle", "ember", "fennel", "granite", "harbour", "indigo", "juniper", "kettle", "lantern"}
		suffixes = []string{".html", ".png", ".css", ".js", "/", "?page=2", "?sort=price&order=asc"}
		agents   = []string{
			"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
			"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
			"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Safari/605.1.15",
			"Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/125.0.0.0 Mobile Safari/537.36",
			"Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example.org/about)",
		}
	)
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string) string { return from[r.IntN(len(from))] }
	out := bufio.NewWriterSize(w, 1<<20)
	for i := range lines {
		offset := span/time.Duration(lines)*time.Duration(i) - time.Duration(r.IntN(20))*time.Second
		status, size := statuses[r.IntN(len(statuses))], fmt.Sprint(200+r.IntN(90000))
		if status == 304 {
			size = "-"
		}
		referer := "-"
		if r.IntN(8) > 0 {
			referer = "https://www.example.com/" + pick(folders) + "/" + pick(words)
		}
		// A failed write is kept by out, and returned by Flush.
		_, _ = fmt.Fprintf(out, "%s.%d - - [%s] \"%s /%s/%s-%d%s HTTP/1.1\" %d %s \"%s\" \"%s\"\n",
			pick(networks), 1+r.IntN(254), start.Add(max(offset, 0)).Format("02/Jan/2006:15:04:05 -0700"),
			pick(methods), pick(folders), pick(words), r.IntN(1000), pick(suffixes), status, size, referer, pick(agents))
	}
	return out.Flush()
}
