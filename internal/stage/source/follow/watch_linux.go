package follow

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/glob"

	"golang.org/x/sys/unix"
)

// watcher uses inotify to tell which files are worth a look, so that a thousand need not be polled twenty times a second.
// It may miss any change. Until it is started, and if that fails, it reports nothing.
type watcher struct {
	fd     int
	events *os.File // nil unless the watcher is running
	ready  chan struct{}
	done   sync.WaitGroup
	// incomplete says that the system has refused a watch.
	incomplete bool
	files      map[int]*File

	mu      sync.Mutex
	dirs    map[int][]string // for each folder's watch, the names or globs that matter in it
	touched map[int]bool
	renamed bool
}

func (w *watcher) start() {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return
	}
	w.fd, w.events, w.ready = fd, os.NewFile(uintptr(fd), "inotify"), make(chan struct{}, 1)
	w.files, w.dirs, w.touched = map[int]*File{}, map[int][]string{}, map[int]bool{}
	w.done.Go(w.listen)
}

func (w *watcher) close() {
	if w.events != nil {
		_ = w.events.Close()
		w.done.Wait()
		w.events, w.files = nil, nil
	}
}

func (w *watcher) missesChanges() bool { return w.events == nil || w.incomplete }

func (w *watcher) add(path string, mask uint32) (int, bool) {
	if w.events == nil {
		return 0, false
	}
	watch, err := unix.InotifyAddWatch(w.fd, path, mask)
	w.incomplete = w.incomplete || errors.Is(err, unix.ENOSPC)
	return watch, err == nil
}

// watchDir watches dir for new names that match pattern. It is a glob.Watch.
func (w *watcher) watchDir(dir, pattern string) {
	if watch, ok := w.add(dir, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ONLYDIR); ok {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !slices.Contains(w.dirs[watch], pattern) {
			w.dirs[watch] = append(w.dirs[watch], pattern)
		}
	}
}

func (w *watcher) watchFile(f *File) {
	if watch, ok := w.add("/proc/self/fd/"+strconv.Itoa(int(f.file.Fd())), unix.IN_MODIFY|unix.IN_MOVE_SELF); ok {
		f.watch, w.files[watch] = watch, f
	} else {
		w.incomplete = true
	}
}

func (w *watcher) forget(f *File) {
	if w.files[f.watch] == f {
		delete(w.files, f.watch)
		_, _ = unix.InotifyRmWatch(w.fd, uint32(f.watch))
	}
}

// collect sets written in the files that were written to, and reports whether any name has changed.
func (w *watcher) collect() (renamed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for watch := range w.touched {
		if f := w.files[watch]; f != nil {
			f.written = true
		}
	}
	clear(w.touched)
	renamed, w.renamed = w.renamed, false
	return renamed
}

func (w *watcher) listen() {
	buf := make([]byte, 16<<10)
	for {
		n, err := w.events.Read(buf)
		if err != nil {
			return
		}
		if w.handle(buf[:n]) {
			chans.Notify(w.ready)
		}
	}
}

// handle records some inotify events, and reports whether anything now waits for collect.
func (w *watcher) handle(events []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for order := binary.NativeEndian; len(events) >= unix.SizeofInotifyEvent; {
		watch, mask := int(int32(order.Uint32(events))), order.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(order.Uint32(events[12:]))
		name := strings.TrimRight(string(events[unix.SizeofInotifyEvent:end]), "\x00")
		events = events[end:]
		switch {
		case mask&unix.IN_IGNORED != 0:
			delete(w.dirs, watch)
		case mask&unix.IN_MODIFY != 0:
			w.touched[watch] = true
		case name == "" || w.matters(watch, name) || mask&unix.IN_ISDIR != 0 && w.matters(watch, name+"/"):
			w.renamed = true
		}
	}
	return w.renamed || len(w.touched) > 0
}

func (w *watcher) matters(watch int, name string) bool {
	return slices.ContainsFunc(w.dirs[watch], func(pattern string) bool { return glob.MatchName(pattern, name) })
}
