package bench

import (
	"os/exec"
	"testing"

	"shellstreaming/internal/e2e"
)

// DuckDB is quickest when it is told the columns and guesses nothing, with a buffer that fits the processor's cache. In
// the log, that beats both regular expressions and cutting up whole lines.
const (
	duckCSV = `auto_detect = false, buffer_size = 2000000`
	duckLog = `read_csv(getenv('LOG'), ` + duckCSV + `, header = false, delim = ' ', quote = '"', escape = '', nullstr = '-',
		columns = {host: 'TEXT', ident: 'TEXT', name: 'TEXT', stamp: 'TEXT', zone: 'TEXT', request: 'TEXT',
			status: 'SMALLINT', bytes: 'BIGINT', referer: 'TEXT', agent: 'TEXT'})`
)

// answerPeers returns DuckDB with a query, if it is installed, and mawk with a script. Both print words and blanks.
func answerPeers(b *testing.B, box *e2e.Sandbox, query string, duckTarget target, mawk string) []peer {
	e2e.Needs(b, "mawk", "jq")
	peers := []peer{{"mawk", mawk, noTarget("x as fast")}}
	if _, err := exec.LookPath("duckdb"); err != nil {
		b.Log("DuckDB is left out, since duckdb is not on the PATH")
		return peers
	}
	box.Write("query.sql", `COPY (`+query+`) TO '/dev/stdout' (FORMAT csv, DELIMITER ' ', HEADER false, USE_TMP_FILE false)`)
	// DuckDB locks the file that it writes, so it gets a pipe of its own and not the whole machine's /dev/null.
	return append([]peer{{"duckdb", `duckdb -no-init -f query.sql | cat`, duckTarget}}, peers...)
}

func BenchmarkAnswerCounts(b *testing.B) {
	box := logSandbox(b, 0)
	const query = `SELECT stamp[2:15], status, count(*) FROM ` + duckLog + ` WHERE starts_with(request, 'GET ') GROUP BY ALL`
	const mawk = `mawk '$6 == "\"GET" { n[substr($4, 2, 14) " " $9]++ } END { for (k in n) print k, n[k] }' "$LOG"`
	contest{
		work: "GETs by hour and status",
		ours: `ss-source --format clf "$LOG" | ss-split --if 'method == "GET"' |
			ss-window --time time --size 1h --key status --agg 'n=count()' | ss-sink`,
		peers:   answerPeers(b, box, query, timeWithin(0.6), mawk),
		oursAs:  `jq -r '"\(.window_start | fromdate | strftime("%d/%b/%Y:%H")) \(.status) \(.n)"' | sort`,
		peersAs: `sort`,
	}.run(b, box)
}

func BenchmarkAnswerTop(b *testing.B) {
	box := logSandbox(b, 0)
	const query = `SELECT split_part(request, ' ', 2), count(*) AS n FROM ` + duckLog + ` GROUP BY ALL ORDER BY n DESC LIMIT 10`
	const mawk = `mawk '{ n[$7]++ } END { for (k in n) print k, n[k] }' "$LOG" | sort -k2,2nr | sed -n 1,10p`
	contest{
		work:   "the ten most frequent paths",
		ours:   `ss-source --format clf "$LOG" | ss-window --key path --agg 'n=count()' --sort n:desc --top 10 | ss-sink`,
		peers:  answerPeers(b, box, query, timeWithin(0.6), mawk),
		oursAs: `jq -r '"\(.path) \(.n)"'`,
	}.run(b, box)
}

func BenchmarkAnswerPercentiles(b *testing.B) {
	box := e2e.New(b)
	box.Setenv("JSON", requestsJSON(b))
	const query = `SELECT strftime(minute, '%Y-%m-%dT%H:%M'), path, n, p95 FROM (
		SELECT date_trunc('minute', time) AS minute, path, count(*) AS n, quantile_cont(ms, 0.95) AS p95
		FROM read_ndjson(getenv('JSON'), columns = {time: 'TIMESTAMP', path: 'TEXT', ms: 'DOUBLE'}) GROUP BY ALL)`
	// This is no parser of JSON. It relies on the order of the members, and on that of the records.
	box.Write("p95.awk", `
		function flush(  path, rank, low, base) {
			for (path in n) {
				rank = (n[path] - 1) * 0.95; low = int(rank); base = bases[path]
				print minute, path, n[path], ms[base + low] + (rank - low) * (ms[base + low + 1] - ms[base + low])
			}
			delete n
		}
		substr($4, 1, 16) != minute { flush(); minute = substr($4, 1, 16) }
		{
			if (!($16 in bases)) bases[$16] = 1000 * paths++
			base = bases[$16]; x = substr($21, 2) + 0
			for (i = base + n[$16]++; i > base && ms[i - 1] > x; i--) ms[i] = ms[i - 1]
			ms[i] = x
		}
		END { flush() }`)
	// No exact result has more than three decimals, so this drops only the peers' errors of rounding.
	const rounded = `mawk '{ printf "%s %s %d %.3f\n", $1, $2, $3, $4 }' | sort`
	contest{
		work: "count and p95 by minute and path",
		ours: `ss-source --format jsonl "$JSON" |
			ss-window --time time --size 1m --key path --agg 'n=count(), p95=p95(ms)' | ss-sink`,
		peers:   answerPeers(b, box, query, timeWithin(0.9), `mawk -F '"' -v OFMT=%.4f -f p95.awk "$JSON"`),
		oursAs:  `jq -r '"\(.window_start[:16]) \(.path) \(.n) \(.p95)"' | ` + rounded,
		peersAs: rounded,
	}.run(b, box)
}

func BenchmarkAnswerSums(b *testing.B) {
	box := e2e.New(b)
	box.Setenv("CSV", paymentsCSV(b))
	// Our sums are exact, so DuckDB's are decimals too.
	const query = `SELECT name, sum(amount) FROM read_csv(getenv('CSV'), ` + duckCSV + `, header = true,
		columns = {id: 'TEXT', name: 'TEXT', country: 'TEXT', amount: 'DECIMAL(18, 2)', note: 'TEXT'}) GROUP BY ALL`
	const mawk = `mawk -F , 'NR > 1 { sum[$2] += $4 } END { for (k in sum) printf "%s %.2f\n", k, sum[k] }' "$CSV"`
	contest{
		work:  "a sum for each of 100,000 names",
		ours:  `ss-source --format csv "$CSV" | ss-window --key name --agg 'total=sum(amount)' | ss-sink`,
		peers: answerPeers(b, box, query, timeWithin(0.9), mawk),
		// Ours are not rounded for the comparison. The peers' lose the zeros at their ends.
		oursAs:  `jq -r '"\(.name) \(.total)"' | sort`,
		peersAs: `sed -E 's/\.?0*$//' | sort`,
	}.run(b, box)
}

func BenchmarkAnswerSliding(b *testing.B) {
	box := logSandbox(b, 0)
	windows := func(size string) string {
		return `ss-source --format clf "$LOG" | ss-window --time time ` + size + ` --agg 'n=count(), total=sum(bytes)'`
	}
	sliding, tumbling := windows("--size 1h --slide 1s"), windows("--size 1h")

	// Both peers total each second first, and print each window's end.
	const query = `WITH seconds AS (
			SELECT epoch(strptime(stamp, '[%d/%b/%Y:%H:%M:%S'))::BIGINT AS second, count(*) AS n, coalesce(sum(bytes), 0)::BIGINT AS total
			FROM ` + duckLog + ` GROUP BY ALL),
		every AS (SELECT unnest(range(min(second), max(second) + 3600)) AS second FROM seconds)
		SELECT second + 1, sum(n) OVER hour, sum(total) OVER hour FROM every LEFT JOIN seconds USING (second)
		WINDOW hour AS (ORDER BY second ROWS 3599 PRECEDING)`
	box.Write("sliding.awk", `
		{
			day = substr($4, 2, 11)
			if (!(day in days)) {
				month = (index("JanFebMarAprMayJunJulAugSepOctNovDec", substr(day, 4, 3)) + 2) / 3
				days[day] = mktime(substr(day, 8) " " month " " substr(day, 1, 2) " 0 0 0")
			}
			t = days[day] + substr($4, 14, 2) * 3600 + substr($4, 17, 2) * 60 + substr($4, 20, 2)
			n[t]++; bytes[t] += $10
			if (NR == 1 || t < first) first = t
			if (t > last) last = t
		}
		END {
			for (t = first; t < last + 3600; t++) {
				count += n[t] - n[t - 3600]; total += bytes[t] - bytes[t - 3600]
				printf "%d %d %.0f\n", t + 1, count, total
			}
		}`)
	contest{
		work:    "1 h sliding by 1 s",
		ours:    sliding + ` | ss-sink`,
		peers:   answerPeers(b, box, query, noTarget("x as fast"), `mawk -f sliding.awk "$LOG"`),
		oursAs:  `jq -r '"\(.window_end | fromdate) \(.n) \(.total + 0)"'`,
		peersAs: `sort -n`,
	}.run(b, box)

	// The sliding window has 306,000 rows, and the tumbling one 84. One that tumbles each second has nearly as many.
	contest{
		work: "1 h sliding by 1 s",
		ours: sliding + ` | ss-sink`,
		peers: []peer{
			{"tumbling 1 h", tumbling + ` | ss-sink`, timeRatio},
			{"tumbling 1 s", windows("--size 1s") + ` | ss-sink`, timeRatio},
		},
	}.race(b, box)
	// With no sink, nothing carries or prints the rows. They are still made, so this errs against the sliding window.
	contest{
		work:  "1 h sliding by 1 s, rows dropped",
		ours:  sliding,
		peers: []peer{{"tumbling 1 h", tumbling, timeWithin(3)}},
	}.race(b, box)
}
