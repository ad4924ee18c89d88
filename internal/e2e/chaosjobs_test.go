package e2e

import (
	"fmt"
	"strings"
	"time"

	"shellstreaming/internal/jetstream/natstest"
	"shellstreaming/internal/link/linktest"
)

const chaosLease = 2 * time.Second

// chaosJobs each set a round's parts up, and return the check of their result.
var chaosJobs = []struct {
	name string
	plan func(c *chaos) (check func())
}{
	{"state", chaosState},
	{"pool-on-hubs", func(c *chaos) func() { return chaosPool(c, chaosHubs(c)) }},
	{"windows-on-hubs", func(c *chaos) func() { return chaosWindows(c, chaosHubs(c)) }},
	{"state-with-branches", chaosBranches},
	{"on-jetstream", func(c *chaos) func() { return pick(c, chaosPool, chaosWindows)(c, chaosNATS(c)) }},
}

// chaosInput writes two files of numbered records, a little out of order, and
// returns the source that reads them in about three seconds.
func chaosInput(c *chaos, bad bool) string {
	const records = 12000
	var text [2]strings.Builder
	for i := range records {
		t := fmt.Sprint(1700000000 + i + i/400*90 - c.IntN(20))
		if bad && c.IntN(500) == 0 {
			t = "never"
		}
		fmt.Fprintf(&text[2*i/records], "%s k%d %d\n", t, c.IntN(5), i)
	}
	c.box.Write("a.txt", text[0].String())
	c.box.Write("b.txt", text[1].String())
	c.box.Expect(0, "gzip a.txt")
	return "ss-source --columns t:time,k,n:int ${RATE---rate 4000} a.txt.gz b.txt"
}

// chaosStateless returns some stages that keep the format, each with a pipe after it.
func chaosStateless(c *chaos) (stages string) {
	for range c.IntN(3) {
		stages += pick(c,
			"ss-split --if 'n % 7 != 0'",
			"ss-shell --format same -j 2 -- grep -v 99",
			"ss-shell --format same --daemon -j 2 -- cat",
			"ss-route",
		) + " | "
	}
	return stages
}

func chaosWindow(c *chaos) string {
	return "ss-window " + pick(c,
		"--size 70", "--size 90 --slide 40 --key k", "--time t --size 5m", "--time t --size 10m --key k",
		"--time t --size 10m --slide 4m", "--time t --gap 50s --key k", "--size 500 --sort n:desc",
	) + " | " + pick(c, "", "ss-shell -j 2 -- cksum | ")
}

// chaosSameFiles runs a job that writes to $OUT, calmly, and returns the check that the disturbed one wrote the same.
func chaosSameFiles(c *chaos, script string) func() {
	c.box.Expect(0, "mkdir want got; export RATE= OUT=want STATE=; "+script)
	c.add("job", "export OUT=got STATE='--state state'; "+script)
	return func() { c.box.Expect(0, `test -n "$(cat want/out*)" && diff -r want got | head`) }
}

func chaosState(c *chaos) func() {
	return chaosSameFiles(c, chaosInput(c, true)+" $STATE --rejects $OUT/rejects | "+chaosStateless(c)+
		pick(c, "", chaosWindow(c), chaosWindow(c))+"ss-sink "+pick(c, "", "-r ", "--to csv ")+"$OUT/out")
}

func chaosBranches(c *chaos) func() {
	c.box.Write("left", "#!/bin/bash\nset -o pipefail\n"+chaosWindow(c)+"ss-sink $OUT/out\n")
	c.note("left: %s", c.box.Read("left"))
	return chaosSameFiles(c, chaosInput(c, false)+" $STATE | "+chaosStateless(c)+
		"ss-split "+pick(c, "", "--copy ")+`--if 'k < "k2"' -o exec:./left --if 'n % 3 == 0' -o 'exec:ss-sink "$OUT/out-{k}"' --if true | `+
		chaosWindow(c)+"ss-sink $OUT/out2")
}

// chaosHubs starts two joined hubs, and returns what puts a script on one of them.
func chaosHubs(c *chaos) (somewhere func(string) string) {
	home := fmt.Sprint("127.0.0.1:", FreePort(c.t))
	proxy := linktest.Start(c.t, home, linktest.Shape{})
	c.box.Expect(0, "umask 077; ss-hub keygen >secret")
	c.box.Setenv("SS_SECRET_FILE", c.box.Path("secret"))
	c.box.Setenv("Q", "ss:")
	on := func(hub int, script string) string {
		return fmt.Sprintf("export SS_HUB=$XDG_RUNTIME_DIR/hub%d; %s", hub, script)
	}
	for i, link := range []string{"--listen " + home, "--join " + proxy.Addr()} {
		c.add(fmt.Sprint("hub", i), on(i, fmt.Sprintf("ss-hub --dir hub%d --lease %v --max-deliveries 1000 %s", i, chaosLease, link))).server = true
	}
	c.faults = append(c.faults, func() (string, bool) {
		proxy.Drop()
		return "link dropped", false
	}, func() (string, bool) {
		proxy.Cut()
		defer proxy.Restore()
		time.Sleep(pick(c, 300*time.Millisecond, chaosLease+500*time.Millisecond))
		return "link was cut", false
	})
	return func(script string) string { return on(c.IntN(2), script) }
}

func chaosNATS(c *chaos) (somewhere func(string) string) {
	cluster := natstest.Start(c.t, 3)
	c.box.Setenv("Q", cluster.URL()+"/")
	c.box.Setenv("SS_NATS_LEASE", chaosLease.String())
	c.box.Setenv("SS_NATS_MAX_DELIVERIES", "1000")
	// Only ever the same node, since a cluster of three needs two.
	node := c.IntN(3)
	c.faults = append(c.faults, func() (string, bool) {
		cluster.Restart(node)
		return fmt.Sprint("killed node ", node), true
	})
	return func(script string) string { return script }
}

// chaosPool gives each result once, in order; or at least once, if its source is restarted too.
func chaosPool(c *chaos, somewhere func(string) string) func() {
	source, work := chaosInput(c, false), chaosStateless(c)+"ss-shell -j 2 -- sed s/k/K/ | "
	c.box.Expect(0, "RATE=; "+source+" | "+work+"ss-sink -r want")
	restarts := c.IntN(3) == 0
	if restarts {
		source += " --state state"
	}
	c.add("source", somewhere(source+" | ss-route -o ${Q}work")).spared = !restarts
	for i := range 2 + c.IntN(2) {
		c.add(fmt.Sprint("worker", i), somewhere("ss-route -i ${Q}work --prefetch "+pick(c, "auto", "1", "16")+" | "+work+"ss-route -o ${Q}done"))
	}
	c.add("sink", somewhere("ss-route -i ${Q}done --ordered | ss-sink -r got"))
	return func() {
		if restarts {
			c.box.Expect(0, "sort -u got | diff - <(sort want) | head")
		} else {
			c.box.Expect(0, "test -s want && diff want got | head")
		}
	}
}

// chaosWindows loses no window and splits none. Some may repeat.
func chaosWindows(c *chaos, somewhere func(string) string) func() {
	source := chaosInput(c, false)
	work := "ss-window --key k --sort n --time t " + pick(c, "--size 5m", "--size 10m --slide 4m", "--gap 50s") + " | ss-shell -- cksum | "
	c.box.Expect(0, "RATE=; "+source+" | "+work+"ss-sink want")
	c.add("source", somewhere(source+" | ss-route --key k --partitions 2 -o ${Q}keys")).spared = true
	toQueue := c.IntN(2) == 0
	for i := range 2 {
		tail := fmt.Sprint("ss-sink got", i)
		if toQueue {
			tail = "ss-route -o ${Q}done"
		}
		for standby := range 1 + c.IntN(2) {
			c.add(fmt.Sprint("partition", i, "/", standby), somewhere(fmt.Sprintf("ss-route -i ${Q}keys/%d | %s%s", i, work, tail)))
		}
	}
	if toQueue {
		c.add("sink", somewhere("ss-route -i ${Q}done | ss-sink got"))
	}
	return func() { c.box.Expect(0, "test -s want && sort -u got* | diff - <(sort want) | head") }
}
