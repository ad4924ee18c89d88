package statefile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/record/timeparse"
	"shellstreaming/internal/stage/source/follow"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/rotation"
)

// State is the source's own part of a checkpoint: all but the stages' notes. Its JSON keys never change.
type State struct {
	Job Job `json:"job"`
	// Pipeline lists the tools on the way to each tail. It is empty until the first mark has returned.
	Pipeline  string           `json:"shape"`
	Numbering stream.Numbering `json:"numbering"`
	// Records is how many records have been sent, and Format is the format of the last one.
	Records uint64          `json:"records"`
	Format  json.RawMessage `json:"format,omitempty"`
	// Ending is set if the notes include those from the end of a complete run.
	Ending *Ending `json:"ending,omitempty"`
	follow.Snapshot
}

// Job is what a source was told to read.
type Job struct {
	Names     []string        `json:"names,omitempty"`
	Generator string          `json:"generator,omitempty"`
	Seed      uint64          `json:"seed,string,omitempty"`
	Format    json.RawMessage `json:"format"`
	Encoding  string          `json:"encoding,omitempty"`
}

// Ending says that the last run was complete, and what it sent after its closing checkpoint.
type Ending struct {
	// Length and Sum describe the text that was sent after it: a last record that lacked its end, or nothing.
	Length int64    `json:"length"`
	Sum    frame.ID `json:"sum"`
}

// Differs says how the stored job differs from now, or returns "" if now may go on from it. Names may be added, and those
// of deleted files dropped, since the shell's globs do that.
func (was Job) Differs(now Job) string {
	named := make(map[string]bool, len(now.Names))
	// Between a rotation and the next write, a glob matches none but the rotated names.
	families := map[string]bool{}
	for _, name := range now.Names {
		named[name], families[rotation.Family(name)] = true, true
	}
	dropped := slices.IndexFunc(was.Names, func(name string) bool {
		if named[name] {
			return false
		}
		_, err := os.Stat(name)
		return err == nil
	})
	switch {
	case was.Generator != "" && was.Generator != now.Generator:
		return "it read --gen " + was.Generator
	case was.Generator == "" && !slices.ContainsFunc(was.Names, func(name string) bool { return families[rotation.Family(name)] }):
		return fmt.Sprintf("it read %.200s", strings.Join(was.Names, " "))
	case dropped >= 0:
		return "it also read " + was.Names[dropped]
	case was.Seed != now.Seed:
		return "it had another --seed"
	case !sameFormat(was.Format, now.Format):
		return fmt.Sprintf("its format was %s, not %s", was.Format, now.Format)
	case !sameEncoding(was.Encoding, now.Encoding):
		return "its --encoding was " + cmp.Or(was.Encoding, "not given")
	}
	return ""
}

// sameEncoding compares what the names stand for. A stored name that is no longer known matches any.
func sameEncoding(stored, given string) bool {
	was, err := charset.Lookup(stored)
	now, _ := charset.Lookup(given)
	return err != nil || was == now
}

// sameFormat reports whether a job that read one format may go on in the other. A local zone that has no name matches any
// zone, since it cannot be told from an earlier edition of itself.
func sameFormat(was, now []byte) bool {
	var before, after record.Spec
	if json.Unmarshal(was, &before) != nil || json.Unmarshal(now, &after) != nil || !timeparse.IsNamelessZone(after.Zone) {
		return bytes.Equal(was, now)
	}
	before.Zone = after.Zone
	return reflect.DeepEqual(before, after)
}
