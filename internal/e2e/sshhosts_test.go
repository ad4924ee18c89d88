package e2e

import (
	"slices"
	"strings"
	"testing"
)

// The tests of --hosts prove little unless the hosts are as bare, and fail as, they are said to.
func TestSSHHostsAreBareAndCanFail(t *testing.T) {
	t.Parallel()
	box := New(t)
	hosts := NewSSHHosts(box, 2)
	hosts.SetShell(1, "zsh")
	hosts.Slow(1, 1e6)
	got := box.Output(`$SS_SSH h1 'command -v ss-shell; echo ${ZSH_VERSION:+zsh} $PWD $HOME $TMPDIR'`)
	if want := strings.Join([]string{"zsh", hosts.Home(1), hosts.Home(1), hosts.TempDir(1)}, " ") + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if user := box.Output(`$SS_SSH h0 id -un`); hosts.Apart() && user != FarUser+"\n" {
		t.Errorf("logged in as %q", user)
	}
	box.Expect(255, `$SS_SSH unknown true`)
	hosts.AwaitClean()

	job := box.Start(`$SS_SSH h0 'mktemp; exec sleep 600'`)
	job.Await("sleep on h0", func() bool {
		return slices.ContainsFunc(hosts.Processes(0), func(p Process) bool { return p.Name == "sleep" })
	})
	if len(hosts.TempFiles(0)) != 1 || len(hosts.Processes(1)) != 0 {
		t.Errorf("files on h0: %q; processes on h1: %v", hosts.TempFiles(0), hosts.Processes(1))
	}
	hosts.Kill(0)
	job.Expect(255)
	box.Expect(255, `$SS_SSH h0 true`)
	hosts.Restore(0)
	hosts.Cut(1)
	box.Expect(255, `$SS_SSH -o ConnectTimeout=1 h1 true`)
	hosts.Restore(1)
	box.Expect(0, `$SS_SSH h0 true && $SS_SSH h1 true`)
}
