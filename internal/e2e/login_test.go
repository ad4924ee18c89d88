package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// loginJob prints "ok" through these hosts.
func loginJob(hosts string) string {
	return "echo ok | ss-source | ss-shell -S " + hosts + " --each -- echo | ss-sink -r"
}

const loginCache = "far/.cache/shellstreaming"

// standInSSH makes $SS_SSH a script that runs its command here, with far/ as the home and far/bin first on a bare PATH.
// The command reads its stdin through $FILTER. That is far cheaper than a login, for the many cases of the cache.
func standInSSH(t *testing.T) *Sandbox {
	t.Helper()
	Needs(t, "setsid")
	box := New(t)
	box.Write("stand-in", `#!/bin/bash
unset XDG_CACHE_HOME
export HOME=$PWD/far PATH=$PWD/far/bin:/usr/bin:/bin
[ -z "$FILTER" ] || exec < <(eval "$FILTER")
printf 'Welcome, with no line end'
exec setsid -w sh -c "${!#}"
`)
	box.Expect(0, "mkdir -p far/bin; chmod +x stand-in")
	box.Setenv("SS_SSH", box.Path("stand-in"))
	return box
}

// loginFails requires a job to fail with this text among its messages.
func loginFails(box *Sandbox, script, want string) {
	box.t.Helper()
	if r := box.Run(script); r.Status == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, want) {
		box.t.Errorf("%s\n%s[want] %s", script, r, want)
	}
}

func TestLoginKeepsOneGoodCopy(t *testing.T) {
	t.Parallel()
	box := standInSSH(t)
	check := func(script string) {
		t.Helper()
		box.Expect(0, fmt.Sprintf(`set -e; cd %s; copy=$(echo *); %s; cd - >/dev/null; test "$(%s)" = ok`, loginCache, script, loginJob("a")))
		box.Expect(0, fmt.Sprintf(`cmp %s/* "$(command -v ss-shell)"`, loginCache))
	}
	box.Expect(0, loginJob("a,b,c")+" & "+loginJob("d,e")+" && wait $!") // all share the home
	box.Await(`test "$(ls -A ` + loginCache + ` | wc -l)" = 1`)
	box.Expect(0, "ls -ld "+loginCache+" | grep ^drwx------")
	box.Expect(0, "ln "+loginCache+"/* first")
	check("true")
	box.Expect(0, "test first -ef "+loginCache+"/*")
	check(`rm $copy; head -c 100000 $(command -v ss-shell) >$copy; chmod +x $copy`)
	check(`rm $copy; sed s/yamux/xumay/ $(command -v ss-shell) >$copy; chmod +x $copy`)
	check(`chmod -x $copy`)

	box.Expect(0, "cd "+loginCache+"; rm *; for i in 1 2 3 4 5; do touch -t 20200${i}010000 ss-shell-$i part-$i other; done")
	box.Expect(0, loginJob("a"))
	if left := box.Output("ls " + loginCache + " | grep -v '.\\{20\\}' | xargs"); left != "other ss-shell-3 ss-shell-4 ss-shell-5\n" {
		t.Errorf("beside the new copy, the cache holds %s", left)
	}
}

func TestLoginSendsTheProgramThatRuns(t *testing.T) {
	t.Parallel()
	box := standInSSH(t)
	box.Expect(0, `cp "$(command -v ss-shell)" mine; echo : >hosts`)
	job := box.Start(`ss-source | ./mine --hosts-file hosts --each -- echo | ss-sink -r`)
	job.Send("one\n")
	job.AwaitStdout("one")
	box.Expect(0, `rm mine; echo other >mine; echo a >>hosts`)
	box.Await(`cmp ` + loginCache + `/ss-shell-* "$(command -v ss-shell)"`)
	job.CloseStdin()
	job.Expect(0)
}

func TestLoginWhereNoCopyCanRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, setup, want string }{
		{"another processor", `printf '#!/bin/sh\necho Linux mips\n' >far/bin/uname; chmod +x far/bin/uname`, "a: it is Linux mips, and this ss-shell is for"},
		{"no folder", `touch far/.cache`, "far/.cache/shellstreaming: Not a directory; set XDG_CACHE_HOME"},
	} {
		t.Run(c.name, func(t *testing.T) {
			box := standInSSH(t)
			box.Expect(0, c.setup)
			loginFails(box, loginJob("a"), c.want)
			box.Expect(0, `printf '#!/bin/sh\nexec %s "$1" other\n' "$(command -v ss-shell)" >far/bin/ss-shell; chmod +x far/bin/ss-shell`)
			loginFails(box, loginJob("a"), c.want)
			box.Expect(0, `sed -i.old 's/other/"$2"/' far/bin/ss-shell; test "$(`+loginJob("a")+`)" = ok`)
		})
	}
}

func TestLoginToAnUnfitHome(t *testing.T) {
	t.Parallel()
	box := standInSSH(t)
	if box.Run("unshare -rm mount -t tmpfs none far").Status != 0 {
		t.Skip("cannot mount a file system")
	}
	for options, want := range map[string]string{"ro": "Read-only file system", "noexec": "it is mounted noexec", "size=1m": "No space left on device"} {
		box.Write("job", "mount -t tmpfs -o "+options+" none far; "+loginJob("a")+"; status=$?; find far -type f; exit $status")
		loginFails(box, "unshare -rm bash job", "shellstreaming: "+want+"; set XDG_CACHE_HOME")
	}
}

func TestLoginThatIsCutWhileSendingLeavesNothing(t *testing.T) {
	t.Parallel()
	box := standInSSH(t)
	box.Setenv("FILTER", "dd bs=4096 count=100 2>/dev/null; [ ! -e stall ] || { touch stalled; cat >/dev/null; }")
	loginFails(box, loginJob("a"), "before ss-shell had started")
	box.Write("stall", "")
	job := box.Start(loginJob("a"))
	box.Await("test -e stalled")
	box.Signal("ss-shell", syscall.SIGKILL)
	job.Wait()
	Eventually(t, "the far processes end", func() bool { return len(box.Processes("")) == 0 })
	box.Expect(0, `test -z "$(find far -type f)"`)
}

func TestLoginRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	box := New(t)
	hosts := NewSSHHosts(box, 1)
	loginFails(box, loginJob("nowhere"), "nowhere: ssh: connect to host")
	loginFails(box, "export SS_SSH=no-such-ssh; "+loginJob("h0"), "cannot run no-such-ssh")
	loginFails(box, loginJob("no-such-user@h0"), "the login was refused: Permission denied (publickey")
	hosts.Configure(0, "PasswordAuthentication yes")
	loginFails(box, `SS_SSH+=" -oBatchMode=no -oPubkeyAuthentication=no"; `+loginJob("h0"), `password:", and there is no terminal`)
	if log := hosts.Log(0); strings.Contains(log, "Failed password") {
		t.Errorf("a password was tried:\n%s", log)
	}
	box.Expect(0, `echo "test $(cat sshd/user.pub)" >sshd/known`)
	loginFails(box, loginJob("h0"), "its host key has changed")
}

func TestLoginStaysWithinMaxStartups(t *testing.T) {
	t.Parallel()
	box := New(t)
	// Each stand-in waits in mid-login, and so gives up its place only after a while. None may begin before that.
	box.Write("stand-in", "#!/bin/sh\necho $$ >>begun; sleep 999\n")
	box.Expect(0, "chmod +x stand-in; seq -f n%g 12 >hosts")
	job := box.Start(`echo ok | ss-source | SS_SSH=./stand-in nohup ss-shell --hosts-file hosts --each -- echo | ss-sink`)
	box.Await(`test "$(wc -l <begun)" = 12`)
	// Field 22 is a process's start, in hundredths of a second.
	box.Expect(0, `for p in $(cat begun); do cut -d' ' -f22 /proc/$p/stat; done | sort -n | awk 'NR == 1 { first = $1 } NR == 10 { exit $1 - first < 100 }'`)
	box.Signal("ss-shell", syscall.SIGKILL)
	job.Wait()
	Eventually(t, "not even the child of an ssh is left", func() bool { return len(box.Processes("sleep")) == 0 })
}

func TestLoginAsksOnTheTerminal(t *testing.T) {
	t.Parallel()
	box := New(t)
	NewSSHHosts(box, 2)
	box.Expect(0, `ssh-keygen -qp -a 1 -N 'open up' -f sshd/user; : >sshd/known`)
	// With one alias for both, the first yes could spare the second host its question.
	box.Expect(0, `sed -i '/BatchMode/d; /HostKeyAlias/d' sshd/client`)
	term := startTerminal(t, box)
	question := regexp.MustCompile(`\(yes/no.*\? |passphrase for key '.*': `)

	// The one record needs one host, and yet both ask before its result comes.
	term.Send(loginJob("h0,h1") + "\n")
	wrong := "wrong\n"
	for range 2 {
		term.await(regexp.MustCompile(`(?s)authenticity.*\(yes/no.*\? `))
		term.Send("yes\n")
		if wrong != "" {
			term.await(question)
			term.Send(wrong)
			wrong = ""
		}
		term.await(question)
		term.Send("open up\n")
	}
	term.shows("ok\r\n")
	term.enter("", 0)
	if screen := term.Stdout(); strings.Contains(screen, "open up") || strings.Count(screen, "yes\r\n") != 2 {
		t.Errorf("the screen shows a passphrase, or not each yes once:\n%s", screen)
	}

	// The work is done here meanwhile, but the job waits for the question.
	term.Send("(while [ ! -e asked ]; do sleep 0.05; done; echo ok) | ss-source | ss-shell -S :,h0 --each -- touch | ss-sink -r\n")
	term.await(question)
	box.Write("asked", "")
	box.Await("test -e ok")
	term.enter("open up\n", 0)

	term.Send(loginJob("h0,h1") + "\n")
	term.await(question)
	term.enter("ope"+ctrlC, 130)
	term.enter("stty -a | grep -qw -- -echo\n", 1)
	Eventually(t, "no ssh is left", func() bool { return len(box.Processes("ssh")) == 0 })
	if screen := term.Stdout(); strings.Contains(screen, "not found") {
		t.Errorf("the shell got a passphrase:\n%s", screen)
	}
}
