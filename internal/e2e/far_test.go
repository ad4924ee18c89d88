package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// farHosts makes n hosts that share the sandbox's folder.
func farHosts(t *testing.T, n int) (*Sandbox, *Hosts) {
	t.Helper()
	box := New(t)
	hosts := NewSSHHosts(box, n)
	hosts.ShareFolder()
	return box, hosts
}

// farWant runs a script that must succeed in silence, and print just this.
func farWant(box *Sandbox, script, want string) {
	box.t.Helper()
	if r := box.Run(script); r.Status != 0 || r.Stdout != want || r.Stderr != "" {
		box.t.Errorf("%s\n%s[want]\n%s", script, r, abridge(want))
	}
}

// farMentions counts the lines of messages that name a host.
func farMentions(messages, host string) (n int) {
	for line := range strings.Lines(messages) {
		if strings.Contains(line, host) {
			n++
		}
	}
	return n
}

// The hosts cannot see the near folder here, so all that a command gets has come over the link.
func TestFarFormsGiveWhatTheyGiveHere(t *testing.T) {
	t.Parallel()
	Needs(t, "perl")
	box := New(t)
	hosts := NewSSHHosts(box, 2)
	box.Expect(0, `seq 30 >few; seq 200000 >many; seq 30 | awk '{ print "k" $1 % 3, $1 }' >keyed
		{ head -c 3000000 /dev/zero | tr '\0' x; printf '\na\0b\r\n\377\376\n\nlast'; } >odd`)
	for _, c := range []struct{ source, options string }{
		{`many`, `-j 2 -- grep 7`},
		{`odd`, `-j 2 -- cat`},
		{`--columns k,n keyed | ss-window --size 4 --key k`, `-c 'echo $SS_WINDOW_KEY $SS_WINDOW_START $SS_WINDOW_END $SS_WINDOW_PARTIAL $(cksum)'`},
		{`few`, `--each -j 3 -- echo {#} {}`},
		{`few`, `--each -- sed -n 'w {out}' {in}`},
		{`many | ss-window --size 70000`, `-- sort -r -o {out} {in}`},
		{`few`, `--daemon -- perl -pe s/1/one/`},
		{`few`, `--daemon --reply END --keep line --columns copy -- sed 'p; a END'`},
		{`many`, `--daemon -j 2 --marker 7END -- grep 7`},
		{`--batch 5 few`, `--spares 2 --ok 4 -c 'cat; exit 4'`},
	} {
		script := "ss-source " + c.source + " | ss-shell %s " + strings.ReplaceAll(c.options, "%", "%%") + " | ss-sink -r"
		farWant(box, fmt.Sprintf(script, "-S h0,h1"), box.Output(fmt.Sprintf(script, "-q")))
	}
	farWant(box, `ss-source many | ss-shell -S h0 --stream -- cksum | ss-sink -r`, box.Output(`cksum <many`))
	farWant(box, `ss-source few | ss-shell -S h1 --daemon --stateful -- cat -n | ss-sink -r`, box.Output(`cat -n few`))
	hosts.AwaitClean()
}

func TestFarCommandsGetTheSameBytesUnderAnyLoginShell(t *testing.T) {
	t.Parallel()
	const odd = "a  b\t'c' \"d\" \\e \\\\ $HOME `id` $(id) !! * ~ {x,y} ; # %s\n\r\x01\xff\xfe é\\"
	for _, shell := range []string{"bash", "zsh", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			box, hosts := farHosts(t, 1)
			hosts.SetShell(0, shell)
			box.Setenv("ODD", odd)
			box.Setenv("SCRIPT", `printf '[%s]' "$1" "$ODD" "${PWD##*/}" '`+strings.ReplaceAll(odd, "'", `'\''`)+`'`)
			const record = `mkdir -p "$ODD" && cd "$ODD" && printf '%s\0' "$ODD" | ss-source -z | `
			// The first login sends the binary, and the second finds it there.
			farWant(box, record+`ss-shell -S h0 --each --whole -- printf '[%s]' "$ODD" '' {} | ss-sink -r`, "["+odd+"][]["+odd+"]")
			farWant(box, record+`ss-shell -S h0 --each --whole --env ODD -c "$SCRIPT" | ss-sink -r`, strings.Repeat("["+odd+"]", 4))
		})
	}
}

func TestFarCommandsKnowWhereTheyAre(t *testing.T) {
	t.Parallel()
	box := New(t)
	hosts := NewSSHHosts(box, 2)
	const one = `echo 1 | ss-source | `
	farWant(box, one+`A=a B= C=c TZ=Asia/Tokyo ss-shell -S h1 --env A --env B -c 'echo $SS_HOST $SS_SLOT $A ${B-unset} ${C-unset} $TZ $LC_ALL $HOME' | ss-sink -r`,
		"h1 1 a unset Asia/Tokyo C "+hosts.Home(1)+"\n")
	if hosts.Apart() {
		farWant(box, one+`ss-shell -S h0 -c 'pwd; id -un' | ss-sink -r`, hosts.Home(0)+"\n"+FarUser+"\n")
	}
	hosts.ShareFolder()
	farWant(box, one+`ss-shell -S h0 -- pwd | ss-sink -r`, box.Dir+"\n")

	// Each command waits here for all the others, so every job must be in use.
	const meet = `touch met.$SS_HOST.$SS_SLOT; until [ $(ls met.* | wc -l) = 7 ]; do sleep 0.05; done; echo $SS_HOST $SS_SLOT`
	farWant(box, `seq 7 | ss-source | ss-shell -S 3/h0,h1,: -j 2 --each -c '`+meet+`' | ss-sink -r | sort | paste -sd,`,
		": 1,: 2,h0 1,h0 2,h0 3,h1 1,h1 2\n")
}

func TestFarCommandsFailAsTheyDoHere(t *testing.T) {
	t.Parallel()
	box, hosts := farHosts(t, 2)
	const work = `case $1 in
		2) echo no good >&2; exit 9 ;;
		3) mkdir failed 2>/dev/null && exit 1 ;;
		4) sleep 600 & sleep 600 ;;
		5) kill -9 $$ ;;
		esac; echo $1`
	r := box.Expect(0, `seq 6 | ss-source | ss-shell -S h0,h1 --each -j 2 --retries 1 --timeout 3s --rejects bad -c '`+work+`' | ss-sink -r`)
	if r.Stdout != "1\n3\n6\n" || strings.Count(r.Stderr, "no good\n") != 2 {
		t.Error(r)
	}
	box.Expect(0, `cat bad; test $(wc -l <bad) = 3 && grep '"record":"2".*"status":9,"stderr":"no good\\n"' bad &&
		grep '"record":"4"' bad | grep 'timed out' && grep '"record":"5"' bad | grep SIGKILL`)
	hosts.AwaitClean()
}

func TestFarCommandThatNoHostHas(t *testing.T) {
	t.Parallel()
	box := New(t)
	hosts := NewSSHHosts(box, 2)
	for _, options := range []string{"", "--each --retries 20 --rejects bad", "--daemon --retries 20"} {
		// The input stays open, so the failure cannot wait for its end.
		job := box.Start(`exec ss-shell -S h0,h1 ` + options + ` -- no-such-program < <(ss-source) >/dev/null`)
		job.Send("1\n")
		if r := job.Expect(127); !strings.Contains(r.Stderr, "no-such-program") || box.Read("bad") != "" {
			t.Errorf("%s: %v", options, r)
		}
	}
	box.Expect(127, `ss-shell -S h0,h1 -- no-such-program < <(ss-source </dev/null) >/dev/null`)
	if !hosts.Apart() {
		return
	}
	// A command that one host has is enough.
	box.Expect(0, `cp /bin/cat `+hosts.Home(1)+`/mine`)
	r := box.Expect(0, `seq 50 | ss-source --batch 1 | ss-shell -S h0,h1 -- ./mine | ss-sink -r | cmp - <(seq 50)`)
	if farMentions(r.Stderr, "h0") > 1 {
		t.Error(r)
	}
}

func TestFarHostsThatAreFasterGetMore(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 2)
	// The fast host waits until the slow one has some work, so that the order of the logins decides nothing.
	box.Write("work", `#!/bin/bash
while read -r n; do
	if [ $SS_HOST = h1 ]; then touch began; sleep 0.2; fi
	until [ -e began ]; do sleep 0.02; done
	echo $SS_HOST
done
`)
	for _, form := range []string{`--each -c 'echo $1 | ./work'`, `--daemon -- ./work`, `-- ./work`} {
		out := box.Output(`rm -f began; seq 100 | ss-source | ss-shell -S h0,h1 ` + form + ` | ss-sink -r`)
		if fast, slow := strings.Count(out, "h0"), strings.Count(out, "h1"); fast+slow != 100 || fast < 2*slow {
			t.Errorf("%s: the fast host did %d records, and the slow one %d", form, fast, slow)
		}
	}
}

// Each host starts with a small sample, which is one record where few are read ahead.
func TestFarHandfulsGrow(t *testing.T) {
	t.Parallel()
	box := New(t)
	NewSSHHosts(box, 2)
	out := box.Output(`seq 1000 >in; ss-source --rate 3000 --state state in | ss-shell -S h0,h1 -c 'sleep 0.05; wc -l' | ss-sink -r`)
	if runs := strings.Count(out, "\n"); runs > 500 {
		t.Errorf("1000 records took %d runs", runs)
	}
}

func TestFarExample(t *testing.T) {
	t.Parallel()
	box := New(t)
	NewSSHHosts(box, 2)
	box.Expect(0, `"$ROOT/examples/many-hosts.sh" h0,h1 | cmp - "$ROOT/examples/many-hosts.out"`)
}

func TestFarFunctionNeedsEnv(t *testing.T) {
	t.Parallel()
	box, _ := farHosts(t, 1)
	const start = `greet() { echo "hello $1"; }; export -f greet; echo you | ss-source | ss-shell -S h0 --each -c 'greet "$1"' `
	farWant(box, start+`--env greet | ss-sink -r`, "hello you\n")
	if r := box.Run(start + `| ss-sink -r`); r.Status == 0 || !strings.Contains(r.Stderr, "add --env greet") {
		t.Error(r)
	}
}
