//go:build !linux

package follow

// watcher reports nothing on these systems, so files are only polled.
type watcher struct{ ready chan struct{} }

func (*watcher) start()               {}
func (*watcher) close()               {}
func (*watcher) missesChanges() bool  { return true }
func (*watcher) collect() bool        { return false }
func (*watcher) watchDir(_, _ string) {}
func (*watcher) watchFile(*File)      {}
func (*watcher) forget(*File)         {}
