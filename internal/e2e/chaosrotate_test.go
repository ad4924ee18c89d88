package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// rotationModes and compressors are logrotate's directives. A # stands for the number of the rotation.
var (
	rotationModes = map[string]string{
		"create":       "create",
		"nocreate":     "nocreate",
		"copy":         "copy",
		"copytruncate": "copytruncate",
		"renamecopy":   "renamecopy",
		"delayed":      "create; delaycompress",
		"dated":        "create; dateext; dateformat -%Y%m%d#",
		"extension":    "create; extension .log",
		"olddir":       "create; olddir old",
	}
	compressors = map[string]string{
		"plain": "nocompress",
		"gzip":  "compress",
		"xz":    "compress; compresscmd xz; compressext .xz; compressoptions -0",
		"bzip2": "compress; compresscmd bzip2; compressext .bz2",
		"zstd":  "compress; compresscmd zstd; compressext .zst",
	}
)

// logrotate rotates each of these files by its directives, for the nth time.
func logrotate(box *Sandbox, n int, files map[string]string) {
	var conf strings.Builder
	for name, directives := range files {
		directives = strings.NewReplacer("; ", "\n", "#", fmt.Sprintf("%03d", n)).Replace(directives)
		fmt.Fprintf(&conf, "%q {\nrotate 99\nmissingok\n%s\n}\n", box.Path(name), directives)
	}
	box.Write("conf", conf.String())
	box.Expect(0, "chmod -R go-w .; logrotate -f -s rotated conf")
}

// chaosLogrotate runs a job again and again, as cron would, over a log for each mode with each compressor.
// The logs grow and rotate between the runs and during them. The output is rotated after some good runs.
func chaosLogrotate(c *chaos) func() {
	Needs(c.t, "logrotate", "xz", "bzip2", "zstd")
	logs, want := map[string]string{}, map[string]string{}
	for mode, directives := range rotationModes {
		for compressor, more := range compressors {
			logs[fmt.Sprintf("logs/%s-%s.log", mode, compressor)] = directives + "; " + more
		}
	}
	written := 0
	grow := func() {
		for _, name := range slices.Sorted(maps.Keys(logs)) {
			var text strings.Builder
			lines := pick(c, 0, 1, 3, 200)
			// The short copy of a log that had been empty cannot be told from a generation with the same lines.
			if want[name] == "" && strings.HasPrefix(name, "logs/copy-") {
				lines++
			}
			for range lines {
				written++
				fmt.Fprintln(&text, name, written, c.padding(written))
			}
			c.box.Append(name, text.String())
			want[name] += text.String()
		}
	}
	c.box.Expect(0, "mkdir -p logs/old got")
	grow()

	names := pick(c, "logs/*.*", strings.Join(slices.Sorted(maps.Keys(logs)), " "))
	stage := pick(c, "", "ss-shell -j 2 -- cat | ", "ss-window --size 70 | ")
	script := c.source("", 20000) + " --state state " + names + " | " + stage + "ss-sink -r got/out"
	// A job's first run takes the logs as it finds them, and looks for no earlier generation.
	c.box.Expect(0, script)
	job, rotations := c.add("job", script), 0
	c.change = func() {
		if c.IntN(3) == 0 {
			rotations++
			c.note("rotation %d", rotations)
			logrotate(c.box, rotations, logs)
		}
		// A short window would stay in the old output, and come again in the new one.
		if r := job.job; r != nil && !r.Running() && r.Wait().Status == 0 && !strings.Contains(stage, "window") {
			c.note("the output is rotated")
			logrotate(c.box, 0, map[string]string{"got/out": "create; compress"})
		}
		grow()
		job.again()
	}
	return func() {
		lines := map[string][]string{}
		for line := range strings.Lines(c.box.Output("ls -vr got/* | xargs zcat -f")) {
			name, _, _ := strings.Cut(line, " ")
			lines[name] = append(lines[name], line)
		}
		for name := range logs {
			if got := strings.Join(lines[name], ""); got != want[name] {
				c.box.Write("want", want[name])
				c.box.Write("came", got)
				c.t.Errorf("%s: %s", name, c.box.Run("diff want came | grep -A1 ^[0-9]").Stdout)
			}
		}
	}
}
