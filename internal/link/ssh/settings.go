package ssh

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/cpu"

	"shellstreaming/internal/sys/posix"
)

// Settings are what ssh_config says about a target. An option on the command line would override them unseen.
// The zero value stands for an ssh that does not tell.
type Settings struct {
	Direct         bool // there is no jump host or other proxy
	ConnectTimeout time.Duration
	// QuickCiphers is a better value for the option Ciphers, or empty if the user has chosen one.
	QuickCiphers string
}

// defaultCiphers are those of OpenSSH before version 10, and since. Both start with ChaCha20, which takes about twice
// the CPU time of AES on a processor that has instructions for that.
var defaultCiphers = []string{
	"chacha20-poly1305@openssh.com,aes128-ctr,aes192-ctr,aes256-ctr,aes128-gcm@openssh.com,aes256-gcm@openssh.com",
	"chacha20-poly1305@openssh.com,aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes192-ctr,aes256-ctr",
}

const quickCiphers = "aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes128-gcm@openssh.com,aes128-ctr,aes192-ctr,aes256-ctr"

// Settings asks ssh -G, which makes no connection. A wrapper by another name is not asked, since it might make one.
func (t Target) Settings(ctx context.Context) Settings {
	argv := t.Command("true", "-G")
	if !slices.ContainsFunc(program(), func(word string) bool { return filepath.Base(word) == "ssh" }) {
		return Settings{}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr, cmd.WaitDelay = posix.OwnSession(), 100*time.Millisecond
	out, err := cmd.Output()
	if err != nil {
		return Settings{}
	}
	values := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[name] = value
	}
	seconds, _ := strconv.Atoi(values["connecttimeout"])
	s := Settings{
		Direct:         values["hostname"] != "" && values["proxyjump"] == "" && values["proxycommand"] == "",
		ConnectTimeout: time.Duration(seconds) * time.Second,
	}
	if slices.Contains(defaultCiphers, values["ciphers"]) && (cpu.X86.HasAES || cpu.ARM64.HasAES) {
		s.QuickCiphers = quickCiphers
	}
	return s
}
