package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"shellstreaming/internal/link/linktest"
)

// The account on hosts that are apart. Only their sshds know of it.
const (
	// FarUser is its name.
	FarUser = "guest"
	// FarPassword is accepted by a host that is configured with "PasswordAuthentication yes".
	FarPassword     = "sesame"
	farPasswordHash = "$5$test$XWiI1iWOXpYXhqRTQdVhgUNYwuD85OfrYfnuo3jV/h0"
	farUserID       = 47000
)

// NewSSHHosts makes n hosts, named h0, h1 and so on, that each run a real sshd. It sets $SS_SSH to an ssh
// that reaches them, whose settings are in sshd/client. Any other name is a host that refuses connections.
//
// Each host has its own home and TMPDIR, bash as the login shell, and none of the tools on its PATH.
// Where the hosts are Apart, the user there is FarUser, who cannot enter the sandbox's
// folder until ShareFolder. On loopback it is this user.
func NewSSHHosts(box *Sandbox, n int) *Hosts {
	box.t.Helper()
	makeKeys(box)
	box.check(os.Chmod(box.base, 0o711))
	h := newNetwork(box, n)
	client := ""
	for i := range n {
		h.sshds = append(h.sshds, h.newSSHD(i))
		h.SetShell(i, "bash")
		h.sshds[i].start()
		box.t.Cleanup(func() { h.Kill(i) })
		address := h.addresses[i]
		if !h.Apart() {
			h.cables = append(h.cables, linktest.Start(box.t, address, linktest.Network{}))
			address = h.cables[i].Addr()
		}
		client += fmt.Sprintf("Host h%d\n%s", i, addressSettings(address))
	}
	client += "Host *\n" + clientSettings(box, FreePort(box.t))
	ssh := "ssh -F " + box.Path("sshd/client")
	if h.Apart() {
		client += "User " + FarUser + "\n"
		ssh = "nsenter --net=/run/netns/" + h.namespace + "net " + ssh
	}
	box.Write("sshd/client", client)
	box.Setenv("SS_SSH", ssh)
	return h
}

func addressSettings(address string) string {
	host, port, _ := net.SplitHostPort(address)
	return "HostName " + host + "\nPort " + port + "\n"
}

// newSSHD makes host i's folders, and says how its sshd runs.
func (h *Hosts) newSSHD(i int) *sshd {
	s := &sshd{box: h.box, dir: h.dir(i)}
	for _, dir := range []string{h.Home(i), h.TempDir(i)} {
		h.box.check(os.MkdirAll(dir, 0o755))
		if h.Apart() {
			h.box.check(os.Chown(dir, farUserID, farUserID))
		}
	}
	s.write("authorized", h.box.Read("sshd/user.pub"))
	s.settings = fmt.Sprintf("ListenAddress %s\nAuthorizedKeysFile %s/authorized\n", h.addresses[i], s.dir)
	s.settings += fmt.Sprintf("SetEnv PATH=/usr/bin:/bin HOME=%s TMPDIR=%s %s %s \"%s\"\n", h.Home(i), h.TempDir(i), h.box.tag(), h.tag(i), h.box.raceEnv())
	if h.Apart() {
		// The sshd gets a list of accounts of its own, in a mount namespace of its own.
		s.launcher = fmt.Sprintf(`nsenter --net=%s unshare --mount sh -c 'mount -n --bind %s/passwd /etc/passwd && exec "$@"' -`, h.namespaceFile(i), s.dir)
	} else {
		s.settings += "ForceCommand exec sh " + s.dir + "/login\n"
	}
	return s
}

func (h *Hosts) dir(i int) string { return fmt.Sprintf("%s/h%d", h.box.base, i) }

func (h *Hosts) namespaceFile(i int) string { return fmt.Sprint("/run/netns/", h.namespace, i) }

// tag is the environment entry of all that a login on host i starts.
func (h *Hosts) tag(i int) string { return "E2E_HOST=" + h.dir(i) }

// Home returns the user's home folder on host i.
func (h *Hosts) Home(i int) string { return h.dir(i) + "/home" }

// TempDir returns the $TMPDIR of host i.
func (h *Hosts) TempDir(i int) string { return h.dir(i) + "/tmp" }

// ShareFolder lets the hosts enter the sandbox's folder and make files there, as if it were on NFS.
func (h *Hosts) ShareFolder() { h.box.check(os.Chmod(h.box.Dir, 0o777)) }

// SetShell makes this program the login shell of host i, from the next login on.
func (h *Hosts) SetShell(i int, program string) {
	h.box.t.Helper()
	Needs(h.box.t, program)
	shell, _ := exec.LookPath(program)
	if !h.Apart() {
		h.sshds[i].write("login", fmt.Sprintf("cd && SHELL=%s exec %[1]s -c \"$SSH_ORIGINAL_COMMAND\"\n", shell))
		return
	}
	accounts, err := os.ReadFile("/etc/passwd")
	h.box.check(err)
	h.sshds[i].write("passwd", fmt.Sprintf("%s:%s:%d:%[3]d::%s:%s\n%s", FarUser, farPasswordHash, farUserID, h.Home(i), shell, accounts))
}

// Configure restarts host i with these lines at the top of its sshd_config.
func (h *Hosts) Configure(i int, settings string) {
	h.box.t.Helper()
	h.Kill(i)
	h.sshds[i].settings = settings + "\n" + h.sshds[i].settings
	h.Restore(i)
}

// Log returns what host i's sshd has logged since it was last started.
func (h *Hosts) Log(i int) string { return h.sshds[i].job.Stderr() }

// Logins counts the logins that host i has accepted since it was last started.
func (h *Hosts) Logins(i int) int { return strings.Count(h.Log(i), "Accepted ") }

// Slow limits host i's link to this many bytes a second each way, from the next login on.
func (h *Hosts) Slow(i, rate int) {
	h.box.t.Helper()
	if h.Apart() {
		limit := fmt.Sprintf("root tbf rate %dbps burst 16k latency 50ms", rate)
		h.box.Expect(0, fmt.Sprintf("tc -n %snet qdisc replace dev port%d %s && tc -n %[1]s%[2]d qdisc replace dev eth0 %[3]s", h.namespace, i, limit))
		return
	}
	before := addressSettings(h.cables[i].Addr())
	h.cables[i] = linktest.Start(h.box.t, h.addresses[i], linktest.Network{Rate: rate})
	h.box.Write("sshd/client", strings.Replace(h.box.Read("sshd/client"), before, addressSettings(h.cables[i].Addr()), 1))
}

// Kill ends all processes of host i at one moment, its sshd too. Callers are refused until Restore.
func (h *Hosts) Kill(i int) {
	if !h.Apart() {
		// The processes of an sshd overwrite their environment, and so lose the tag. They end with their connections.
		h.sshds[i].job.Signal(syscall.SIGKILL)
		defer h.cables[i].Drop()
	}
	poll(10*time.Second, func() bool {
		left := h.allProcesses(i)
		// They are stopped first, so that none lives to report another's death.
		for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, p := range left {
				_ = syscall.Kill(p.Pid, sig) // it may have ended since
			}
		}
		return len(left) == 0 && !h.sshds[i].job.Running()
	})
}

func (h *Hosts) allProcesses(i int) []Process {
	if !h.Apart() {
		return processesWith(h.tag(i))
	}
	namespace, err := os.Stat(h.namespaceFile(i))
	h.box.check(err)
	return processesWhere(func(pid int) bool {
		its, err := os.Stat(fmt.Sprintf("/proc/%d/ns/net", pid))
		return err == nil && os.SameFile(its, namespace)
	})
}

// Processes lists what runs on host i, apart from its sshd.
func (h *Hosts) Processes(i int) []Process {
	h.box.t.Helper()
	h.box.Processes("") // skips the test where there is no /proc
	return slices.DeleteFunc(h.allProcesses(i), func(p Process) bool {
		return strings.HasPrefix(procFile(p.Pid, "comm"), "sshd")
	})
}

// TempFiles lists all that is in host i's $TMPDIR.
func (h *Hosts) TempFiles(i int) []string {
	var found []string
	_ = filepath.WalkDir(h.TempDir(i), func(path string, _ fs.DirEntry, _ error) error {
		if path != h.TempDir(i) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

// AwaitClean waits until no host has a process beside its sshd, or a temporary file.
func (h *Hosts) AwaitClean() {
	h.box.t.Helper()
	for i := range h.sshds {
		if !poll(h.box.Timeout, func() bool { return len(h.Processes(i))+len(h.TempFiles(i)) == 0 }) {
			h.box.t.Fatalf("left on h%d: processes %v, files %q", i, h.Processes(i), h.TempFiles(i))
		}
	}
}
