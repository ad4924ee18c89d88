package e2e

import (
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"
)

// Patience is how long a test waits for anything. It only turns a hang into a
// failure, so it is far more than a loaded machine needs.
const Patience = 90 * time.Second

// Eventually waits until cond holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	if !poll(Patience, cond) {
		t.Fatalf("waited %v for %s", Patience, what)
	}
}

func poll(limit time.Duration, cond func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Needs skips the test if one of the programs is missing. Under CI=true it fails instead.
func Needs(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			unavailable(t, program+", which is not installed")
		}
	}
}

// unavailable skips a test that needs what this machine lacks. Under CI=true it fails instead.
func unavailable(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// FreePort returns a TCP port on 127.0.0.1 that is free, and that no other test will be given.
func FreePort(t testing.TB) int {
	t.Helper()
	return FreePorts(t, 1)
}

// FreePorts returns the first of n free ports in a row. They lie below those that
// the kernel picks from, so that no connection takes one while its server restarts.
func FreePorts(t testing.TB, n int) int {
	t.Helper()
	const lowest, count = 10000, 10000
	for range 100 {
		first := lowest + int((int64(os.Getpid())*499+portsGiven.Add(int64(n))-int64(n))%count)
		free := true
		for port := first; free && port < first+n; port++ {
			l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
			free = err == nil && l.Close() == nil
		}
		if free {
			return first
		}
	}
	t.Fatal("no free port")
	return 0
}

var portsGiven atomic.Int64
