package posix

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SuspendTogether makes Ctrl-Z, fg and bg reach the process groups that groups
// returns, which the terminal does not know. It does so for the life of this process.
func SuspendTogether(groups func() []int) {
	together.Lock()
	defer together.Unlock()
	together.lists = append(together.lists, groups)
	if len(together.lists) > 1 {
		return
	}
	OnSuspend(func(suspend func()) {
		together.Lock()
		defer together.Unlock()
		var stopped []int
		for _, list := range together.lists {
			stopped = append(stopped, list()...)
		}
		for _, group := range stopped {
			_ = syscall.Kill(-group, syscall.SIGSTOP)
		}
		suspend()
		for _, group := range stopped {
			_ = syscall.Kill(-group, syscall.SIGCONT)
		}
	})
}

// together holds what each call of SuspendTogether was given.
var together struct {
	sync.Mutex
	lists []func() []int
}

// OnSuspend calls handle for each Ctrl-Z, for the life of this process. handle must call suspend, which returns when the
// process is continued. A later handler is called inside the suspend of an earlier one.
func OnSuspend(handle func(suspend func())) {
	suspendHandlers.Lock()
	defer suspendHandlers.Unlock()
	suspendHandlers.list = append(suspendHandlers.list, handle)
	if len(suspendHandlers.list) > 1 {
		return
	}
	if swapAction(nil).handler == ignore { // as it is inside $(...)
		return
	}
	suspensions := make(chan os.Signal, 1)
	signal.Notify(suspensions, syscall.SIGTSTP)
	go func() {
		// A signal that a thread sends to itself takes effect before the call returns.
		runtime.LockOSThread()
		for range suspensions {
			suspendHandlers.Lock()
			handlers := suspendHandlers.list
			suspendHandlers.Unlock()
			suspendWithin(handlers)
		}
	}()
}

var suspendHandlers struct {
	sync.Mutex
	list []func(suspend func())
}

func suspendWithin(handlers []func(suspend func())) {
	if len(handlers) > 0 {
		handlers[0](func() { suspendWithin(handlers[1:]) })
		return
	}
	// Unlike SIGSTOP, the default action does nothing where no shell could continue this process.
	ours := swapAction(&action{})
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), syscall.SIGTSTP)
	swapAction(&ours)
}

// action is the kernel's struct sigaction. Its zero value is the default action.
type action struct {
	handler uintptr
	rest    [3]uint64
}

// ignore is SIG_IGN.
const ignore = 1

// swapAction sets what SIGTSTP does, unless to is nil, and returns what it did.
// Package os/signal cannot give the signal its default action back.
func swapAction(to *action) (old action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0)
	return old
}
