package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestFarScripts runs scripts of ss-shell again, with every command on another host.
func TestFarScripts(t *testing.T) {
	t.Parallel()
	var files []string
	for _, name := range []string{"again", "daemons", "each", "failures", "flood", "handfuls", "stream"} {
		files = append(files, "testdata/shell/"+name+".txtar")
	}
	runScripts(t, files, func(env *testscript.Env) error {
		box := setUpSandbox(env)
		StartSSHD(box)
		// The scripts start ss-shell some hundred times, so all share one login.
		box.Append("sshd/client", "ControlPath "+box.Path("master")+"\n")
		box.Expect(0, `$SS_SSH -MNf far`)
		box.Write("far/ss-shell", "#!/bin/sh\nSS_SSH='ssh -F "+box.Path("sshd/client")+"' exec "+
			filepath.Join(binDir(), "ss-shell")+" -S far ${BASH_ENV:+--env BASH_ENV} \"$@\"\n")
		env.Setenv("PATH", box.Path("far")+string(os.PathListSeparator)+env.Getenv("PATH"))
		return nil
	})
}
