package child

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
)

// cleanupScript sleeps until its stdin closes, which happens however this process ends, even by kill -9. Only then does
// it read the table of process groups, and kill them. A command may have forked before its group was in the table. Such
// processes are found by their environment, in two passes, since that cannot be read during an exec. With a
// brand, the processes of all starts are sought in that way, and by that number among their limits. The group of this
// process has the brand too, and is spared.
const cleanupScript = `trap '' HUP INT QUIT TERM
dir=$1 tag=$2 brand=$3 spared=$4 starts= whole=-x limits=
read -r _
while read -r entry; do
	case $entry in
	-*) starts="$starts -e $tag$entry" ;;
	?*) kill -9 "-$entry" ;;
	esac
done <&3
[ -z "$brand" ] || starts="-e $tag- -e $brand" whole= limits='/proc/[0-9]*/limits'
for _ in ${starts:+1 2}; do
	for found in $(grep -lszF $whole $starts /proc/[0-9]*/environ $limits); do
		read -r stat <"${found%/*}/stat" && set -- ${stat##*)} && [ "$3" != "$spared" ] && kill -9 "-$3"
	done
done
[ -z "$dir" ] || rm -rf -- "$dir"`

// startVariable is in the environment of a command, with a value that no other start has.
const startVariable = "SS_START"

// guard sees to it that no process group, and no temporary file, outlives this process.
type guard struct {
	cleaner  *exec.Cmd
	lifeline *os.File
	table    *os.File
	// tag, followed by a negative entry of the table, is the startVariable of the start that the entry stands for.
	tag string

	mu sync.Mutex
	// groups mirrors the table. An entry is a process group, 0 if the line is free, or negative while a start is under
	// way.
	groups []int
	starts int
	// strays are groups whose leader has exited, and left others behind.
	strays []int
	// recheck calls sweep once a second while there are strays, which give no sign when they end.
	recheck *time.Timer
	closed  bool
}

// newGuard returns a guard that also removes dir, unless that is empty. With detached, it also ends the processes that
// have left their command's group.
func newGuard(dir string, detached bool) (*guard, error) {
	table, err := namelessFile()
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	tag := startVariable + "=" + frame.NewID().String()
	cmd := exec.Command("/bin/sh", "-c", cleanupScript, "watchman", dir, tag)
	brand := 1<<62 + rand.Uint64N(1<<61)
	if detached {
		cmd.Args = append(cmd.Args, strconv.FormatUint(brand, 10), strconv.Itoa(syscall.Getpgrp()))
	}
	cmd.Stdin, cmd.ExtraFiles = r, []*os.File{table}
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the shell that cleans up after commands: %w", err)
	}
	if detached {
		brandDescendants(brand)
	}
	g := &guard{cleaner: cmd, lifeline: w, table: table, tag: tag}
	g.recheck = time.AfterFunc(math.MaxInt64, func() { g.sweep() })
	return g, nil
}

func (g *guard) running() []int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.groups), func(group int) bool { return group <= 0 })
}

func (g *guard) set(i, group int) error {
	g.groups[i] = group
	var buf [32]byte
	line := fmt.Appendf(buf[:0], "%20.0d\n", group) // zero is all blanks
	_, err := g.table.WriteAt(line, int64(i*len(line)))
	return err
}

// expect reserves a line of the table for a command that is about to start. variable must go into its environment.
func (g *guard) expect() (line int, variable string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	line = slices.Index(g.groups, 0)
	if line < 0 {
		line, g.groups = len(g.groups), append(g.groups, 0)
	}
	g.starts++
	return line, g.tag + strconv.Itoa(-g.starts), g.set(line, -g.starts)
}

// watch writes the command's group, or 0 if it did not start, to its line. After an error the caller must end the group.
func (g *guard) watch(line, group int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return ErrClosed
	}
	return g.set(line, group)
}

// leave says that a group's leader has been waited for.
func (g *guard) leave(group int) {
	g.mu.Lock()
	g.strays = append(g.strays, group)
	g.mu.Unlock()
	g.sweep()
}

// sweep forgets the strays that have ended, before their numbers are used again, and returns how many are left.
func (g *guard) sweep() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.strays = slices.DeleteFunc(g.strays, func(group int) bool {
		if syscall.Kill(-group, 0) == nil {
			return false
		}
		if i := slices.Index(g.groups, group); i >= 0 {
			_ = g.set(i, 0)
		}
		return true
	})
	if len(g.strays) > 0 && !g.closed {
		g.recheck.Reset(time.Second)
	}
	return len(g.strays)
}

// close ends every group. Strays, such as the far end of a process substitution, get grace to finish.
func (g *guard) close(grace time.Duration) {
	for limit := time.Now().Add(grace); g.sweep() > 0 && time.Now().Before(limit); {
		time.Sleep(5 * time.Millisecond)
	}
	g.mu.Lock()
	g.closed = true
	g.recheck.Stop()
	g.mu.Unlock()
	terminate(g.running()...)
	_ = g.lifeline.Close()
	_ = g.cleaner.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.groups = nil // their numbers may become those of strangers
}

// terminate ends process groups, and any that their leaders' descendants have made. They get a moment to clean up.
func terminate(leaders ...int) {
	groups := slices.Clone(leaders)
	for _, leader := range leaders {
		for _, pid := range descendants(leader) {
			if group, err := syscall.Getpgid(pid); err == nil && group == pid {
				groups = append(groups, group)
			}
		}
	}
	signal := func(sig syscall.Signal) {
		groups = slices.DeleteFunc(groups, func(group int) bool { return syscall.Kill(-group, sig) != nil })
	}
	signal(syscall.SIGTERM)
	for range 50 {
		signal(0)
		if len(groups) == 0 {
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
	signal(syscall.SIGKILL)
}
