//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// These tests check that a stream gives the same result whether or not its pipes share memory, and that they do so just where they may.

// floodLog is 25 MB of web log. A pipe starts to share memory within the first few.
var floodLog = sync.OnceValue(func() string {
	var log strings.Builder
	_ = WriteAccessLog(&log, 100_000, 8*time.Hour) // a Builder never fails
	return log.String()
})

// writeFloodLog returns the path of a file that holds floodLog.
func writeFloodLog(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte(floodLog()), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// meter runs a tool, and fails unless its input came in the way that the script is named for. The system counts the bytes
// that a process and its children have read, and those in shared memory are not read.
const meter = `#!/bin/bash
"$@" || exit
read -r _ bytes </proc/$$/io
size=$(stat -c %s "$LOG")
case $0 in
*shared) ((bytes < size / 3)) ;;
*plain) ((bytes >= size)) ;;
esac || { echo "$0 $*: it has read $bytes bytes, and the log has $size" >&2; exit 99; }
`

// sharingBox has the log in $LOG, and the meter as ./shared and ./plain.
func sharingBox(t *testing.T, log string) *Sandbox {
	t.Parallel()
	box := New(t)
	box.Setenv("LOG", log)
	box.Write("shared", meter)
	box.Write("plain", meter)
	return box
}

// expectLog runs a script that must print the log, and nothing on stderr.
func expectLog(box *Sandbox, script string) {
	box.t.Helper()
	if r := box.Expect(0, "set -e\n{\n"+script+"\n} | cmp - $LOG"); r.Stderr != "" {
		box.t.Errorf("%s: %s", script, r)
	}
}

func TestSharingGivesTheSameRecords(t *testing.T) {
	t.Parallel()
	log := writeFloodLog(t)
	for name, script := range map[string]string{
		"a pipe":       `ss-source $LOG | ./shared ss-sink -r`,
		"from stdin":   `cat $LOG | ss-source --linger 1m | ./shared ss-sink -r`,
		"a chain":      `ss-source --format clf $LOG | ./shared ss-route | ./shared ss-split --if true | ./shared ss-route | ./shared ss-sink -r`,
		"a window":     `ss-source $LOG | ./shared ss-window --size 7000 | ./shared ss-sink -r`,
		"commands":     `ss-source $LOG | ss-shell -j2 -- cat | ss-window --size 7000 | ./shared ss-sink -r`,
		"long records": `ss-source --record-lines 10000 $LOG | ss-route | ss-sink -r`,
		"a FIFO":       `mkfifo f; ss-source $LOG -o f & ./shared ss-sink -r -i f; wait $!`,
		"to exec:":     `ss-source $LOG -o 'exec:./shared ss-sink -r'`,
		"from exec:":   `ss-route -i 'exec:ss-source $LOG' | ./shared ss-sink -r`,
		"a checkpoint": `ss-source --state state $LOG | ./shared ss-route | ss-sink -r out; cat out`,
		"a fork": `ss-source $LOG | ss-route --all -o 'exec:./shared ss-sink -r | cmp - $LOG' -o 'exec:cat | ./plain ss-sink -r | cmp - $LOG' -o - |
			./shared ss-sink -r`,
		"a fork and a merge": `mkfifo a b; ss-source $LOG | ss-route -o a -o b &
			./shared ss-route -i a -i b --ordered | ./shared ss-sink -r; wait $!`,

		"cat":              `ss-source $LOG | cat | ./plain ss-sink -r`,
		"tee":              `ss-source $LOG | ./shared ss-route | tee frames | ./plain ss-sink -r | cmp - $LOG; ./plain ss-sink -r <frames`,
		"a file":           `ss-source $LOG | ./shared ss-route >frames; cat frames | ./plain ss-route | ./shared ss-sink -r`,
		"the same FIFO":    `mkfifo f; ss-source $LOG >f & cat f >frames; wait $!; cat frames >f & ./plain ss-sink -r <f; wait $!`,
		"off in a writer":  `SS_SHARED_MEMORY=off ss-source $LOG | ./plain ss-route | ./shared ss-sink -r`,
		"off in a reader":  `ss-source $LOG | ./shared ss-route | SS_SHARED_MEMORY=off ./plain ss-sink -r`,
		"a limit on files": `(ulimit -f 1; ss-source $LOG) | ./plain ss-route | ./shared ss-sink -r`,
	} {
		t.Run(name, func(t *testing.T) { expectLog(sharingBox(t, log), script) })
	}
	t.Run("ssh", func(t *testing.T) {
		box := sharingBox(t, log)
		StartSSHD(box, "LOG="+log)
		expectLog(box, `ss-source $LOG | $SS_SSH there './plain ss-route | ./shared ss-route' | ./plain ss-sink -r`)
	})
	t.Run("the Python filter", func(t *testing.T) {
		Needs(t, "python3")
		// Its checksums are slow, so it gets only a few batches more than a handshake takes.
		box := sharingBox(t, "part")
		box.Expect(0, `head -n 20000 `+log+` >part`)
		expectLog(box, `ss-source $LOG | ./plain $ROOT/examples/frame_grep.py . | ./plain ss-sink -r`)
	})
}

// Where records are shared, so are the places of their fields, which a later stage then need not find again.
func TestSharingGivesTheSameFields(t *testing.T) {
	t.Parallel()
	log := writeFloodLog(t)
	const question = `ss-route | ss-split --if 'method != "HEAD"' | ./$WAY ss-window --key status --agg 'n=count(), b=sum(bytes), p=max(path)' | ss-sink`
	for format, convert := range map[string]string{"clf": "-r", "jsonl": "--to json", "csv": "--to csv"} {
		t.Run(format, func(t *testing.T) {
			box := sharingBox(t, log)
			box.Expect(0, `ss-source --format clf $LOG | ss-sink `+convert+` >in; head -n 50000 $LOG >half`)
			source := `ss-source --format ` + format + ` in | `
			// The meter's bound for a plain pipe allows for the records that the filter drops.
			want := box.Output(`export WAY=plain LOG=half SS_SHARED_MEMORY=off; ` + source + question)
			if got := box.Output(`export WAY=shared LOG=in; ` + source + question); got != want || strings.Count(got, "\n") != 6 {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}

func TestSharingWithOneSourceAfterAnother(t *testing.T) {
	box := sharingBox(t, writeFloodLog(t))
	box.Expect(0, `{ ss-source $LOG; ss-source $LOG; } | ./shared ss-route | ./shared ss-sink -r | cmp - <(cat $LOG $LOG)`)
	box.Expect(0, `{ ss-source $LOG; ss-source $LOG | cat; ss-source $LOG; } | ./plain ss-sink -r | cmp - <(cat $LOG $LOG $LOG)`)

	// The memory of a source that has ended must not stay mapped in the stages after it.
	job := box.Start(`{ for _ in 1 2 3 4; do ss-source $LOG; done; ss-source; } | ss-route | ss-sink -r | grep --line-buffered -x last`)
	job.Send("last\n")
	job.AwaitStdout("last")
	sink := box.Processes("ss-sink")[0]
	if read := sink.number("io", "rchar:"); read > int64(len(floodLog())) {
		t.Errorf("%d bytes came through the pipe", read)
	}
	job.Await("the sources' memory to go", func() bool { return len(sink.arenas()) <= 1 })
	job.CloseStdin()
	job.Expect(0)
}

func TestSharingKeepsToOneUser(t *testing.T) {
	Needs(t, "setpriv")
	box := sharingBox(t, writeFloodLog(t))
	const other = `setpriv --reuid 65534 --regid 65534 --clear-groups`
	if r := box.Run(other + ` ss-route --version`); r.Status != 0 {
		t.Skipf("this user cannot run the tools as another: %s", r)
	}
	expectLog(box, fmt.Sprintf(`ss-source $LOG | ./plain %s ss-route | ./shared %[1]s ss-route | ./plain ss-sink -r`, other))
}

// A job that fits a limit through plain pipes must not lose to sharing what it needs later.
func TestSharingLeavesRoomUnderALimit(t *testing.T) {
	if racing() {
		t.Skip("the race detector needs all the address space")
	}
	box := sharingBox(t, writeFloodLog(t))
	for limit, way := range map[string]string{"-n 24": "plain", "-n 256": "shared", "-v 2000000": "plain", "-v 16000000": "shared"} {
		expectLog(box, fmt.Sprintf(`ss-source $LOG | (ulimit %s; ./%s ss-route) | ./%[2]s ss-sink -r`, limit, way))
	}
}

// The sink holds a descriptor for the memory of each source, and keeps as many files open as it dares.
func TestSharingLeavesRoomForASinksFiles(t *testing.T) {
	t.Parallel()
	const sources = 36
	box := New(t)
	box.Expect(0, `seq -f '0 %01000g' 2600 >flood; seq -f '%g x' 300 >keys; mkfifo last`)
	job := box.Start(fmt.Sprintf(`for i in {1..%d}; do
			mkfifo in$i; inputs+=(-i in$i)
			ss-source --columns k,v flood - <last -o in$i &
		done
		ss-route "${inputs[@]}" | (ulimit -n 256; exec ss-sink -r 'out/{k}') &
		cat >last; wait $!`, sources))
	job.Await("the sink to map the memory of nearly all", func() bool {
		sinks := box.Processes("ss-sink")
		return len(box.Processes("ss-source")) == sources && len(sinks) == 1 && len(sinks[0].arenas()) > 30
	})
	job.Send(box.Read("keys"))
	job.CloseStdin()
	job.Expect(0)
	box.Expect(0, `cat out/[1-9]* | sort -n | cmp - keys`)
}

func TestCommandsInheritNoSharedMemory(t *testing.T) {
	box := sharingBox(t, writeFloodLog(t))
	box.Write("command", `#!/bin/bash
		cat
		exec 2>/dev/null # a descriptor may be closed while ls lists it
		ls -l /proc/$PPID/fd >>ours
		ls -l /proc/$$/fd | cat - /proc/$$/maps >>theirs`)
	expectLog(box, `ss-source $LOG | ss-shell -j2 -- ./command | ss-sink -r`)
	for _, name := range []string{arenaName, "socket:"} {
		if !strings.Contains(box.Read("ours"), name) {
			t.Errorf("ss-shell never had %s", name)
		}
		if strings.Contains(box.Read("theirs"), name) {
			t.Errorf("a command had %s", name)
		}
	}
}
