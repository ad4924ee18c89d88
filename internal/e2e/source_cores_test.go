package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// floodOf returns some megabytes of lines, of which a few are bad.
func floodOf(head string, line func(i int) string) string {
	var b strings.Builder
	b.WriteString(head)
	for i := 0; b.Len() < 3<<20; i++ {
		if i%4999 == 4998 {
			b.WriteString("\"not\"a record,,,,\n")
		}
		b.WriteString(line(i) + "\n")
	}
	return b.String()
}

func TestSourceGivesTheSameOnAnyNumberOfCores(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("x", 100)
	months := []string{"Oct", "Dec", "Feb", "May", "Aug"}
	for options, text := range map[string]string{
		"--format clf": floodOf("", func(i int) string {
			return fmt.Sprintf(`192.0.2.1 - - [04/Mar/2026:10:05:03 +0000] "GET /%d HTTP/1.1" 200 %d "-" "%s"`, i, i, padding)
		}),
		"--format csv --type n:int": floodOf("n,note\n", func(i int) string {
			return fmt.Sprintf("%d,\"%s%s\"", i, padding, strings.Repeat("\nmore", i%3))
		}),
		"--format jsonl --batch 5000": floodOf("", func(i int) string { return fmt.Sprintf(`{"n":%d,"note":"%s"}`, i, padding) }),
		"--format syslog": floodOf("", func(i int) string {
			return fmt.Sprintf("%s %2d 10:00:00 host app: %d %s", months[i/4000%len(months)], 1+i%4000/200, i, padding)
		}),
	} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Write("in", text)
			ids := regexp.MustCompile(`[0-9a-f]{16}|"(pid|size)":\d+`)
			read := func(cores int, input string) (frames, records string) {
				box.Output(fmt.Sprintf(`GOMAXPROCS=%d ss-source %s --rejects bad %s >frames`, cores, options, input))
				return ids.ReplaceAllString(box.Output(`ss-sink --frames <frames`), ""), box.Output(`ss-sink -r <frames; sed 's/"time":"[^"]*"//; s/stdin/in/' bad; rm bad`)
			}
			frames, records := read(1, "in")
			manyFrames, manyRecords := read(8, "in")
			sourceWant(t, manyFrames, frames)
			sourceWant(t, manyRecords, records)
			// A packed file is read in turns, and a plain one by all cores at once.
			box.Output(`gzip -1 <in >packed; touch -r in packed; mv in plain; mv packed in`)
			packedFrames, _ := read(8, "in")
			sourceWant(t, packedFrames, frames)
			_, piped := read(8, "< <(cat plain)")
			sourceWant(t, piped, records)
		})
	}
}

func TestSourcePassesOnAllOfAFloodThatItHasReadBeforeAStop(t *testing.T) {
	t.Parallel()
	box := New(t)
	job := box.Start(`seq 3000000 >in; mkfifo gate
		cat in | { GOMAXPROCS=4 ss-source --format jsonl 2>said; cat >rest; } | ss-sink -r |
			{ dd bs=64k count=30 status=none; touch reached; read -r <gate; cat; } >out`)
	box.Await(`test -e reached`)
	box.Signal("ss-source", syscall.SIGTERM)
	box.Output(`echo >gate`)
	job.Wait()
	half := ""
	if said := regexp.MustCompile(`not passed on: (".*")`).FindStringSubmatch(box.Read("said")); said != nil {
		half, _ = strconv.Unquote(said[1])
	}
	if box.Read("rest") == "" {
		t.Fatal("the source had read all before it stopped")
	}
	sourceWant(t, box.Read("out")+half+box.Read("rest"), box.Read("in"))
}

func TestSourceGivesTheEndOfAFloodWhileThePipeStaysOpen(t *testing.T) {
	t.Parallel()
	for _, writer := range []string{"cat", "gzip -1", "iconv -t utf-16"} {
		t.Run(writer, func(t *testing.T) {
			t.Parallel()
			box := New(t)
			box.Write("in", sourceLines(1, 200000))
			box.Start(`{ ` + writer + ` <in; sleep 999; } | ss-source | ss-sink -r >out`)
			box.Await(`cmp -s in out`)
		})
	}
}
