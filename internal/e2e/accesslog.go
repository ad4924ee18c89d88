package e2e

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"
)

// What the lines of the log are made of. An entry that is repeated is picked more often.
var (
	logNetworks  = []string{"192.0.2.", "192.0.2.", "198.51.100.", "198.51.100.", "203.0.113.", "203.0.113.", "2001:db8:85a3::8a2e:"}
	logMethods   = []string{"GET", "GET", "GET", "GET", "GET", "GET", "GET", "GET", "POST", "HEAD"}
	logProtocols = []string{"HTTP/1.1", "HTTP/1.1", "HTTP/2.0"}
	logStatuses  = []int{200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 304, 304, 301, 206, 404, 500}
	logFolders   = []string{"articles", "catalog/garden", "catalog/kitchen", "static/images", "api/v2/orders", "help/guides", "downloads"}
	logWords     = []string{"amber", "basket", "copper", "drizzle", "ember", "fennel", "granite", "harbour", "indigo", "juniper", "kettle", "lantern"}
	logSuffixes  = []string{".html", ".png", ".css", ".js", "/", "?page=2", "?sort=price&order=asc"}
	logAgents    = []string{
		"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Safari/605.1.15",
		"Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/125.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example.org/about)",
	}
)

// WriteAccessLog writes a made-up web log in the combined format, the same each time: lines of
// about 240 bytes, spread over span from 2025-05-17T10:00:00Z, and up to 20 s out of order.
//
// A parser must gain nothing by expecting the usual line, or by remembering the last one. So no line has
// the client, the time or the path of the line before it, one in four has a user, and some have IPv6 or HTTP/2.
func WriteAccessLog(w io.Writer, lines int, span time.Duration) error {
	start := time.Date(2025, 5, 17, 10, 0, 0, 0, time.UTC)
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string) string { return from[r.IntN(len(from))] }
	paths := sitePaths(r)
	out := bufio.NewWriterSize(w, 1<<20)
	var client, stamp, path string
	for i := range lines {
		client = otherThan(client, func() string { return fmt.Sprint(pick(logNetworks), 1+r.IntN(254)) })
		stamp = otherThan(stamp, func() string {
			offset := span/time.Duration(lines)*time.Duration(i) - time.Duration(r.IntN(20))*time.Second
			return start.Add(offset.Abs()).Format("02/Jan/2006:15:04:05 -0700")
		})
		// As on a real site, the path of rank n is asked for about 1/n as often as the first.
		path = otherThan(path, func() string { return paths[int(math.Pow(float64(len(paths)), r.Float64()))-1] })
		user := "-"
		if r.IntN(4) == 0 {
			user = fmt.Sprint(pick(logWords), r.IntN(500))
		}
		status, size := logStatuses[r.IntN(len(logStatuses))], fmt.Sprint(200+r.IntN(90000))
		if status == 304 {
			size = "-"
		}
		referer := "-"
		if r.IntN(8) > 0 {
			referer = "https://www.example.com/" + pick(logFolders) + "/" + pick(logWords)
		}
		// A failed write is kept by out, and returned by Flush.
		_, _ = fmt.Fprintf(out, "%s - %s [%s] \"%s %s %s\" %d %s \"%s\" \"%s\"\n",
			client, user, stamp, pick(logMethods), path, pick(logProtocols), status, size, referer, pick(logAgents))
	}
	return out.Flush()
}

// sitePaths returns the 100,000 paths of the site, the most popular first.
func sitePaths(r *rand.Rand) []string {
	pick := func(from []string) string { return from[r.IntN(len(from))] }
	paths := make([]string, 100_000)
	for i, number := range r.Perm(len(paths)) {
		paths[i] = fmt.Sprintf("/%s/%s-%d%s", pick(logFolders), pick(logWords), number, pick(logSuffixes))
	}
	return paths
}

// otherThan calls draw until it gives something other than last.
func otherThan(last string, draw func() string) string {
	for {
		if next := draw(); next != last {
			return next
		}
	}
}
