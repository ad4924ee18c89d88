package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"

	"shellstreaming/internal/link/linktest"
)

// Hosts are a sandbox's pretended hosts, numbered from 0. They run hubs (NewHosts) or
// sshds (NewSSHHosts). Where this user may make network namespaces, each host is one, on
// a bridge that leads nowhere else. Otherwise they share loopback.
type Hosts struct {
	box *Sandbox
	// namespace starts the namespaces' names. It is empty on loopback.
	namespace string
	// addresses are where the hosts' servers listen.
	addresses []string
	// cables stand for the hosts' links, on loopback. They lead to the home hub, or to each host's sshd.
	cables []*linktest.Proxy
	sshds  []*sshd
}

// NewHosts makes n hosts that share a secret, each with a $SS_HUB of its own. They last as long as the test.
func NewHosts(box *Sandbox, n int) *Hosts {
	box.t.Helper()
	box.Expect(0, "umask 077; ss-hub keygen >secret")
	box.Setenv("SS_SECRET_FILE", box.Path("secret"))
	h := newNetwork(box, n)
	for i := 0; i < n && !h.Apart(); i++ {
		h.cables = append(h.cables, linktest.Start(box.t, h.addresses[0], linktest.Network{}))
	}
	return h
}

func newNetwork(box *Sandbox, n int) *Hosts {
	h := &Hosts{box: box, namespace: fmt.Sprintf("ss%08x-", rand.Uint32())}
	if os.Getenv("E2E_LOOPBACK") == "" && h.makeNamespaces(n) {
		return h
	}
	h.namespace, h.addresses = "", nil
	for range n {
		h.addresses = append(h.addresses, fmt.Sprintf("127.0.0.1:%d", FreePort(box.t)))
	}
	return h
}

// Apart reports whether the hosts are namespaces. E2E_LOOPBACK=1 keeps them from being so.
func (h *Hosts) Apart() bool { return h.namespace != "" }

func (h *Hosts) makeNamespaces(n int) bool {
	made := "netns del " + h.namespace + "net\n"
	if ip("netns add "+h.namespace+"net") != nil {
		return false
	}
	h.box.t.Cleanup(func() { _ = ip(made, "-force") })
	bridge := "link add bridge0 address 02:00:00:00:00:fe type bridge\naddr add 10.77.0.254/24 dev bridge0\nlink set bridge0 up\n"
	for i := range n {
		made += fmt.Sprintf("netns del %s%d\n", h.namespace, i)
		if ip(fmt.Sprintf("netns add %s%d", h.namespace, i)) != nil {
			return false
		}
		bridge += fmt.Sprintf("link add port%d type veth peer name eth0 netns %s%[1]d\nlink set port%[1]d master bridge0 up\n", i, h.namespace)
	}
	err := ip(bridge, "-n", h.namespace+"net")
	for i := 0; i < n && err == nil; i++ {
		h.addresses = append(h.addresses, fmt.Sprintf("10.77.0.%d:7440", i+1))
		err = ip(fmt.Sprintf("addr add 10.77.0.%d/24 dev eth0\nlink set eth0 up\nlink set lo up", i+1), "-n", fmt.Sprint(h.namespace, i))
	}
	return err == nil
}

func ip(commands string, options ...string) error {
	cmd := exec.Command("ip", append(options, "-batch", "-")...)
	cmd.Stdin = strings.NewReader(commands + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}

// Address is where host i's hub listens. Only the hosts can reach it.
func (h *Hosts) Address(i int) string { return h.addresses[i] }

// On returns a command that runs script on host i.
func (h *Hosts) On(i int, script string) string {
	command := fmt.Sprintf(`env SS_HUB="$XDG_RUNTIME_DIR/host%d" bash -o pipefail -c '%s'`, i, strings.ReplaceAll(script, "'", `'\''`))
	if h.Apart() {
		command = fmt.Sprintf("ip netns exec %s%d %s", h.namespace, i, command)
	}
	return command
}

// StartHub starts host i's hub, and returns its process id. Host 0's is the home, which the others join.
func (h *Hosts) StartHub(i int, options string) (pid int) {
	h.box.t.Helper()
	if i > 0 && h.Apart() {
		options += " --join " + h.addresses[0]
	} else if i > 0 {
		options += " --join " + h.cables[i].Addr()
	}
	_, err := fmt.Sscan(h.box.Output(h.On(i, "ss-hub -d --listen "+h.addresses[i]+" "+options)), &pid)
	h.box.check(err)
	return pid
}

// Cut pulls host i's cable, and tells nobody. On loopback that is only its link to the home hub, or to its sshd.
func (h *Hosts) Cut(i int) {
	if !h.Apart() {
		h.cables[i].Cut()
		return
	}
	h.box.check(ip(fmt.Sprintf("link set port%d nomaster", i), "-n", h.namespace+"net"))
}

// Restore ends a Cut, and starts the host's sshd again after a Kill.
func (h *Hosts) Restore(i int) {
	h.box.t.Helper()
	if h.sshds != nil && !h.sshds[i].job.Running() {
		h.sshds[i].start()
	}
	if !h.Apart() {
		h.cables[i].Restore()
		return
	}
	h.box.check(ip(fmt.Sprintf("link set port%d master bridge0", i), "-n", h.namespace+"net"))
	// A neighbour that was sought in vain during the cut would seem unreachable for a moment longer.
	h.box.check(ip("neigh flush dev bridge0 nud all", "-n", h.namespace+"net"))
}
