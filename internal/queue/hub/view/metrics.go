package view

import (
	"fmt"
	"strings"

	"shellstreaming/internal/queue/hub/wire"
)

// family is one metric, of a hub, a queue or a peer. A name that ends in _total is a counter.
type family[T any] struct {
	name, help string
	value      func(T) int64
}

var hubFamilies = []family[wire.HubStatus]{
	{"home", "1 if this hub is the home.", func(h wire.HubStatus) int64 { return bit(h.Home) }},
	{"home_reachable", "1 if this hub can reach the home.", func(h wire.HubStatus) int64 { return bit(h.Trouble == "") }},
	{"memory_bytes", "Memory that batches take.", func(h wire.HubStatus) int64 { return h.Memory }},
	{"max_memory_bytes", "The limit of --max-memory.", func(h wire.HubStatus) int64 { return h.MaxMemory }},
	{"disk_bytes", "Disk that batches take.", func(h wire.HubStatus) int64 { return h.Disk }},
	{"max_disk_bytes", "The limit of --max-disk, or 0.", func(h wire.HubStatus) int64 { return h.MaxDisk }},
}

var queueFamilies = []family[wire.QueueStatus]{
	{"waiting_batches", "Batches that no reader has.", func(q wire.QueueStatus) int64 { return int64(q.Waiting) }},
	{"waiting_records", "Records in the waiting batches.", func(q wire.QueueStatus) int64 { return q.WaitingRecords }},
	{"waiting_bytes", "Size of the waiting batches.", func(q wire.QueueStatus) int64 { return q.WaitingBytes }},
	{"unfinished_batches", "Batches that readers have yet to acknowledge.", func(q wire.QueueStatus) int64 { return int64(q.Unfinished) }},
	{"readers", "Readers, without standbys.", func(q wire.QueueStatus) int64 { return int64(q.Readers) }},
	{"readers_wanted", "The fewest readers that would keep up.", func(q wire.QueueStatus) int64 { return int64(q.ReadersWanted) }},
	{"writers", "Connected writers.", func(q wire.QueueStatus) int64 { return int64(q.Writers) }},
	{"ended", "1 if the queue has ended.", func(q wire.QueueStatus) int64 { return bit(q.Ended) }},
	{"failed", "1 if the queue has failed.", func(q wire.QueueStatus) int64 { return bit(q.Failure != "") }},
	{"bottleneck", "1 if its readers hold the job back.", func(q wire.QueueStatus) int64 { return bit(q.Bottleneck) }},
	{"written_records_total", "Records committed.", func(q wire.QueueStatus) int64 { return q.In.Records }},
	{"written_bytes_total", "Bytes committed.", func(q wire.QueueStatus) int64 { return q.In.Bytes }},
	{"acknowledged_records_total", "Records acknowledged.", func(q wire.QueueStatus) int64 { return q.Out.Records }},
	{"acknowledged_bytes_total", "Bytes acknowledged.", func(q wire.QueueStatus) int64 { return q.Out.Bytes }},
	{"dead_batches_total", "Batches moved to the dead queue.", func(q wire.QueueStatus) int64 { return int64(q.Dead) }},
}

var peerFamilies = []family[wire.PeerStatus]{
	{"connected", "1 if the peer can be reached.", func(p wire.PeerStatus) int64 { return bit(p.Connected) }},
	{"sent_bytes_total", "Bytes sent to it, after compression.", func(p wire.PeerStatus) int64 { return int64(p.BytesSent) }},
	{"received_bytes_total", "Bytes received from it, after compression.", func(p wire.PeerStatus) int64 { return int64(p.BytesReceived) }},
}

// Metrics returns the status in Prometheus's text format.
func Metrics(s *wire.Status) string {
	var b strings.Builder
	writeFamilies(&b, "ss_hub_", hubFamilies, []wire.HubStatus{s.Hub}, func(wire.HubStatus) string { return "" })
	if s.Hub.Trouble == "" { // else the figures are only this hub's share, and counters would seem reset
		writeFamilies(&b, "ss_queue_", queueFamilies, s.Queues, func(q wire.QueueStatus) string { return label("queue", q.Name) })
	}
	writeFamilies(&b, "ss_peer_", peerFamilies, s.Peers, func(p wire.PeerStatus) string { return label("peer", p.Address) })
	return b.String()
}

func writeFamilies[T any](b *strings.Builder, prefix string, families []family[T], items []T, labels func(T) string) {
	if len(items) == 0 {
		return
	}
	for _, f := range families {
		name, kind := prefix+f.name, "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		fmt.Fprintf(b, "# HELP %s %s\n# TYPE %s %s\n", name, f.help, name, kind)
		for _, item := range items {
			fmt.Fprintf(b, "%s%s %d\n", name, labels(item), f.value(item))
		}
	}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func label(name, value string) string {
	return "{" + name + `="` + labelEscapes.Replace(harmless(value)) + `"}`
}

func bit(on bool) int64 {
	if on {
		return 1
	}
	return 0
}
