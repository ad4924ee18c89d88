package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// A host that fails at once is always free, and so would get nearly all the records.
func TestFarHostOnWhichEveryRunFails(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 2)
	// The good host waits for the bad one, so that the order of the logins decides nothing.
	box.Write("work", `#!/bin/bash
if [ $SS_HOST = h1 ]; then touch failed; exit $1; fi
until [ -e failed ]; do sleep 0.02; done
if [ $# = 2 ]; then echo $2; else cat; fi
`)
	for _, form := range []string{
		`--each -- ./work 127 {}`,
		`--each -j 3 --retries 1 -- ./work 1 {}`,
		`-- ./work 1`,
		`--rejects bad -c 'if [ $SS_HOST = h1 ]; then cat >/dev/null; fi; ./work 1'`,
		`--daemon -j 2 -- ./work 1`,
	} {
		r := box.Expect(0, `rm -f failed; seq 100 | ss-source | ss-shell -S h0,h1 `+form+` | ss-sink -r`)
		if n := farMentions(r.Stderr, "h1 gets little work"); r.Stdout != shellLines(1, 100) || n > 1 || n == 0 && strings.Contains(form, "127") {
			t.Errorf("%s: %v", form, r)
		}
	}

	// Without --retries, a record that has run must not run again.
	r := box.Expect(1, `rm failed; seq 100 | ss-source | ss-shell -S h0,h1 --each -- ./work 1 {} | ss-sink -r`)
	if done := strings.Count(r.Stdout, "\n"); done < 80 || done == 100 {
		t.Error(r)
	}
}

func TestFarCommandThatFailsOnEveryHost(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 2)
	box.Expect(0, "touch tries; chmod 666 tries")
	box.Write("orphan", "#!/no/such/interpreter\n")
	for _, form := range []string{`-- ./orphan`, `--each -- ./orphan`, `--daemon -- ./orphan`, `--daemon -c 'true; no-such-program'`} {
		job := box.Start(`exec ss-shell -S h0,h1,: ` + form + ` < <(ss-source) >/dev/null`)
		job.Send("1\n")
		if r := job.Expect(127); strings.Count(r.Stderr, "ss-shell:") != 1 {
			t.Errorf("%s: %v", form, r)
		}
	}

	// A bad first record gets its tries and no more, wherever they are.
	r := box.Expect(1, `seq 9 | ss-source | ss-shell -S h0,h1 --each --retries 2 -c '[ $1 != 1 ] || { echo try >>tries; exit 1; }; echo $1' | ss-sink -r`)
	if r.Stdout != shellLines(2, 9) || box.Read("tries") != "try\ntry\ntry\n" {
		t.Errorf("%v, after %q", r, box.Read("tries"))
	}
}

// A slot may stand for a GPU or a port.
func TestFarSlotsStayApartWhenAnEntryChanges(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 1)
	for _, host := range []string{"h0", ":"} {
		box.Expect(0, fmt.Sprintf("rm -f slots; touch hold; echo 1/%s >hosts", host))
		job := box.Start(`seq 6 | ss-source | ss-shell --hosts-file hosts --each -c '
			mkdir slot.$SS_SLOT || exit; echo $SS_SLOT >>slots
			while [ -e hold ]; do sleep 0.02; done; rmdir slot.$SS_SLOT; echo $1' | ss-sink -r`)
		box.Await("test -s slots")
		box.Write("hosts", "3/"+host)
		job.Await("the new slots", func() bool { return len(box.Read("slots")) == len("1\n2\n3\n") })
		box.Expect(0, "rm hold")
		if r := job.Expect(0); r.Stdout != shellLines(1, 6) || r.Stderr != "" {
			t.Error(r)
		}
	}
}

// Each record or answer here spends longer on the link than the command is allowed.
func TestFarSlowLinkIsNoTimeout(t *testing.T) {
	t.Parallel()
	Needs(t, "perl")
	box, hosts := farHosts(t, 1)
	farWant(box, `echo 1 | ss-source | ss-shell -S h0 -- cat | ss-sink -r`, "1\n") // this sends the binary
	hosts.Slow(0, 500_000)
	box.Expect(0, `{ head -c 1500000 /dev/urandom | base64 -w 0; echo; } >large`)
	size := box.Output(`wc -c <large`)
	farWant(box, `ss-source large | ss-shell -S h0 --timeout 2s --daemon -- perl -ne 'print length, "\n"' | ss-sink -r`, size)
	farWant(box, `echo 1 | ss-source | ss-shell -S h0 --timeout 2s --daemon -c 'while read -r _; do cat large; done' | ss-sink -r | wc -c`, size)
	farWant(box, `echo large | ss-source | ss-shell -S h0 --timeout 2s --each -- cat {} {} {} | ss-sink -r | uniq | wc -c`, size)
}

func TestFarCommandThatPrintsForEverTimesOut(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 1)
	for _, form := range []string{`-- yes`, `--daemon --marker END -c 'read -r _; yes'`} {
		if r := box.Run(`echo 1 | ss-source | ss-shell -S h0 --timeout 50ms ` + form + ` | ss-sink -r`); !strings.Contains(r.Stderr, "timed out") {
			t.Errorf("%s: %v", form, r)
		}
	}
}

func TestFarDaemonThatMisbehavesIsNamedWithItsHost(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 1)
	if r := box.Run(`seq 3 | ss-source | ss-shell -S h0 --daemon -- sed p | ss-sink -r`); !strings.Contains(r.Stderr, "on h0: sed printed an extra line") {
		t.Error(r)
	}
}

func TestFarSilenceAtTheEndIsNotBlamedOnTheDaemon(t *testing.T) {
	t.Parallel()
	box, hosts := farHosts(t, 1)
	job := box.Start(`ss-source | ss-shell -S h0 --daemon -- cat | ss-sink -r`)
	job.Send("1\n")
	job.AwaitStdout("1\n")
	hosts.Cut(0)
	job.CloseStdin()
	if r := job.Expect(0); strings.Contains(r.Stderr, "has not exited") {
		t.Error(r)
	}
}

func TestFarProcessThatHidesIsNotLeft(t *testing.T) {
	t.Parallel()
	Needs(t, "setsid")
	box, hosts := farHosts(t, 1)
	if !hosts.Apart() {
		t.Skip("on loopback, a host's processes are known only by their environment")
	}
	box.Write("hide", "#!/bin/sh\ntouch hidden\nexec sleep 600\n")
	farWant(box, `echo 1 | ss-source | ss-shell -S h0 -c '
		env -i setsid ./hide &>/dev/null & until [ -e hidden ]; do sleep 0.02; done; cat' | ss-sink -r`, "1\n")
	hosts.AwaitClean()
}
