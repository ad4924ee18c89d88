package shell

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// interactive finds the option that makes mawk read by lines, among arguments that are parted by NULs.
var interactive = regexp.MustCompile(`\x00-W\x00?i`)

// hoardsInput reports whether a process or one of its descendants is a mawk that waits for a full
// buffer before it looks at a line. Nothing from outside can change that, and it then seems at rest though it owes answers.
func hoardsInput(pid int) bool {
	return slices.ContainsFunc(append(descendants(pid), pid), func(pid int) bool {
		dir := "/proc/" + strconv.Itoa(pid)
		if program, _ := os.Readlink(dir + "/exe"); filepath.Base(program) != "mawk" {
			return false
		}
		args, _ := os.ReadFile(dir + "/cmdline")
		return !interactive.Match(args)
	})
}
