package ssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	for name, want := range map[string]Target{
		"n1": {"n1", ""}, "me@n1.example:2222": {"me@n1.example", "2222"}, "me@corp@n1": {"me@corp@n1", ""},
		"::1": {"::1", ""}, "[::1]": {"::1", ""}, "me@[fe80::1%eth0]:22": {"me@fe80::1%eth0", "22"}, `corp\me@n1`: {`corp\me@n1`, ""},
	} {
		if got, err := Parse(name); got != want || err != nil {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	for _, name := range []string{"", "me@", "@n1", "-oProxyCommand=x", "-l@n1", "me@-n1", "[-n1]:22", "n1:", "n1:0", "n1:ssh", "n1:70000", "n 1", "$(id)", "n1\n"} {
		if got, err := Parse(name); err == nil {
			t.Errorf("%q was taken for %v", name, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("me@[::1]:22")
	f.Add("-x@n1")
	f.Fuzz(func(t *testing.T, name string) {
		got, err := Parse(name)
		if err == nil && (strings.HasPrefix(got.host, "-") || strings.ContainsAny(got.host+got.port, " \t\n'\"`;&|<>()")) {
			t.Errorf("%q was taken for %v", name, got)
		}
	})
}

func TestSettingsKeepTheUsersChoice(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip(err)
	}
	config := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(config, []byte("Host own\nCiphers chacha20-poly1305@openssh.com\nConnectTimeout 70\nProxyJump gate\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SS_SSH", "ssh -F "+config)
	if got := (Target{host: "own"}).Settings(t.Context()); got != (Settings{ConnectTimeout: 70 * time.Second}) {
		t.Errorf("own: %+v", got)
	}
	if got := (Target{host: "other"}).Settings(t.Context()); !got.Direct || got.ConnectTimeout != 0 {
		t.Errorf("other: %+v", got)
	}
}
