package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// chaosHosts gives the command's own output in one go, while all hosts but one come and go.
func chaosHosts(c *chaos) func() {
	hosts := chaosFailingHosts(c, 2)
	source, stages := chaosWorkOnHosts(c)
	c.add("job", source+" in | "+stages+" | ss-sink -r >got").spared = true
	return func() { chaosCheckHosts(c, hosts) }
}

// chaosStateOnHosts gives it too, though every host may be down, and the pipeline itself is killed.
func chaosStateOnHosts(c *chaos) func() {
	hosts := chaosFailingHosts(c, 3)
	source, stages := chaosWorkOnHosts(c)
	c.add("job", source+" --state disk/state in | "+stages+" | ss-sink -r got")
	return func() { chaosCheckHosts(c, hosts) }
}

// chaosFailingHosts makes three hosts, of which the first so many are cut, killed and restored.
func chaosFailingHosts(c *chaos, failing int) *Hosts {
	hosts := NewSSHHosts(c.box, 3)
	down := make([]bool, failing)
	c.change = func() {
		i := c.IntN(failing)
		switch {
		case down[i]:
			hosts.Restore(i)
			c.note("restored h%d", i)
		case len(hosts.Processes(i)) == 0 || c.IntN(3) == 0:
			// A host that was always down, or never called, would have no work to lose.
			return
		case c.IntN(2) == 0:
			hosts.Cut(i)
			c.note("cut h%d", i)
		default:
			hosts.Kill(i)
			c.kills++
			c.note("killed h%d", i)
			// Nothing that is killed can remove its files. A restart of the host would.
			c.box.Expect(0, "rm -rf "+hosts.TempDir(i)+"/*")
		}
		down[i] = !down[i]
	}
	c.calm = func() {
		// Now and then a host stays down, and if it is cut, the job must wait out its silence.
		abandoned := -1
		if c.IntN(4) == 0 {
			abandoned = slices.Index(down, true)
		}
		for i := range down {
			if i != abandoned {
				hosts.Restore(i)
			}
		}
	}
	return hosts
}

// chaosWorkOnHosts writes the files in and want. It returns a source that takes about four
// seconds to read the first, and stages that make the second of it on the hosts.
func chaosWorkOnHosts(c *chaos) (source, stages string) {
	Needs(c.t, "perl")
	// The pauses keep the hosts busy, so that most blows hit work in hand.
	const (
		edit   = `sed s/1/one/`
		daemon = `perl -pe 'select undef, undef, undef, 0.02 unless $. % 40; s/1/one/'`
	)
	type form struct {
		records       int
		stages, alone string
	}
	f := pick(c,
		form{12000, `ss-shell HOSTS -c 'sleep 0.05; ` + edit + `'`, edit},
		form{12000, `ss-shell HOSTS --spares 1 -c 'grep -a 7; sleep 0.05'`, `grep -a 7`},
		form{12000, `ss-shell HOSTS -c '` + edit + ` <"$SS_IN" >"$SS_OUT"; sleep 0.05'`, edit},
		form{12000, `ss-window --size 100 | ss-shell HOSTS -c 'tac; sleep 0.05'`, `split -l 100 --filter tac`},
		form{12000, `ss-shell HOSTS --daemon -- ` + daemon, edit},
		form{12000, `ss-shell HOSTS --daemon --marker END -- ` + daemon, edit},
		form{12000, `ss-shell HOSTS --daemon --reply END -- sed 'p; a END'`, `sed p`},
		form{200, `ss-shell HOSTS --each -c 'echo "$1"; sleep 0.05; echo "$1"'`, `sed p`},
	)
	var in strings.Builder
	for n := range f.records {
		fmt.Fprintf(&in, "%d \xff\t'é %s\n", n, c.padding(n))
	}
	c.box.Write("in", in.String())
	c.box.Expect(0, f.alone+" <in >want")
	return c.source("", f.records/4), strings.Replace(f.stages, "HOSTS", "-S h0,h1,h2 -j "+pick(c, "1", "2", "1:3"), 1)
}

func chaosCheckHosts(c *chaos, hosts *Hosts) {
	c.box.Expect(0, "test -s want && cmp want got")
	hosts.AwaitClean()
}
