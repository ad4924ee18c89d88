package source

import (
	"encoding/json"

	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/stream"
)

// state is a checkpoint, less its notes. Its keys never change.
type state struct {
	Job job `json:"job"`
	// Shape is the tools on the way to each tail. It is empty until they have been heard from.
	Shape     string           `json:"shape"`
	Numbering stream.Numbering `json:"numbering"`
	// Records is how many have been sent, and Format the format of the last.
	Records uint64          `json:"records"`
	Format  json.RawMessage `json:"format,omitempty"`
	// Ending is set if the notes include those from the end of a complete run.
	Ending *ending `json:"ending,omitempty"`
	follow.Snapshot
}

// job is what a source was told to read.
type job struct {
	Names     []string        `json:"names,omitempty"`
	Generator string          `json:"generator,omitempty"`
	Seed      uint64          `json:"seed,string,omitempty"`
	Format    json.RawMessage `json:"format"`
	Encoding  string          `json:"encoding,omitempty"`
}
