package wire

import "shellstreaming/internal/frame"

// Status is what ss-hub status --json prints. The queues are those of all joined hubs; the rest is the asked hub's own.
type Status struct {
	Hub    HubStatus     `json:"hub"`
	Queues []QueueStatus `json:"queues"`
	Peers  []PeerStatus  `json:"peers"`
}

// HubStatus describes one hub.
type HubStatus struct {
	Host    string `json:"host"`
	PID     int    `json:"pid"`
	Address string `json:"address,omitempty"`
	Home    bool   `json:"home"`
	// Trouble says why the queues cannot be shown in full.
	Trouble   string `json:"trouble,omitempty"`
	Memory    int64  `json:"memory_bytes"`
	MaxMemory int64  `json:"max_memory_bytes"`
	// Disk counts the folder of --dir, or else the temporary file.
	Disk    int64  `json:"disk_bytes"`
	MaxDisk int64  `json:"max_disk_bytes,omitempty"`
	Dir     string `json:"dir,omitempty"`
}

// QueueStatus describes one queue. Waiting and Unfinished count batches: those
// that no reader has, and those that a reader has yet to acknowledge.
type QueueStatus struct {
	Name          string `json:"name"`
	Waiting       int    `json:"waiting"`
	Unfinished    int    `json:"unfinished"`
	Readers       int    `json:"readers"`
	Writers       int    `json:"writers"`
	Ended         bool   `json:"ended"`
	ReadersWanted int    `json:"readers_wanted"`

	// Credit is how many more batches its readers would take now.
	Credit         int    `json:"credit"`
	Standbys       int    `json:"standbys"`
	WaitingRecords int64  `json:"waiting_records"`
	WaitingBytes   int64  `json:"waiting_bytes"`
	Dead           uint64 `json:"dead"`
	In             Flow   `json:"in"`
	Out            Flow   `json:"out"`
	// WaitsFor says what keeps the queue from moving on, if anything does.
	WaitsFor string `json:"waits_for,omitempty"`
	Failure  string `json:"failure,omitempty"`
	// Bottleneck says that this queue's readers are what holds the job back.
	Bottleneck bool `json:"bottleneck"`

	Writing []Pipeline `json:"writing,omitempty"`
	Reading []Pipeline `json:"reading,omitempty"`
}

// Flow counts what has passed since the home started. Rate is the recent number of records a second.
type Flow struct {
	Records int64   `json:"records"`
	Bytes   int64   `json:"bytes"`
	Rate    float64 `json:"rate"`
}

// Pipeline is a writer with the tools before it, or a reader.
type Pipeline struct {
	Stages []frame.Stage `json:"stages"`
	// Tools names the tools of a reader's pipeline.
	Tools string `json:"shape,omitempty"`
	Flow
}

// PeerStatus describes the link to another hub. Bytes are counted after compression.
type PeerStatus struct {
	Address       string `json:"address"`
	Connected     bool   `json:"connected"`
	BytesSent     uint64 `json:"bytes_sent"`
	BytesReceived uint64 `json:"bytes_received"`
	Host          string `json:"host,omitempty"`
	Home          bool   `json:"home"`
	// Relayed says that the two have no link of their own, and reach each other through the home.
	Relayed bool `json:"relayed,omitempty"`
}
