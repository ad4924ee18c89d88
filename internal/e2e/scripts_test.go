package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func TestScripts(t *testing.T) {
	t.Parallel()
	groups := map[string][]string{}
	files, _ := filepath.Glob("testdata/*/*.txtar")
	for _, file := range files {
		group := filepath.Base(filepath.Dir(file))
		groups[group] = append(groups[group], file)
	}
	for group, files := range groups {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			runScripts(t, files, func(env *testscript.Env) error {
				setUpSandbox(env)
				return nil
			})
		})
	}
}

func runScripts(t *testing.T, files []string, setup func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Files: files,
		Setup: setup,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"run": scriptRun, "await": scriptAwait, "needs": scriptNeeds,
		},
	})
}

type sandboxKey struct{}

func setUpSandbox(env *testscript.Env) *Sandbox {
	box := New(env.T().(testing.TB))
	env.Values[sandboxKey{}] = box
	env.Vars = append(env.Vars, box.ownEnv()...)
	env.Setenv("HOME", box.Dir)
	env.Defer(box.KillAll)
	return box
}

// scriptBash runs bash with the script's folder, environment and stdin, and returns its status.
func scriptBash(ts *testscript.TestScript, script string) int {
	watchdog := time.AfterFunc(Patience, ts.Value(sandboxKey{}).(*Sandbox).KillAll)
	err := ts.Exec("bash", "-o", "pipefail", "-c", script)
	if !watchdog.Stop() {
		ts.Fatalf("no end after %v", Patience)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return shellStatus(exit.ProcessState)
	}
	ts.Check(err)
	return 0
}

func scriptRun(ts *testscript.TestScript, negated bool, args []string) {
	want := 0
	if len(args) == 2 {
		var err error
		want, err = strconv.Atoi(args[0])
		ts.Check(err)
		args = args[1:]
	}
	if negated || len(args) != 1 {
		ts.Fatalf("usage: run [STATUS] 'SCRIPT'")
	}
	if got := scriptBash(ts, args[0]); got != want {
		ts.Fatalf("status %d, want %d", got, want)
	}
}

func scriptAwait(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 {
		ts.Fatalf("usage: await 'SCRIPT'")
	}
	// The loop is in bash, so that the log shows the last try alone.
	try := "(\n" + args[0] + "\n)"
	scriptRun(ts, false, []string{"until " + try + " >/dev/null 2>&1; do ((SECONDS < 60)) || { " + try + "; exit; }; sleep 0.03; done"})
}

func scriptNeeds(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: needs PROGRAM...")
	}
	Needs(ts.Value(sandboxKey{}).(*Sandbox).t, args...)
}
