package child

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
)

// To start bash takes about as long as to start the programs of a short pipeline, and it would be done for every window.
// So for a script that is only a pipeline of plain words, bash is asked once what it would do, and ss-shell then does that.

// plainScript is the programs that bash would start for a script, and the environment that it would give them.
type plainScript struct {
	programs []program
	env      []string
}

// probe prints the file of each command, or just its name if bash has a builtin or a function for it, and then the
// environment. Something must follow env, or bash would let that take its place, and lower SHLVL.
const probe = `builtin command -v -- "$@"; builtin printf '\0'; /usr/bin/env -0 && builtin exit`

// askBash returns how to run the script without bash. It returns nil if bash would do more than start programs, or has
// anything to say.
func (l *local) askBash(env []string) *plainScript {
	argvs := l.Command.Programs(env)
	if argvs == nil {
		return nil
	}
	cmd := exec.Command(l.path, "--norc", "-c", probe, l.path)
	for _, argv := range argvs {
		cmd.Args = append(cmd.Args, argv[0])
	}
	var complaints bytes.Buffer
	cmd.Env, cmd.Stderr = env, &complaints
	out, err := cmd.Output()
	if err != nil || complaints.Len() > 0 {
		return nil
	}
	parts := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	paths := strings.Split(strings.TrimSuffix(parts[0], "\n"), "\n")
	if len(paths) != len(argvs) || slices.ContainsFunc(paths, func(path string) bool { return !strings.Contains(path, "/") }) {
		return nil
	}
	s := &plainScript{env: unsetenv(parts[1:], "_")}
	for i, argv := range argvs {
		s.programs = append(s.programs, program{paths[i], argv})
	}
	return s
}

// holds reports whether a search of PATH still finds the same programs. s may be nil.
func (s *plainScript) holds() bool {
	return s != nil && !slices.ContainsFunc(s.programs, func(p program) bool {
		path, _ := exec.LookPath(p.argv[0])
		return path != p.path
	})
}
