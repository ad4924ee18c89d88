package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/link"
	"shellstreaming/internal/queue/hub"
	"shellstreaming/internal/queue/hub/client"
	"shellstreaming/internal/queue/hub/view"
	"shellstreaming/internal/stream"
)

// memorySlack is what the hub may use beside its batches before the collector works harder.
const memorySlack = 40 << 20

func configure(t *cli.Tool, o options, log stream.Log) (cfg hub.Config, err error) {
	cfg = hub.Config{
		Listen: o.listen, Join: o.join, Dir: o.dir, MaxMemory: int64(o.maxMemory), MaxDisk: int64(o.maxDisk),
		Lease: time.Duration(o.lease), MaxDeliveries: int(o.maxDeliveries), Log: log,
		Link: link.Config{Insecure: o.insecure, FlushBytes: int(o.flushBytes), FlushAfter: time.Duration(o.flushAfter), MaxStreams: client.MaxStreams},
	}
	for flag, address := range map[string]string{"listen": o.listen, "join": o.join, "metrics": o.metrics} {
		_, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil && t.Flags.Changed(flag) {
			return cfg, cli.Usagef("--%s takes HOST:PORT, such as 10.0.0.1:7440, not %q", flag, address)
		}
	}
	switch o.compress {
	case "":
	case "zstd":
		cfg.Link.Compress = link.CompressZstd
	case "none":
		cfg.Link.Compress = link.CompressNone
	default:
		return cfg, cli.Usagef("--compress takes zstd or none, not %q", o.compress)
	}
	// The link would take 0 to mean its default.
	cfg.Link.FlushBytes, cfg.Link.FlushAfter = max(cfg.Link.FlushBytes, 1), max(cfg.Link.FlushAfter, 1)
	switch {
	case cfg.Lease < 100*time.Millisecond:
		return cfg, cli.Usagef("--lease must be 100ms or more")
	case cfg.MaxDeliveries < 1:
		return cfg, cli.Usagef("--max-deliveries must be 1 or more")
	case cfg.MaxMemory < 64<<10:
		return cfg, cli.Usagef("--max-memory must be 64K or more")
	case t.Flags.Changed("dir") && o.dir == "":
		return cfg, cli.Usagef("--dir needs a folder")
	case t.Flags.Changed("max-disk") && o.dir == "":
		return cfg, cli.Usagef("--max-disk limits the folder of --dir; give that too")
	case t.Flags.Changed("max-disk") && cfg.MaxDisk < 1<<20:
		return cfg, cli.Usagef("--max-disk must be 1M or more")
	}
	if (o.listen != "" || o.join != "") && !o.insecure {
		cfg.Link.Keys, err = link.KeysFromEnv(log.Warn)
		if err != nil {
			return cfg, stream.Usage(err)
		}
	}
	cfg.Socket, err = client.Socket()
	if err != nil {
		return cfg, err
	}
	cfg.Locate = client.Socket
	// Make the path absolute if it fits, so that hubs with the same relative path in different folders differ.
	if whole, err := filepath.Abs(cfg.Socket); err == nil && len(whole) <= 100 {
		cfg.Socket = whole
	}
	return cfg, nil
}

func serve(t *cli.Tool, o options) error {
	log, parent := t.Log, findParent(t.Log)
	if parent != nil {
		log = parent
	} else if o.detach {
		log = silent{} // the detached hub will give the same warnings
	}
	cfg, err := configure(t, o, log)
	if err == nil && parent == nil && o.detach {
		return detach(t, cfg.Socket)
	}
	if o.join != "" && (t.Flags.Changed("lease") || t.Flags.Changed("max-deliveries")) {
		log.Debug("the home hub's --lease and --max-deliveries hold for all hubs")
	}
	var metrics net.Listener
	if err == nil && o.metrics != "" {
		metrics, err = hub.Listen(o.metrics)
	}
	var h *hub.Hub
	if err == nil {
		syscall.Umask(0o077)
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(cfg.MaxMemory + memorySlack)
		}
		h, err = hub.Start(cfg)
	}
	parent.report(err)
	if err != nil {
		return err
	}
	t.Debug(fmt.Sprintf("ready at %s %s", cfg.Socket, h.Address()))
	if metrics != nil {
		defer serveMetrics(t, h, metrics)()
	}
	go func() {
		<-t.Stop
		h.Stop()
	}()
	return h.Wait()
}

func serveMetrics(t *cli.Tool, h *hub.Hub, ln net.Listener) (stop func()) {
	const patience = 10 * time.Second
	mux := http.NewServeMux()
	page := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = w.Write([]byte(view.Metrics(h.Status(r.Context()))))
	}
	mux.HandleFunc("GET /metrics", page)
	mux.HandleFunc("GET /{$}", page)
	server := &http.Server{Handler: mux, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10}
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := server.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
			t.Warn("no more metrics: " + err.Error())
		}
	})
	return func() {
		_ = server.Close()
		wg.Wait()
	}
}
