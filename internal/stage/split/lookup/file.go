package lookup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"shellstreaming/internal/record"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/pack"
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/stat"
)

const (
	// lookEvery is the least time between two looks at the file.
	lookEvery = 250 * time.Millisecond
	// settleTime is how long a file must have been left alone, to count as complete.
	settleTime = time.Second
	// writerPatience is how long a writer may keep a new version from being taken, before the user is told.
	writerPatience = time.Minute
)

// Config says what to read.
type Config struct {
	Path string
	// Column holds the keys.
	Column string
	// Spec describes the file. If it has no syntax, the start of the file tells CSV, TSV and JSON apart.
	Spec      record.Spec
	Encoding  string
	MaxRecord int
}

// File is a file and the last good table that it held.
type File struct {
	config Config
	log    stream.Log
	table  *Table
	// source is the file that the table came from.
	source stat.Status

	// seen is what the last look found, at the time looked. It was first found at the time since.
	seen          stat.Status
	looked, since time.Time
	// replacements counts the files that have come and gone under the name since the table was read.
	replacements int
	// tried says that the version in seen has been read once. If it seemed incomplete, it is read again when it has settled.
	tried bool
	// judged says that this version has been taken or refused for good, and need not be read again.
	judged   bool
	warnings []string
}

// Open reads a table. Its errors and warnings start with the file's name.
func Open(c Config, log stream.Log, now time.Time) (*File, error) {
	f := &File{config: c, log: log, looked: now, since: now}
	file, err := os.Open(c.Path)
	if err != nil {
		return nil, f.named(err)
	}
	defer file.Close()
	f.seen, err = stat.File(file)
	if err != nil {
		return nil, f.named(err)
	}
	f.judged = f.showsChanges(now)
	b, _, err := f.read(file)
	if err != nil {
		return nil, f.named(err)
	}
	f.take(b)
	return f, nil
}

// Table returns the latest table. All the tables of a file have the same columns.
func (f *File) Table() *Table { return f.table }

// Refresh reads the file again if it has changed. While the new version is broken or seems half written, the old table
// stays. It must not be called while another goroutine calls [File.Table].
func (f *File) Refresh(now time.Time) {
	if !f.source.Regular || now.Sub(f.looked) < lookEvery {
		return
	}
	f.looked = now
	status, _ := stat.Path(f.config.Path) // Opening the file will meet the error again.
	if status != f.seen {
		if status.Regular && status.Key() != f.seen.Key() {
			f.replacements++
		}
		f.seen, f.since, f.tried, f.judged = status, now, false, false
	}
	if f.judged {
		return
	}
	if err := f.reread(now); err != nil {
		f.warn(fmt.Sprintf("%v; the table stays as it was until the file is mended", f.named(err)))
	}
}

// reread takes the version that was last seen, if it can be trusted. It returns an error only for a version that is final.
func (f *File) reread(now time.Time) error {
	file, err := f.reopen()
	if err != nil {
		// Some editors remove a file before they write it anew.
		if now.Sub(f.since) < settleTime {
			return nil
		}
		return err
	}
	defer file.Close()
	settled := f.isSettled(file, now)
	if !settled && f.seen != f.source && now.Sub(f.since) >= writerPatience {
		f.warn(f.config.Path + ": it has changed, but the table stays as it was until its writer closes it")
	}
	// A file that is replaced again and again never settles, but its versions are whole.
	whole := settled || f.replacements > 1 && !posix.HasWriter(file)
	if !settled && f.tried || !whole && f.seen.Size < f.source.Size {
		return nil
	}
	b, ended, err := f.read(file)
	if after, _ := stat.File(file); after != f.seen {
		return nil
	}
	f.tried, f.judged = true, settled
	switch {
	case err != nil && settled:
		return err
	case err != nil:
	case whole || ended && b.table.covers(f.table):
		// A version that is still growing does no harm once it has all the old keys.
		f.take(b)
		f.judged = settled || f.showsChanges(now)
	}
	return nil
}

func (f *File) reopen() (*os.File, error) {
	if f.seen != (stat.Status{}) && !f.seen.Regular {
		return nil, errors.New("it is no longer a file")
	}
	return os.Open(f.config.Path)
}

// isSettled reports whether the version that was last seen is complete, as far as one can tell.
func (f *File) isSettled(file *os.File, now time.Time) bool {
	quiet := max(now.Sub(f.since), now.Sub(time.Unix(0, f.seen.Modified)))
	return f.seen.Regular && quiet >= settleTime && !posix.HasWriter(file)
}

// showsChanges reports whether any write from now on would give the file another time than it was last seen with.
func (f *File) showsChanges(now time.Time) bool {
	tick := 10 * time.Millisecond
	if f.seen.Modified%int64(time.Second) == 0 { // Some file systems keep only whole seconds, or every other one.
		tick = 2 * time.Second
	}
	return now.Sub(time.Unix(0, f.seen.Modified)) > tick
}

// read makes a table of the version that was last seen. ended says that its last line is complete.
func (f *File) read(file *os.File) (b *builder, ended bool, err error) {
	size, err := f.measure(file)
	if err != nil {
		return nil, false, err
	}
	text := f.config.decode(file)
	b = f.config.newBuilder(size, f.table)
	err = b.read(text)
	return b, text.last == '\n', err
}

// measure returns about how much text a file holds, so that too much is refused before it takes any memory. A pipe has 0.
func (f *File) measure(file *os.File) (int64, error) {
	switch {
	case !f.seen.Regular:
		return 0, nil
	case f.seen.Size > MaxSize:
		return 0, errTooLarge
	}
	head := make([]byte, pack.MaxMagic)
	n, _ := file.ReadAt(head, 0)
	if packed, _ := pack.Sniff(head[:n]); !packed {
		return f.seen.Size, nil
	}
	return io.Copy(io.Discard, f.config.decode(io.NewSectionReader(file, 0, f.seen.Size)))
}

func (f *File) take(b *builder) {
	old := f.table
	f.table, f.source, f.replacements = b.table, f.seen, 0
	for i, warning := range b.warnings {
		b.warnings[i] = f.config.Path + ": " + warning
	}
	f.warn(b.warnings...)
	f.log.Debug(fmt.Sprintf("%s: read %s", f.config.Path, stream.Counted(f.table.count, "row")))
	// Records make no garbage, so nothing else would make the collector free a large old table.
	if old != nil && len(old.rows) > 16<<20 {
		debug.FreeOSMemory()
	}
}

// warn tells what is wrong with a version, but for what has been said of the one before.
func (f *File) warn(warnings ...string) {
	for _, msg := range warnings {
		if !slices.Contains(f.warnings, msg) {
			f.log.Warn(msg)
		}
	}
	f.warnings = warnings
}

func (f *File) named(err error) error { return fmt.Errorf("%s: %w", f.config.Path, posix.Reason(err)) }
