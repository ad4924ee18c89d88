// Package bench measures the built tools beside other programs that do the same work.
//
//	make bench                 all of them
//	make bench BENCH='Cat|Sed' those whose names match
//	make experiments           the long ones, named BenchmarkExperiment...
//
// $RUNS is how often each contestant runs (default 5; a slow one stops after 10 s), and its best
// time counts. The CPU time beside it is that of the same run, with any hub or server that took part.
// Outputs that disagree fail the run; a missed target is marked in the table.
//
// A benchmark is an ordinary Benchmark function in any _test.go file here. It is called once, and
// runs its scripts in an e2e.Sandbox. Most are a contest:
//
//	func BenchmarkCat(b *testing.B) {
//		box := e2e.New(b)
//		box.Setenv("LOG", accessLog(b))
//		contest{
//			work: "cat, -j2",
//			ours: `ss-source $LOG | ss-shell -j2 -- cat | ss-sink -r`,
//			peers: []peer{
//				{"parallel", `parallel --pipe -k -j2 cat <$LOG`, faster(6)},
//				{"three cats", `cat $LOG | cat | cat`, timeWithin(1.4)},
//			},
//		}.run(b, box)
//	}
//
// One that measures in its own way adds to the table with report:
//
//	report(b, row{work: "latency", ours: "99% in 3 ms", figure: 3, target: atMost(20, " ms")})
//
// Input is made in input_test.go, and kept in .tools/bench-input, or in $BENCH_INPUT.
package bench
