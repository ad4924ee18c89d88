package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// farWork is a command that answers each line with itself, and notes it in ran.HOST. It
// holds the answer back while there is a file hold.HOST, in its folder or the one above.
const farWork = `#!/bin/bash
while read -r n; do
	echo "$n" >>ran.$SS_HOST
	while [ -e hold.$SS_HOST ] || [ -e ../hold.$SS_HOST ]; do sleep 0.1; done
	echo "$n"
done
`

// farForms are the ways to run farWork that can share records among hosts.
var farForms = map[string]string{
	"handfuls": `ss-shell $HOSTS -- ../work`,
	"windows":  `ss-window --size 3 | ss-shell $HOSTS -- ../work`,
	"each":     `ss-shell $HOSTS --each -c 'echo $1 | ../work'`,
	"files":    `ss-shell $HOSTS -c '../work <"$SS_IN" >"$SS_OUT"'`,
	"daemon":   `ss-shell $HOSTS --daemon -- ../work`,
	"marker":   `ss-shell $HOSTS --daemon --marker END --rejects bad -- ../work`,
}

// farStartForms starts a job in each form, in a folder of the form's name, and waits until h0 and h1 both
// hold work of each. The jobs have been sent the records up to 30, and their input is still open.
func farStartForms(box *Sandbox) map[string]*Job {
	box.t.Helper()
	box.Write("work", farWork)
	box.Setenv("HOSTS", "-S h0,h1")
	box.Expect(0, "touch hold.h0 hold.h1")
	jobs := map[string]*Job{}
	for form, stages := range farForms {
		jobs[form] = box.Start(fmt.Sprintf(`trap : INT; mkdir -m 777 %s && cd %[1]s && ss-source --batch 3 | %s | ss-sink -r`, form, stages))
		jobs[form].Send(shellLines(1, 30))
	}
	for form, job := range jobs {
		job.Await("work on both hosts", func() bool { return box.Read(form+"/ran.h0") != "" && box.Read(form+"/ran.h1") != "" })
	}
	return jobs
}

// farFeedUntil sends the records after last, one at a time, until cond holds. It returns the last that it sent.
func farFeedUntil(job *Job, last int, what string, cond func() bool) int {
	job.box.t.Helper()
	job.Await(what, func() bool {
		if strings.HasSuffix(job.Stdout(), fmt.Sprintln(last)) {
			job.Send(shellLines(last+1, last+6))
			last += 6
		}
		return cond()
	})
	return last
}

// No job has --retries, so a try that was counted would fail it, or give a reject.
func TestFarWorkOfALostHostGoesToTheOthers(t *testing.T) {
	t.Parallel()
	for fate, lose := range map[string]func(*Hosts, int){"killed": (*Hosts).Kill, "silent": (*Hosts).Cut} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			box, hosts := farHosts(t, 2)
			jobs := farStartForms(box)
			lose(hosts, 1)
			box.Expect(0, "rm hold.h0")
			for _, job := range jobs {
				job.AwaitStdout(shellLines(1, 30))
				if farMentions(job.Stderr(), "h1") != 1 {
					job.fail("want one report")
				}
			}
			// A host that is still cut off must clean up by itself.
			Eventually(t, "h1 to be idle", func() bool { return len(hosts.Processes(1)) == 0 })
			if left := hosts.TempFiles(1); fate == "silent" && len(left) > 0 {
				t.Errorf("left on h1: %q", left)
			}

			box.Expect(0, "rm hold.h1 */ran.h1")
			hosts.Restore(1)
			for form, job := range jobs {
				last := farFeedUntil(job, 30, "work on h1 again", func() bool { return box.Read(form+"/ran.h1") != "" })
				job.CloseStdin()
				if r := job.Expect(0); r.Stdout != shellLines(1, last) || box.Read(form+"/bad") != "" {
					t.Errorf("%s: %v", form, r)
				}
			}
		})
	}
}

func TestFarHostThatIsDownIsCalledAgain(t *testing.T) {
	t.Parallel()
	box, hosts := farHosts(t, 2)
	box.Write("work", farWork)
	box.Write("counted", "#!/bin/sh\n$REAL_SSH \"$@\" || { status=$?; echo >>refused; exit $status; }\n")
	hosts.Kill(1)
	job := box.Start(`ss-source | REAL_SSH=$SS_SSH SS_SSH=./counted ss-shell -S h0,h1 -- ./work | ss-sink -r`)
	job.Send("1\n")
	job.AwaitStderr("h1")
	calls := len(box.Read("refused"))
	job.Await("another call", func() bool { return len(box.Read("refused")) > calls })
	job.AwaitStdout("1\n")
	if farMentions(job.Stderr(), "h1") != 1 || !strings.Contains(job.Stderr(), "refused") && hosts.Apart() {
		job.fail("want one report, with its reason")
	}
	hosts.Restore(1)
	last := farFeedUntil(job, 1, "work on h1", func() bool { return box.Read("ran.h1") != "" })
	job.CloseStdin()
	if r := job.Expect(0); r.Stdout != shellLines(1, last) {
		t.Error(r)
	}
}

func TestFarJobFailsWithNoHostLeft(t *testing.T) {
	t.Parallel()
	box, hosts := farHosts(t, 2)
	jobs := farStartForms(box)
	for form, options := range map[string]string{"stream": "--stream", "stateful": "--daemon --stateful"} {
		job := box.Start(fmt.Sprintf(`mkdir -m 777 %s && cd %[1]s && ss-source | ss-shell -S h1 %s -- ../work | ss-sink -r`, form, options))
		job.Send("1\n")
		job.Await("work on h1", func() bool { return box.Read(form+"/ran.h1") != "" })
		jobs[form] = job
	}
	hosts.Kill(0)
	hosts.Kill(1)
	jobs["late"] = box.Start(`seq 3 | ss-source | ss-shell -S h0,h1 -- cat | ss-sink -r`)
	for form, job := range jobs {
		if r := job.Wait(); r.Status == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, "h1") || box.Read(form+"/bad") != "" {
			t.Errorf("%s: %v", form, r)
		}
	}
	if r := jobs["stateful"].Wait(); strings.Contains(r.Stderr, "done again") {
		t.Error(r)
	}
}

func TestFarHostsFileChangesInMidJob(t *testing.T) {
	t.Parallel()
	box, hosts := farHosts(t, 2)
	box.Write("work", farWork)
	box.Write("hosts", "h0\n")
	box.Write("hold.h0", "")
	job := box.Start(`ss-source | ss-shell --hosts-file hosts --each -c 'echo $1 | ./work' | ss-sink -r`)
	job.Send(shellLines(1, 10))
	box.Await("test -s ran.h0")
	box.Append("hosts", "h1\n")
	box.Await("grep -qx 10 ran.h1")

	// An editor replaces the file. The host that leaves has a record in hand.
	box.Expect(0, "echo h1 >new; mv new hosts; rm hold.h0")
	job.Await("h0 to be left", func() bool { return len(hosts.Processes(0)) == 0 })
	box.Expect(0, "rm ran.h0")
	job.Send(shellLines(11, 20))
	job.AwaitStdout("20\n")
	if ran := box.Read("ran.h0"); ran != "" {
		t.Errorf("h0 has left, and yet ran %q", ran)
	}

	// The file is missing or empty for a moment while it is saved.
	box.Expect(0, "rm hosts")
	job.Send("21\n")
	job.AwaitStdout("21\n")
	box.Write("hosts", "h0\n")
	last := farFeedUntil(job, 21, "work on h0 again", func() bool { return box.Read("ran.h0") != "" })
	job.CloseStdin()
	if r := job.Expect(0); r.Stdout != shellLines(1, last) {
		t.Error(r)
	}
	hosts.AwaitClean()
}

func TestFarHostsFileAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 1)
	const meet = `touch met.$SS_HOST.$SS_SLOT; until [ $(ls met.* | wc -l) = 3 ]; do sleep 0.05; done; echo $SS_HOST`
	const job = `rm -f met.*; seq 3 | ss-source | ss-shell --hosts-file hosts --each -c '` + meet + `' | ss-sink -r | sort`
	for _, text := range []string{
		"\ufeff2/h0\r\n\r\n:",
		"# the cluster\n  2/h0 \t\n#h1\n: # this one\n",
		"\xff\xfe2\x00/\x00h\x000\x00\r\x00\n\x00:\x00\r\x00\n\x00",
	} {
		box.Write("hosts", text)
		farWant(box, job, ":\nh0\nh0\n")
	}
	for text, place := range map[string]string{"": "hosts", "h0\nmany/h1\n": "hosts:2", "h0\n-V\n": "hosts:2"} {
		box.Write("hosts", text)
		if r := box.Expect(2, `ss-shell --hosts-file hosts -- cat < <(echo 1 | ss-source) >/dev/null`); !strings.Contains(r.Stderr, place) {
			t.Errorf("%q: %v", text, r)
		}
	}
}

func TestFarNothingIsLeft(t *testing.T) {
	t.Parallel()
	for ending, end := range map[string]func(*Sandbox, *Job){
		"the end": func(box *Sandbox, job *Job) {
			box.Expect(0, "rm -f hold.*")
			job.CloseStdin()
			job.Expect(0)
		},
		"Ctrl-C": func(box *Sandbox, job *Job) {
			// The links must outlive the first signal, so that the commands can finish.
			job.Signal(syscall.SIGINT)
			job.AwaitStderr("ss-shell: ")
			box.Expect(0, "rm -f hold.*")
			if r := job.Wait(); !strings.HasPrefix(r.Stdout, "1\n") || farMentions(r.Stderr, "h1") > 0 {
				job.fail("want the answers in hand")
			}
		},
		"Ctrl-C twice": func(_ *Sandbox, job *Job) {
			job.Await("the end", func() bool { job.Signal(syscall.SIGINT); return !job.Running() })
		},
		"kill -9 of all": func(_ *Sandbox, job *Job) { job.Signal(syscall.SIGKILL) },
		"kill -9 of ss-shell": func(box *Sandbox, job *Job) {
			for _, p := range box.Processes("ss-shell") {
				if group, _ := syscall.Getpgid(p.Pid); group == job.Pid() {
					box.check(syscall.Kill(p.Pid, syscall.SIGKILL))
				}
			}
		},
	} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			box, hosts := farHosts(t, 2)
			box.Write("work", farWork)
			box.Expect(0, "touch hold.h0 hold.h1")
			// Each command has temporary files, and a child that it does not wait for, which shrugs off polite signals.
			job := box.Start(`trap : INT; ss-source | ss-shell -S h0,h1 --each -c '
				(trap "" HUP INT TERM; exec sleep 600) &>/dev/null &
				./work <"$SS_IN" >"$SS_OUT"' | ss-sink -r`)
			job.Send("1\n2\n")
			box.Await("test -s ran.h0 && test -s ran.h1")
			end(box, job)
			hosts.AwaitClean()
			Eventually(t, "every ssh to end", func() bool { return len(box.Processes("ssh")) == 0 })
		})
	}
}

// If it were left to the next run, its answer would come behind those of later records.
func TestFarWorkOfALostHostIsDoneAfterASignal(t *testing.T) {
	t.Parallel()
	box, hosts := farHosts(t, 2)
	box.Write("work", farWork)
	box.Expect(0, "seq 3 >in; touch hold.h0 hold.h1")
	job := box.Start(`trap : INT; ss-source --state state in | ss-shell -S h0,h1 --each -c 'echo $1 | ./work' | ss-sink -r got`)
	job.Await("work on both hosts", func() bool { return box.Read("ran.h0") != "" && box.Read("ran.h1") != "" })
	first := 0
	if box.Read("ran.h0") != "1\n" {
		first = 1
	}
	job.Signal(syscall.SIGINT)
	job.AwaitStderr("starting no more")
	hosts.Kill(first)
	box.Expect(0, "rm hold.*")
	job.Expect(130)
	if box.Read("got") != "1\n2\n" {
		t.Errorf("got %q", box.Read("got"))
	}
}
