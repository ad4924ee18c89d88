package e2e

import (
	"fmt"
	"strings"
)

// chaosDaemon prints twice each number, and then $REPLY_LINE if that is set. It goes wrong
// at the records that the folder faults has a file for, once each, in the way that the file says.
const chaosDaemon = `#!/usr/bin/env perl
while (<STDIN>) {
	my ($n) = split;
	my $end = $ENV{REPLY_LINE} ? "\n$ENV{REPLY_LINE}\n" : "\n";
	my $fault = '';
	if (open my $file, '<', "faults/$n") {
		$fault = <$file> if unlink "faults/$n";
	}
	print "-1$end" if $fault =~ /stray/;
	select undef, undef, undef, 0.05 if $fault =~ /slow/;
	kill 'KILL', $$ if $fault =~ /die/;
	print 2 * $n, $end unless $fault =~ /drop/;
}
`

// chaosDaemons gives each record its own answer, once, though daemons stray, drop lines and die.
func chaosDaemons(c *chaos) func() {
	Needs(c.t, "perl")
	const records = 12000
	var in, want strings.Builder
	for n := 1; n <= records; n++ {
		fmt.Fprintln(&in, n, c.padding(n))
		fmt.Fprintf(&want, "{\"n\":%d,\"twice\":%d}\n", n, 2*n)
	}
	c.box.Write("want", want.String())
	c.box.Write("in", in.String())
	c.box.Write("daemon", chaosDaemon)
	// No count can tell a stray line from the answer that is dropped beside it, so a job has one or the other.
	kinds := pick(c, []string{"stray", "stray slow", "stray die", "die"}, []string{"drop", "die", "die"})
	for range 6 {
		n, fault := 1+c.IntN(records), pick(c, kinds...)
		c.box.Write(fmt.Sprint("faults/", n), fault)
		c.note("record %d: %s", n, fault)
	}

	source := c.source("n:int", 4000) + " --state state in | "
	work := fmt.Sprintf("%s --daemon -j %d --retries %d --keep n --columns twice:int -- ./daemon | ",
		pick(c, "ss-shell", "REPLY_LINE=END ss-shell --reply END"), 1+c.IntN(3), c.IntN(3))
	if c.IntN(2) == 0 {
		c.add("job", source+work+"ss-sink got")
	} else {
		somewhere := chaosHubs(c)
		c.add("source", somewhere(source+"ss-route -o ${Q}work"))
		for i := range 2 {
			c.add(fmt.Sprint("worker", i), somewhere("ss-route -i ${Q}work | "+work+"ss-route -o ${Q}done"))
		}
		c.add("sink", somewhere("ss-route -i ${Q}done --ordered | ss-sink got"))
	}
	return func() { c.box.Expect(0, "diff want got | head") }
}
