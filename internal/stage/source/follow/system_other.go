//go:build !linux

package follow

import "os"

func statPath(path string) (status, error)   { return statusOf(os.Stat(path)) }
func statFile(file *os.File) (status, error) { return statusOf(file.Stat()) }

// watcher reports nothing on these systems, so files are only polled.
type watcher struct{}

func newWatcher() *watcher             { return nil }
func (*watcher) close()                {}
func (*watcher) wake() <-chan struct{} { return nil }
func (*watcher) missesChanges() bool   { return true }
func (*watcher) collect() bool         { return false }
func (*watcher) watchDir(_, _ string)  {}
func (*watcher) watchFile(*File)       {}
func (*watcher) forget(*File)          {}
