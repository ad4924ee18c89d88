// Package seedtest makes a package's property tests the same in each run.
package seedtest

import (
	"os"
	"slices"
	"testing"
)

// Main runs the tests with a fixed seed for rapid. A later option wins, so -rapid.seed=0 tries new cases.
func Main(m *testing.M) {
	os.Args = slices.Insert(os.Args, 1, "-rapid.seed=1")
	m.Run()
}
