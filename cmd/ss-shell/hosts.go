package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/stage/shell/login"
	"shellstreaming/internal/stage/shell/remote"
	"shellstreaming/internal/sys/posix"
)

// hostFlags holds the options that say where the command runs.
type hostFlags struct {
	lists, variables []string
}

func (o *options) addHostFlags(f *pflag.FlagSet) {
	f.StringArrayVarP(&o.where.lists, "hosts", "S", nil, "run on `[JOBS/]HOST,...` through ssh; : is this host")
	f.StringVar(&o.Hosts.File, "hosts-file", "", "run on the hosts in `FILE`, which may change meanwhile")
	f.StringArrayVar(&o.where.variables, "env", nil, "pass the variable `NAME` to those hosts")
}

func (o *options) setHosts() (err error) {
	h := &o.Hosts
	o.Spread = o.given("hosts") || o.given("hosts-file")
	h.ByCores, h.Version = o.jobs == "auto", cli.Version
	for _, list := range o.where.lists {
		h.Fixed, err = h.Fixed.Add(list)
		if err != nil {
			return fmt.Errorf("--hosts: %w", err)
		}
	}
	h.Hosts = h.Fixed
	if o.given("hosts-file") {
		h.Hosts, err = h.Fixed.AddFile(h.File)
		if err != nil {
			return fmt.Errorf("--hosts-file %w", err)
		}
	}
	single := o.stream || o.Stateful
	switch {
	case !o.Spread && o.given("env"):
		return errors.New("--env passes a variable to other hosts, and a command here has them all; add --hosts, or drop --env")
	case o.Spread && len(h.Hosts) == 0:
		return fmt.Errorf("--hosts-file %s names no host; put one on each line", h.File)
	case o.Spread && single && (o.given("hosts-file") || len(h.Hosts) > 1 || h.Hosts[0].Jobs > 1):
		return errors.New("with --stream or --stateful the command is one process; give --hosts just one HOST")
	}
	for _, name := range o.where.variables {
		entry, err := exported(name)
		if err != nil {
			return err
		}
		h.Env = append(h.Env, entry)
	}
	return nil
}

// exported returns the entry of the environment for a variable, or for a function that bash has exported.
func exported(name string) (string, error) {
	for _, key := range []string{name, posix.FunctionVariable(name)} {
		if value, set := os.LookupEnv(key); set {
			return key + "=" + value, nil
		}
	}
	return "", fmt.Errorf("--env %q: ss-shell has no such variable; give one name for each --env, and export it first (a bash function with export -f)", name)
}

// functionLeftBehind returns an exported function that the script calls, and that --env does not pass on.
func (o *options) functionLeftBehind() string {
	for _, name := range o.Command.Needs() {
		if o.Spread && os.Getenv(posix.FunctionVariable(name)) != "" && !slices.Contains(o.where.variables, name) {
			return name
		}
	}
	return ""
}

// serveCaller is all that ss-shell does when another one has started it through ssh.
func serveCaller() (status int) {
	session, err := login.Answer(cli.Version)
	if err == nil {
		err = remote.Serve(session)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "ss-shell:", err)
		return 1
	}
	return 0
}
