package queue

import (
	"fmt"
	"strconv"
	"strings"
)

// DeadSuffix makes the name of the queue that takes a queue's dead batches.
const DeadSuffix = ".dead"

const maxName = 200

// CheckName refuses a name that some back end could not give to a queue.
func CheckName(name string) error {
	ok := len(name) <= maxName
	for part := range strings.SplitSeq(name, "/") {
		ok = ok && part != "" && part[0] != '.' && part[0] != '-' && !strings.ContainsFunc(part, func(r rune) bool {
			return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
		})
	}
	if !ok {
		return fmt.Errorf("bad queue name %.80q: use up to %d letters, digits and . _ - in parts joined by /, none starting with . or -", name, maxName)
	}
	return nil
}

// InJob returns the whole name of a queue in a job. job may be empty.
func InJob(job, name string) string {
	if job == "" {
		return name
	}
	// With a slash here, a queue called 0 would look like a partition of its job.
	return job + "." + name
}

// SplitPartition takes apart the name of a partition, which ends in a slash and a number.
func SplitPartition(name string) (base string, part int, ok bool) {
	i := strings.LastIndexByte(name, '/')
	n, err := strconv.ParseUint(name[i+1:], 10, 16)
	if i < 0 || err != nil {
		return name, 0, false
	}
	return name[:i], int(n), true
}
