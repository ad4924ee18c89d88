package main

import (
	"errors"

	"github.com/spf13/pflag"

	"shellstreaming/internal/stage/shell/dryrun"
	"shellstreaming/internal/sys/pack"
)

func (o *options) addJobOptions(f *pflag.FlagSet) {
	f.StringVar(&o.Log.Path, "joblog", "", "append a line of JSON for each run to `FILE`")
	f.BoolVar(&o.Log.Resume, "resume", false, "skip the records that --joblog shows as done")
	f.BoolVar(&o.DryRun, "dry-run", false, "run nothing; answer each record with its command")
}

func (o *options) setJobOptions() error {
	packing, _ := pack.ByName(o.Log.Path)
	switch {
	case o.given("joblog") && o.Log.Path == "", o.Log.Path == "-":
		return errors.New("--joblog needs the name of a file, such as jobs.jsonl or /dev/stderr")
	case packing != nil:
		return errors.New("a job log is not compressed; give --joblog a name such as jobs.jsonl")
	case o.Log.Path != "" && o.daemon:
		return errors.New("--joblog has a line for each run, and a daemon only runs on; drop it, and save failed records with --rejects")
	case o.Log.Resume && o.Log.Path == "":
		return errors.New("--resume needs to know what is done; add --joblog FILE, to the first run too")
	case o.Log.Resume && !o.each:
		return errors.New("--resume skips single records; add --each, or resume the whole pipeline with ss-source --state")
	case o.DryRun && !o.each:
		return errors.New("--dry-run shows the command of each record; add --each")
	}
	if o.DryRun {
		o.Options, o.Log.ReadOnly, o.Spread = dryrun.Options(o.Options), true, false
	}
	return nil
}
