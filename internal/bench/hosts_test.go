package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// In these benchmarks every time includes the logins, made with ssh's default key exchange, unless its row says
// otherwise. The hosts share this machine's cores, and the CPU times leave out what was used on them.

// hostsSandbox makes n hosts that have the binary already. $HOSTS lists them.
func hostsSandbox(b *testing.B, n int) (*e2e.Sandbox, *e2e.Hosts) {
	e2e.Needs(b, "parallel")
	box := e2e.New(b)
	hosts := e2e.NewSSHHosts(box, n)
	var names []string
	for i := range n {
		names = append(names, fmt.Sprint("h", i))
	}
	box.Setenv("HOSTS", strings.Join(names, ","))
	box.Setenv("PARALLEL_HOME", box.Dir)
	// If its --ssh is more than one word, parallel shares no connection, and does not say so.
	box.Write("ssh", "#!/bin/sh\nexec $SS_SSH \"$@\"\n")
	box.Expect(0, `for host in ${HOSTS//,/ }; do echo | ss-source | ss-shell -S $host -- cat | ss-sink & done; wait`)
	return box, hosts
}

// parallelOnHosts has two jobs on each of three hosts. Told their number, it need not ask the hosts for their cores.
const parallelOnHosts = `parallel --ssh ./ssh -M -S 2/h0,2/h1,2/h2 -k `

func BenchmarkHostsFirstResult(b *testing.B) {
	box, _ := hostsSandbox(b, 3)
	// The clock stops at the first line. The rest of the run must end before the next one starts.
	first := func(script string) string {
		return `: >running; read -r line < <(` + script + `; rm running); echo "$line"`
	}
	for _, hosts := range []string{"h0", "h0,h1,h2"} {
		c := contest{
			work:   "the first result, -S " + hosts,
			before: `while [ -e running ]; do sleep 0.05; done`,
			ours:   first(`echo 1 | ss-source | ss-shell -S ` + hosts + ` -j 2 --each -- echo | ss-sink -r`),
			peers:  []peer{{"ssh h0 true", `$SS_SSH h0 true && echo 1`, timeWithin(1.3)}},
		}
		if hosts != "h0" {
			c.peers = append(c.peers, peer{"parallel -M", first(`echo 1 | ` + parallelOnHosts + `echo`), timeRatio})
		}
		c.run(b, box)
	}
}

func BenchmarkHostsEach(b *testing.B) {
	box, hosts := hostsSandbox(b, 3)
	contest{
		work:  "1,000 echos on three hosts",
		ours:  `seq 1000 | ss-source | ss-shell -S $HOSTS -j 2 --each -- echo | ss-sink -r`,
		peers: []peer{{"parallel -M", `seq 1000 | ` + parallelOnHosts + `echo`, faster(20)}},
	}.run(b, box)
	if logins := hosts.Logins(0); logins > 20*runs() {
		b.Fatalf("%d logins on one host: the connections were not shared", logins)
	}
}

func BenchmarkHostsGrep(b *testing.B) {
	box, _ := hostsSandbox(b, 3)
	box.Setenv("LOG", accessLog(b))
	c := contest{work: "grep -F on three hosts", ours: `ss-source "$LOG" | ss-shell -S $HOSTS -j 2 -- grep -F POST | ss-sink -r`}
	var best peer
	least := time.Hour
	// At the largest size, each of the six jobs gets one block.
	for _, size := range []string{"2M", "5M", "10M", "20M", "41M"} {
		p := peer{"parallel -M --pipe --block " + size, parallelOnHosts + `--pipe --block ` + size + ` grep -F POST <"$LOG"`, faster(2)}
		if took := min(c.once(box, p, "/dev/null").Elapsed, c.once(box, p, "/dev/null").Elapsed); took < least {
			best, least = p, took
		}
	}
	c.peers = []peer{best, {"parallel -M --pipepart --block -1", parallelOnHosts + `--pipepart --block -1 -a "$LOG" grep -F POST`, timeRatio}}
	c.run(b, box)
}

func BenchmarkHostsSlowLinks(b *testing.B) {
	box, hosts := hostsSandbox(b, 3)
	box.Setenv("LOG", accessLog(b))
	for i := range 3 {
		hosts.Slow(i, 100e6/8)
	}
	grep := parallelOnHosts + `--pipe --block 41M grep -F POST <"$LOG"`
	contest{
		work:  "grep -F on three hosts, 100 Mbit/s each",
		ours:  `ss-source "$LOG" | ss-shell -S $HOSTS -j 2 -- grep -F POST | ss-sink -r`,
		peers: []peer{{"parallel -M --pipe", grep, timeRatio}, {"the same, with ssh -C", `SS_SSH="$SS_SSH -C" ` + grep, timeRatio}},
	}.run(b, box)
}

// BenchmarkHostsDaemons gives each host 20 s of work. One row counts from the command line, with
// the logins. The other counts what is done once the last host has begun, as a long job would see it.
func BenchmarkHostsDaemons(b *testing.B) {
	const most, each = 16, 400
	box, hosts := hostsSandbox(b, most)
	hosts.ShareFolder()
	// The pause is a read that times out, so that two cores need not start 320 sleeps a second.
	box.Write("model", `#!/bin/bash
exec 3<> <(:) 4>began.$SS_HOST
while read -r n; do echo $EPOCHREALTIME >&4; read -t 0.05 -u 3; echo $n; done
`)
	rates := func(n int, list string) (whole, steady float64) {
		r := box.Expect(0, fmt.Sprintf(`rm -f began.*; seq %d | ss-source | ss-shell -S %s --daemon -- ./model | ss-sink -r | cmp - <(seq %[1]d)`, n*each, list))
		end := float64(time.Now().UnixMicro()) / 1e6
		times := func(command string) (all []float64) {
			for _, word := range strings.Fields(box.Output(command)) {
				all = append(all, must(strconv.ParseFloat(word, 64))(b))
			}
			return all
		}
		allBusy := slices.Max(times(`head -qn 1 began.*`))
		later := slices.DeleteFunc(times(`cat began.*`), func(at float64) bool { return at < allBusy })
		return float64(n*each) / r.Elapsed.Seconds(), float64(len(later)) / (end - allBusy)
	}
	oneWhole, oneSteady := rates(1, "h0")
	whole, steady := rates(most, "$HOSTS")
	compare := func(counted string, all, one float64) {
		report(b, row{"a 50 ms daemon on 16 hosts, " + counted, fmt.Sprintf("%.1f a second", all), fmt.Sprintf("one host %.1f", one), all / one, faster(15)})
	}
	compare("with the logins", whole, oneWhole)
	compare("after the logins", steady, oneSteady)
}
