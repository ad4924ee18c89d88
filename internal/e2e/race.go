package e2e

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// racing reports whether the tests were built with -race. The tools are then built with it too.
func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// raceEnv makes each process write its reports to a file of the sandbox, since
// a script may drop its stderr and its status, and a detached hub has neither.
func (s *Sandbox) raceEnv() string {
	return "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(s.base, "race")
}

// failOnRaces fails the test if any of its processes has reported a race.
func (s *Sandbox) failOnRaces() {
	paths, _ := filepath.Glob(filepath.Join(s.base, "race.*"))
	for _, path := range paths {
		report, _ := os.ReadFile(path)
		s.t.Errorf("a tool has reported a race:\n%s", report)
	}
}
