package main

import "strings"

// foreignOptions returns options of GNU parallel and xargs, each with what to write in its place.
func foreignOptions() map[string]string {
	options := map[string]string{}
	for names, ours := range map[string]string{
		"P max-procs":              "-j",
		"a arg-file":               "ss-source FILE",
		"0":                        "ss-source -z",
		"I replace":                "{} for the record, with --each",
		"C colsep":                 `ss-source --columns a,b --sep CHAR, and here --each --send a,b -c 'CMD "$1" "$2"'`,
		"header":                   "ss-source --format csv, and name its columns in --send",
		"X m xargs":                "-- xargs -0 CMD without --each, after ss-source -z",
		"n N L max-args":           "ss-window --size N before ss-shell; for arguments in place of stdin, run xargs CMD",
		"pipe pipepart pipe-part":  "--handfuls, or just -j",
		"block block-size":         "nothing, as handfuls find their own size",
		"recstart":                 "ss-source --record-start REGEX",
		"recend":                   "ss-source --record-end REGEX, or ss-source --delimiter STR",
		"k keep-order":             "nothing, as the order is always kept",
		"tag tagstring":            "--keep line, and end with ss-sink -r --fields line,line_2",
		"u ungroup line-buffer lb": `-c 'CMD "$1" >&2', as only stderr is passed on before a run ends`,
		"bar eta progress":         "nothing, as --each shows its progress on a terminal",
		"delay":                    "ss-source --rate N, for N records a second",
		"halt halt-on-error":       "--strict to stop at the first failure",
		"jl":                       "--joblog",
		"resume-failed":            "--resume, which runs failed records again too",
		"retry-failed":             "--resume, and give the same input again",
		"dryrun":                   "--dry-run",
		"sshlogin":                 "--hosts",
		"slf sshloginfile":         "--hosts-file",
		"ssh":                      "SS_SSH='COMMAND' before ss-shell",
		"M controlmaster":          "nothing, as each host gets just one connection",
		"wd workdir":               `-c 'cd FOLDER && CMD "$1"'`,
		"nonall onall":             "--each -- ssh {} CMD, with the names of the hosts as the input",
		"trc transfer return tf":   "ss-source --whole FILE..., and {in} and {out} in the command; see ss-hosts(7)",
		"results":                  `-c 'CMD "$1" >FILE', with a FILE made from "$1"`,
	} {
		for name := range strings.FieldsSeq(names) {
			options[name] = ours
		}
	}
	return options
}
