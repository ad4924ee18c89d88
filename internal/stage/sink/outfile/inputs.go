package outfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"shellstreaming/internal/frame"
)

// inputsOf returns the files that the earlier stages on this host are reading
// now. Where there is no /proc it finds none.
func inputsOf(stages []frame.Stage) (inputs []fs.FileInfo) {
	host, _ := os.Hostname()
	for _, stage := range stages {
		if stage.Host != host {
			continue
		}
		links, _ := filepath.Glob("/proc/" + strconv.Itoa(stage.PID) + "/fd/*")
		for _, link := range links {
			// The link's own mode says what the file was opened for.
			if how, err := os.Lstat(link); err != nil || how.Mode()&0o200 != 0 {
				continue
			}
			if info, err := os.Stat(link); err == nil && info.Mode().IsRegular() {
				inputs = append(inputs, info)
			}
		}
	}
	return inputs
}

// refuseInput keeps a pipeline from destroying its own input, or from reading its own output for ever.
func (f *File) refuseInput(info fs.FileInfo) error {
	if slices.ContainsFunc(f.inputs, func(input fs.FileInfo) bool { return os.SameFile(info, input) }) {
		return fmt.Errorf("%s is also an input of this pipeline; write to another file", f.path)
	}
	return nil
}

// CheckInput fails if an earlier stage has begun to read f since Restore. name is the file that records now come from.
func (f *File) CheckInput(name string) error {
	if f.file == nil || filepath.Base(name) != filepath.Base(f.path) {
		return nil
	}
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	f.inputs = inputsOf(f.stages)
	return f.refuseInput(info)
}
