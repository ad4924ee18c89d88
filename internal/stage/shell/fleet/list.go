package fleet

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/stage/shell/login"
	"shellstreaming/internal/sys/posix"
)

const (
	// Here is the name of this host.
	Here = ":"
	// MaxJobs bounds the jobs of one host.
	MaxJobs = 4096

	maxHosts    = 1024
	maxFileSize = 1 << 20
)

// Entry is one host of a List. Jobs is 0 unless the entry gives a number of its own.
type Entry struct {
	Name string
	Jobs int
}

// List is hosts, each named once.
type List []Entry

// Add returns l with the hosts of text, which is [JOBS/]HOST,… It leaves l as it is.
func (l List) Add(text string) (List, error) {
	l = slices.Clip(l)
	for item := range strings.SplitSeq(text, ",") {
		e, err := parseEntry(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		// A cluster's scheduler names a host once for each core.
		switch i := slices.IndexFunc(l, func(other Entry) bool { return other.Name == e.Name }); {
		case i >= 0 && l[i] != e:
			return nil, fmt.Errorf("%s is named twice, with different numbers of jobs; name it once", e.Name)
		case i < 0 && len(l) == maxHosts:
			return nil, fmt.Errorf("there are more than %d hosts", maxHosts)
		case i < 0:
			l = append(l, e)
		}
	}
	return l, nil
}

func parseEntry(text string) (e Entry, err error) {
	e.Name = text
	if jobs, name, counted := strings.Cut(text, "/"); counted {
		e.Name = name
		e.Jobs, err = strconv.Atoi(jobs)
		if err != nil || e.Jobs < 1 || e.Jobs > MaxJobs {
			return e, fmt.Errorf("%q is not [JOBS/]HOST, with 1 to %d jobs", text, MaxJobs)
		}
	}
	switch {
	case e.Name == Here:
		return e, nil
	case strings.ContainsAny(e.Name, " \t"):
		return e, fmt.Errorf("%q is not one host; part hosts with commas or lines, and put options for ssh in ~/.ssh/config or $SS_SSH", text)
	}
	return e, login.CheckHost(e.Name)
}

// AddFile returns l with the hosts of a file, which has one on each line. A # starts a comment.
func (l List) AddFile(path string) (List, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, posix.Reason(err))
	}
	return l.addLines(path, text)
}

func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	r, err := charset.NewReader(f, "utf-8")
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("it has over %d KiB, which is too much for a list of hosts", maxFileSize>>10)
	}
	return string(text), err
}

func (l List) addLines(path, text string) (_ List, err error) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		l, err = l.Add(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return l, nil
}
