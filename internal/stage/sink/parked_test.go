package sink

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
)

// nowhere is the output and the log of a sink under test.
type nowhere struct{}

func (nowhere) Header(*frame.Header) error { return nil }
func (nowhere) Batch(*frame.Batch) error   { return nil }
func (nowhere) Mark(*stream.Mark) error    { return nil }
func (nowhere) Flush() error               { return nil }
func (nowhere) End(frame.End) error        { return nil }
func (nowhere) Warn(string)                {}
func (nowhere) Debug(string)               {}

// spread is a source whose records go to many files in turn. They fill the sink's buffers twice over.
type spread struct {
	// beforeEnd is called when all records have been sent.
	beforeEnd func()
}

const spreadFiles, spreadRounds = 2500, 14

var padding = strings.Repeat("x", 1000)

func spreadRecord(file, round int) string { return fmt.Sprintf("%d %d %s\n", file, round, padding) }

// has reports whether a file gets a record in a round. Some files start late, and some end early.
func (spread) has(file, round int) bool { return file%100 != 0 || (file/100+round/5)%2 == 0 }

func (s spread) Run(_ context.Context, to stream.Sink) (frame.End, error) {
	format, err := record.New(record.Spec{Syntax: record.SyntaxColumns, Columns: []string{"file", "round", "padding"}})
	if err == nil {
		err = to.Header(&frame.Header{Format: format.JSON()})
	}
	for round := 0; round < spreadRounds && err == nil; round++ {
		var text []byte
		for file := range spreadFiles {
			if s.has(file, round) {
				text = append(text, spreadRecord(file, round)...)
			}
		}
		err = errors.Join(to.Batch(&frame.Batch{Records: frame.Lines(text)}), to.Mark(&stream.Mark{}))
	}
	s.beforeEnd()
	return frame.End{Status: frame.Complete}, err
}

// unpack returns the text of a gzip file, and the number of its members.
func unpack(t *testing.T, data []byte) (text []byte, members int) {
	from := bufio.NewReader(bytes.NewReader(data))
	for r := new(gzip.Reader); r.Reset(from) == nil; members++ {
		r.Multistream(false)
		member, err := io.ReadAll(r)
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, member...)
	}
	return text, members
}

func TestManyFilesAreEachVisitedOnce(t *testing.T) {
	for _, c := range []struct {
		name, suffix string
		canPark      bool
	}{{"plain", "", true}, {"compressed", ".gz", true}, {"no temporary folder", "", false}} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			if !c.canPark {
				t.Setenv("TMPDIR", filepath.Join(dir, "missing"))
			}
			path, err := ParseTemplate(dir + "/{file}" + c.suffix)
			if err != nil {
				t.Fatal(err)
			}
			source := spread{beforeEnd: func() {
				if info, err := os.Stat(dir + "/1" + c.suffix); err != nil || (info.Size() == 0) != c.canPark {
					t.Errorf("before the end, the file is %+v: %v", info, err)
				}
			}}
			stage := stream.NewStage(t.Context(), frame.Stage{Tool: "ss-sink"}, nowhere{})
			if _, err := stage.Run(source, New(stage, Config{To: Text, Path: path}), nowhere{}); err != nil {
				t.Fatal(err)
			}
			for file := range spreadFiles {
				got, err := os.ReadFile(fmt.Sprintf("%s/%d%s", dir, file, c.suffix))
				members := 1
				if c.suffix != "" {
					got, members = unpack(t, got)
				}
				var want []byte
				for round := range spreadRounds {
					if source.has(file, round) {
						want = append(want, spreadRecord(file, round)...)
					}
				}
				if !bytes.Equal(got, want) || members != 1 {
					t.Fatalf("file %d has %d bytes in %d members, want %d in one: %v", file, len(got), members, len(want), err)
				}
			}
		})
	}
}
