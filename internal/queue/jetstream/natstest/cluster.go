// Package natstest runs real nats-server processes on loopback, for tests and benchmarks.
package natstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
)

const patience = 90 * time.Second

// Program returns the path of the nats-server that go.mod names, and builds it the first time.
// NATS_SERVER names another, as make test-nats-least does.
func Program(t testing.TB) string {
	t.Helper()
	path, err := program()
	if err != nil {
		t.Fatalf("building nats-server: %v", err)
	}
	return path
}

var program = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("NATS_SERVER"); path != "" {
		return path, nil
	}
	cmd := exec.Command("go", "tool", "-n", "nats-server")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
})

// Options add to the servers' configuration.
type Options struct {
	Program     string // another nats-server than that of Program
	NoJetStream bool
	JetStream   string // inside the jetstream block, such as "max_file_store: 4MB"
	Config      string // at the top level, such as an authorization block
}

// A Cluster is one server or several. All are killed when the test ends.
type Cluster struct {
	t       testing.TB
	program string
	dir     string
	addrs   []string

	mu    sync.Mutex
	nodes []*exec.Cmd
}

// Start runs n servers with JetStream, and returns once they can make streams.
func Start(t testing.TB, n int) *Cluster {
	t.Helper()
	return StartWith(t, n, Options{})
}

// StartWith is Start with more configuration.
func StartWith(t testing.TB, n int, opt Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, program: cmp.Or(opt.Program, Program(t)), dir: t.TempDir(), nodes: make([]*exec.Cmd, n)}
	t.Cleanup(func() {
		for i := range n {
			c.Kill(i)
		}
	})
	var routes []string
	for range n {
		c.addrs, routes = append(c.addrs, freeAddr()), append(routes, freeAddr())
	}
	for i := range n {
		conf := fmt.Sprintf("server_name: n%d\nlisten: %s\nlog_file: %q\n%s\n", i, c.addrs[i], c.path(i, ".log"), opt.Config)
		if !opt.NoJetStream {
			conf += fmt.Sprintf("jetstream {\nstore_dir: %q\n%s\n}\n", c.path(i, ""), opt.JetStream)
		}
		if n > 1 {
			conf += fmt.Sprintf("cluster {\nname: test\nlisten: %s\nroutes: [nats://%s]\n}\n", routes[i], strings.Join(routes, ", nats://"))
		}
		if err := os.WriteFile(c.path(i, ".conf"), []byte(conf), 0o600); err != nil {
			t.Fatal(err)
		}
		c.Restart(i)
	}
	if n > 1 {
		c.form()
	}
	return c
}

// form waits until a stream can have a replica on each node. Now and then the first leader
// of a cluster of version 2.10 never finds room on all of them, so then they start again.
func (c *Cluster) form() {
	c.t.Helper()
	const noPeers js.ErrorCode = 10005
	started := time.Now()
	c.await("the cluster to form", func(ctx context.Context, api js.JetStream) error {
		_, err := api.CreateStream(ctx, js.StreamConfig{Name: "ready", Replicas: min(len(c.nodes), 5)})
		if err == nil {
			return api.DeleteStream(ctx, "ready")
		}
		var refusal *js.APIError
		if errors.As(err, &refusal) && refusal.ErrorCode == noPeers && time.Since(started) > 10*time.Second {
			for i := range c.nodes {
				c.Restart(i)
			}
			started = time.Now()
		}
		return err
	})
}

var portsGiven atomic.Int64

// freeAddr picks a port below those that the kernel hands out, and never the same one twice, so that the port is still
// free when a killed node restarts.
func freeAddr() string {
	for {
		port := 20000 + (int64(os.Getpid())*499+portsGiven.Add(1))%12000
		if ln, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			_ = ln.Close()
			return ln.Addr().String()
		}
	}
}

func (c *Cluster) path(i int, suffix string) string {
	return filepath.Join(c.dir, fmt.Sprint("n", i, suffix))
}

// logs returns what all nodes have logged.
func (c *Cluster) logs() (all []byte) {
	for i := range c.nodes {
		log, _ := os.ReadFile(c.path(i, ".log"))
		all = append(all, log...)
	}
	return all
}

// Addr is the HOST:PORT of node i.
func (c *Cluster) Addr(i int) string { return c.addrs[i] }

// URL names all nodes. With "/QUEUE" after it, it is an endpoint.
func (c *Cluster) URL() string { return "nats://" + strings.Join(c.addrs, ",") }

// Kill is kill -9 for node i, if it runs.
func (c *Cluster) Kill(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cmd := c.nodes[i]; cmd != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		c.nodes[i] = nil
	}
}

// Pid returns the process id of node i, which must be running.
func (c *Cluster) Pid(i int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[i].Process.Pid
}

// Signal sends a signal, such as SIGSTOP, to node i if it runs.
func (c *Cluster) Signal(i int, sig os.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cmd := c.nodes[i]; cmd != nil {
		_ = cmd.Process.Signal(sig)
	}
}

// Restart kills node i if it runs, starts it on its old store, and waits until it listens.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Kill(i)
	cmd := exec.Command(c.program, "-c", c.path(i, ".conf"))
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, dieWithParent()
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.mu.Lock()
	c.nodes[i] = cmd
	c.mu.Unlock()
	// A connection would prove less: a process that was forked during freeAddr holds its listener for a moment.
	ready := regexp.MustCompile(fmt.Sprintf(`\[%d\] .* Server is ready`, cmd.Process.Pid))
	for limit := time.Now().Add(patience); !ready.Match(c.logs()); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			c.t.Fatalf("nats-server does not listen:\n%s", c.logs())
		}
	}
}

// Leader returns the node that leads the log of a queue, once there is one.
func (c *Cluster) Leader(queue string) (node int) {
	c.t.Helper()
	c.await("a leader for "+queue, func(ctx context.Context, api js.JetStream) error {
		err := js.ErrStreamNotFound
		for info := range api.ListStreams(ctx).Info() {
			if info.Config.Metadata["ss.queue"] == queue && info.Config.RePublish != nil && info.Cluster != nil {
				if _, noLeader := fmt.Sscanf(info.Cluster.Leader, "n%d", &node); noLeader == nil {
					err = nil
				}
			}
		}
		return err
	})
	return node
}

// Connect returns a client, which is closed when the test ends.
func (c *Cluster) Connect(opts ...nats.Option) js.JetStream {
	c.t.Helper()
	conn, err := nats.Connect(c.URL(), append(opts, nats.Timeout(patience), nats.MaxReconnects(-1))...)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(conn.Close)
	api, err := js.New(conn)
	if err != nil {
		c.t.Fatal(err)
	}
	return api
}

func (c *Cluster) await(what string, try func(context.Context, js.JetStream) error) {
	c.t.Helper()
	api := c.Connect()
	defer api.Conn().Close()
	for limit := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		err := try(ctx, api)
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(limit) {
			c.t.Fatalf("waited %v for %s: %v\n%s", patience, what, err, c.logs())
		}
	}
}
