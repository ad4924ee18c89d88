// Package e2e tests the built binaries, as a user's shell runs them.
//
// Main builds all that is in cmd/ and puts it on PATH. Every test has a Sandbox:
// a private folder, runtime folder and $SS_HUB, with TZ=UTC and LC_ALL=C. Whatever
// the test started is killed when it ends, detached or not. Scripts run under
// bash -o pipefail. There are three kinds of test; a new one is a new file.
//
// Under go test -race the tools are built with the race detector too, and a report
// from any process of a Sandbox fails its test. make race runs some tests so.
//
// # Scripts
//
// testdata/GROUP/NAME.txtar is a testscript (github.com/rogpeppe/go-internal), run by
//
//	go test ./internal/e2e -run TestScripts/GROUP/NAME
//
// Beside the standard commands (stdout, stderr, cmp, grep, env, stdin) it has:
//
//	run [STATUS] SCRIPT   run bash, and require exactly this status (default 0)
//	await SCRIPT          run bash again and again until it succeeds
//	needs PROGRAM...      skip if one is missing; under CI=true, fail
//
// Inside single quotes a quote is written twice; for more than a little quoting,
// put the script in the archive and source it. $ROOT is the project's folder.
//
//	needs jq
//	run 'ss-source in.txt | ss-sink | jq -r .line'
//	cmp stdout in.txt
//	run 3 '. ./cut-short.sh'
//	stderr 'cut short'
//
// # Go tests
//
// For live pipes, signals and memory:
//
//	box := New(t)
//	job := box.Start(`ss-source | ss-shell --daemon -- cat | ss-sink -r`)
//	job.Send("one\n")
//	job.AwaitStdout("one\n")
//	box.Signal("ss-source", syscall.SIGTERM)
//	job.Expect(143)
//
// See Sandbox, Job, Eventually, Needs, FreePort and WriteAccessLog. Tests in other
// packages can use them too, if their TestMain calls Main.
//
// NewSSHHosts gives a test hosts to log in to, which it can cut, slow, kill and restore.
// NewHosts gives it hosts for hubs.
//
// # Examples
//
// Each examples/NAME.sh runs with no arguments in an empty folder. It must succeed and
// print examples/NAME.out, which -update writes. It finds its input in
// "$(dirname "$0")/data". Two comment lines have a meaning:
//
//	# Needs: mecab jq           programs beyond the base system
//	# Test: TestFollowTheLoad   this Go test runs it instead, as it needs a setting
package e2e
