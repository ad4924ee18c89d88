package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// StartSSHD runs a real sshd on loopback, which lets this user in with a key
// made for the test, and returns its port. It sets $SS_SSH to an ssh that knows
// the key and the port; that ssh takes every host name to mean this sshd. Commands
// there get the tools, the sandbox's folders, and env (each NAME=VALUE).
func StartSSHD(box *Sandbox, env ...string) (port int) {
	box.t.Helper()
	Needs(box.t, "ssh", "ssh-keygen")
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		sshd, err = exec.LookPath("/usr/sbin/sshd")
		if err != nil {
			unavailable(box.t, "sshd")
		}
	}
	if os.Getuid() == 0 {
		box.check(os.MkdirAll("/run/sshd", 0o755)) // as the system's service would have
	}
	port = FreePort(box.t)
	dir := box.Path("sshd")
	exports := ""
	for _, entry := range append(append(box.ownEnv(), "PATH="+os.Getenv("PATH")), env...) {
		exports += "export '" + strings.ReplaceAll(entry, "'", `'\''`) + "'\n"
	}
	box.Write("sshd/login", "#!/bin/bash\n"+exports+"cd "+box.Dir+"\nexec bash -c \"$SSH_ORIGINAL_COMMAND\"\n")
	box.Write("sshd/server", fmt.Sprintf(`ListenAddress 127.0.0.1:%d
HostKey %s/host
AuthorizedKeysFile %[2]s/user.pub
ForceCommand %[2]s/login
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
DisableForwarding yes
`, port, dir))
	box.Write("sshd/client", fmt.Sprintf(`HostName 127.0.0.1
Port %d
IdentityFile %s/user
IdentitiesOnly yes
IdentityAgent none
HostKeyAlias test
UserKnownHostsFile %[2]s/known
BatchMode yes
`, port, dir))
	box.Expect(0, `cd sshd && ssh-keygen -qt ed25519 -N '' -f host && ssh-keygen -qt ed25519 -N '' -f user && echo "test $(cat host.pub)" >known`)
	box.Start(fmt.Sprintf("exec %s -De -f %s/server", sshd, dir)).AwaitStderr("listening")
	box.Setenv("SS_SSH", "ssh -F "+dir+"/client")
	return port
}
