package e2e

import (
	"fmt"
	"strings"
	"time"

	"shellstreaming/internal/link/linktest"
	"shellstreaming/internal/queue/jetstream/natstest"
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
	{"state-into-hubs", func(c *chaos) func() { return chaosStateIntoQueue(c, chaosHubs(c)) }},
	{"daemons", chaosDaemons},
	{"logrotate", chaosLogrotate},
	{"full-disk", chaosFullDisk},
	{"on-jetstream", func(c *chaos) func() {
		return pick(c, chaosPool, chaosWindows, chaosStateIntoQueue, chaosAnswersBehindQueue, chaosAnswersIntoQueue)(c, chaosNATS(c))
	}},
	{"compressed", chaosCompressed},
	{"answers", chaosAnswers},
	{"answers-behind-hubs", func(c *chaos) func() { return chaosAnswersBehindQueue(c, chaosHubs(c)) }},
	{"answers-into-hubs", func(c *chaos) func() { return chaosAnswersIntoQueue(c, chaosHubs(c)) }},
	{"hosts", chaosHosts},
	{"state-on-hosts", chaosStateOnHosts},
}

// chaosSameFiles adds a job that writes into the folder disk/got, and returns the check that it holds just these files.
func chaosSameFiles(c *chaos, script string, want map[string]string) func() {
	c.box.Expect(0, "mkdir want disk/got")
	for name, text := range want {
		c.box.Write("want/"+name, text)
	}
	c.add("job", script)
	return func() { c.box.Expect(0, "diff -r want disk/got | head") }
}

func chaosState(c *chaos) func() {
	source, events, rejects := chaosInput(c, true)
	stages, events := chaosStateless(c, events)
	form := pick(c, "", "-r", "--to csv")
	windows, want := "", written([]group{{events: events}}, false, form)
	if c.IntN(3) > 0 {
		windows, want = chaosWindow(c, events, form)
	}
	c.box.Write("rejected", rejects)
	check := chaosSameFiles(c, source+" --state disk/state --rejects disk/rejects | "+stages+windows+"ss-sink "+form+" disk/got/out", map[string]string{"out": want})
	return func() {
		check()
		c.box.Expect(0, `sed 's/.*"record":"\([^"]*\)".*/\1/' disk/rejects | diff rejected -`)
	}
}

func chaosBranches(c *chaos) func() {
	source, events, _ := chaosInput(c, false)
	stages, events := chaosStateless(c, events)
	copies := pick(c, "", "--copy ")
	first := filter(events, func(e event) bool { return e.k < "k2" })
	second := filter(events, func(e event) bool { return e.n%3 == 0 && (copies != "" || e.k >= "k2") })
	third := filter(events, func(e event) bool { return copies != "" || e.k >= "k2" && e.n%3 != 0 })

	want := map[string]string{}
	for key, own := range byKey(second, true) {
		want["out-"+key] = written([]group{{events: own}}, false, "")
	}
	var left, right string
	left, want["out"] = chaosWindow(c, first, "")
	right, want["out2"] = chaosWindow(c, third, "")
	c.box.Write("left", "#!/bin/bash\nset -o pipefail\n"+left+"ss-sink disk/got/out\n")
	c.note("left: %s", left)
	return chaosSameFiles(c, source+" --state state | "+stages+"ss-split "+copies+
		`--if 'k < "k2"' -o exec:./left --if 'n % 3 == 0' -o 'exec:ss-sink "disk/got/out-{k}"' --if true | `+right+"ss-sink disk/got/out2", want)
}

// chaosHubs starts two joined hubs, and returns what puts a script on one of them.
func chaosHubs(c *chaos) (somewhere func(string) string) {
	home := fmt.Sprint("127.0.0.1:", FreePort(c.t))
	proxy := linktest.Start(c.t, home, linktest.Network{})
	c.box.Expect(0, "umask 077; ss-hub keygen >secret")
	c.box.Setenv("SS_SECRET_FILE", c.box.Path("secret"))
	c.box.Setenv("Q", "ss:")
	on := func(hub int, script string) string {
		return fmt.Sprintf("export SS_HUB=$XDG_RUNTIME_DIR/hub%d; %s", hub, script)
	}
	for i, link := range []string{"--listen " + home, "--join " + proxy.Addr()} {
		c.add(fmt.Sprint("hub", i), on(i, fmt.Sprintf("ss-hub --dir disk/hub%d --lease %v --max-deliveries 1000 %s", i, chaosLease, link))).server = true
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

// chaosPool gives each result once, in order, though its source is restarted too.
func chaosPool(c *chaos, somewhere func(string) string) func() {
	source, events, _ := chaosInput(c, false)
	work, events := chaosStateless(c, events)
	work += "ss-shell -j 2 -- sed s/k/K/ | "
	c.box.Write("want", strings.ReplaceAll(written([]group{{events: events}}, false, "-r"), "k", "K"))
	state := pick(c, "", " --state state")
	c.add("source", somewhere(source+state+" | ss-route -o ${Q}work")).spared = state == ""
	for i := range 2 + c.IntN(2) {
		c.add(fmt.Sprint("worker", i), somewhere("ss-route -i ${Q}work --prefetch "+pick(c, "auto", "1", "16")+" | "+work+"ss-route -o ${Q}done"))
	}
	c.add("sink", somewhere("ss-route -i ${Q}done --ordered | ss-sink -r got"))
	return func() { c.box.Expect(0, "test -s want && diff want got | head") }
}

// chaosWindows loses no window and splits none. Some may repeat.
func chaosWindows(c *chaos, somewhere func(string) string) func() {
	source, events, _ := chaosInput(c, false)
	work, want := chaosKeyedWindow(c, events)
	c.box.Write("want", want)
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

// chaosStateIntoQueue counts each record once, in windows behind a queue that a restarted source fills.
func chaosStateIntoQueue(c *chaos, somewhere func(string) string) func() {
	source, events, _ := chaosInput(c, false)
	stages, events := chaosStateless(c, events)
	work, want := chaosKeyedWindow(c, events)
	c.box.Write("want", want)
	source += " --state disk/state | " + stages
	if c.IntN(2) == 0 {
		c.add("source", somewhere(source+"ss-route -o ${Q}keys"))
		c.add("windows", somewhere("ss-route -i ${Q}keys | "+work+"ss-sink disk/got"))
	} else {
		c.add("source", somewhere(source+"ss-route --key k --partitions 2 -o ${Q}keys"))
		for i := range 2 {
			c.add(fmt.Sprint("partition", i), somewhere(fmt.Sprintf("ss-route -i ${Q}keys/%d | %sss-sink disk/got%[1]d", i, work)))
		}
	}
	return func() { c.box.Expect(0, "test -s want && sort disk/got* | diff - <(sort want) | head") }
}
