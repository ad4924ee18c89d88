package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// An sshd is a real one, which lets in whoever has the sandbox's key.
type sshd struct {
	box *Sandbox
	// dir holds its files.
	dir string
	// settings are lines for sshd_config. The first value of each option counts.
	settings string
	// launcher is a command that runs its arguments where the sshd belongs.
	launcher string
	job      *Job
}

// StartSSHD runs a real sshd on loopback, which lets this user in with a key
// made for the test, and returns its port. It sets $SS_SSH to an ssh that knows
// the key and the port; that ssh takes every host name to mean this sshd. Commands
// there get the tools, the sandbox's folders, the working one as home, and env (each NAME=VALUE).
func StartSSHD(box *Sandbox, env ...string) (port int) {
	box.t.Helper()
	makeKeys(box)
	port = FreePort(box.t)
	exports := ""
	for _, entry := range append(append(box.ownEnv(), "PATH="+os.Getenv("PATH"), "HOME="+box.Dir), env...) {
		exports += "export '" + strings.ReplaceAll(entry, "'", `'\''`) + "'\n"
	}
	box.Write("sshd/login", "#!/bin/bash\n"+exports+"cd "+box.Dir+"\nexec bash -c \"$SSH_ORIGINAL_COMMAND\"\n")
	server := &sshd{box: box, dir: box.Path("sshd"), settings: fmt.Sprintf(
		"ListenAddress 127.0.0.1:%d\nAuthorizedKeysFile %s\nForceCommand %s\n", port, box.Path("sshd/user.pub"), box.Path("sshd/login"))}
	server.start()
	box.Write("sshd/client", clientSettings(box, port))
	box.Setenv("SS_SSH", "ssh -F "+box.Path("sshd/client"))
	return port
}

// makeKeys makes the keys of the user and of all hosts, in the folder sshd.
func makeKeys(box *Sandbox) {
	box.t.Helper()
	Needs(box.t, "ssh", "ssh-keygen")
	box.Expect(0, `mkdir -p sshd && cd sshd && ssh-keygen -qt ed25519 -N '' -f host && ssh-keygen -qt ed25519 -N '' -f user && echo "test $(cat host.pub)" >known`)
}

// clientSettings are lines for ssh_config that lead every host name to this port on loopback.
func clientSettings(box *Sandbox, port int) string {
	settings := fmt.Sprintf(`HostName 127.0.0.1
Port %d
IdentityFile %s/user
IdentitiesOnly yes
IdentityAgent none
HostKeyAlias test
UserKnownHostsFile %[2]s/known
BatchMode yes
`, port, box.Path("sshd"))
	// The default key exchange takes most of a login's time. A benchmark must pay for it, as users do.
	if _, measuring := box.t.(*testing.B); !measuring {
		settings += "KexAlgorithms curve25519-sha256\n"
	}
	return settings
}

// start runs the sshd, and waits until it listens.
func (s *sshd) start() {
	s.box.t.Helper()
	program, err := exec.LookPath("sshd")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/sshd")
	}
	if err != nil {
		unavailable(s.box.t, "sshd")
	}
	if os.Getuid() == 0 {
		s.box.check(os.MkdirAll("/run/sshd", 0o755)) // as the system's service would have
	}
	s.write("server", s.settings+"HostKey "+s.box.Path("sshd/host")+`
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
DisableForwarding yes
`)
	s.job = s.box.Start(fmt.Sprintf("exec %s %s -De -f %s/server", s.launcher, program, s.dir))
	s.job.AwaitStderr("listening")
}

func (s *sshd) write(name, text string) {
	s.box.t.Helper()
	s.box.check(os.WriteFile(s.dir+"/"+name, []byte(text), 0o644))
}
