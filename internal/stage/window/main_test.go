package window_test

import (
	"flag"
	"log"
	"testing"
)

// TestMain makes the property tests the same in each run. -rapid.seed=0 tries new cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
