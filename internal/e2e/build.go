package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"testing"
)

// Root returns the project's folder: the nearest one above the test that holds go.mod.
func Root() string { return root() }

var root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
})

// binDir returns the folder of the binaries under test. It is kept between
// runs, so that only what has changed is linked again.
func binDir() string {
	if racing() {
		return filepath.Join(Root(), ".tools", "race-bin")
	}
	return filepath.Join(Root(), ".tools", "test-bin")
}

// Tools returns the names of the binaries under test.
func Tools() []string {
	entries, _ := os.ReadDir(filepath.Join(Root(), "cmd"))
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names
}

// Main builds the tools, puts them on PATH, runs the tests and returns their exit status.
func Main(m *testing.M) int {
	// These tests mostly wait, so more can run at once than there are cores.
	// A -parallel on the command line is parsed later, and wins.
	_ = flag.Set("test.parallel", "6")
	// A shell starts background commands with SIGINT ignored, and the tests' scripts would
	// inherit that. A handled signal is not inherited.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	if err := Build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// Build builds the tools and puts them on PATH.
func Build() error {
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if racing() {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	cmd := exec.Command("go", "build", "-trimpath", race, "-o", binDir()+"/", "./cmd/...")
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building the tools: %w\n%s", err, out)
	}
	return os.Setenv("PATH", binDir()+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// noteSources looks at every file that the binaries and examples are made of.
// The go command keeps a test's result until a file that the test looked at changes.
var noteSources = sync.OnceFunc(func() {
	for _, dir := range []string{"cmd", "internal", "examples", "man", "README.md", "go.mod"} {
		_ = filepath.WalkDir(filepath.Join(Root(), dir), func(path string, _ fs.DirEntry, _ error) error {
			_, _ = os.Stat(path)
			return nil
		})
	}
})
