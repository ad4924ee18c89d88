package e2e

import (
	"fmt"
	"os/exec"
)

// chaosFullDisk puts a round's state files, outputs and hubs on a small disk, which is often full.
func chaosFullDisk(c *chaos) func() {
	if out, err := exec.Command("unshare", "-rm", "mount", "-t", "tmpfs", "none", c.box.Dir).CombinedOutput(); err != nil {
		c.t.Skipf("this user cannot mount a disk: %v: %s", err, out)
	}
	// The disk is mounted in a namespace of its own, and lasts as long as the process whose folder it is.
	owner := c.box.Start(`mkdir mount; exec unshare -rm sh -c 'mount -t tmpfs -o size=96m none mount && cd mount && echo mounted && read -r _'`)
	owner.AwaitStdout("mounted")
	c.box.Expect(0, fmt.Sprintf("rmdir disk; ln -s /proc/%d/cwd disk", owner.Pid()))

	full := false
	c.calm = func() { c.box.Expect(0, "rm -f disk/filler") }
	c.change = func() {
		if c.IntN(2) == 0 {
			return
		}
		full = !full
		if !full {
			c.note("the disk has room")
			c.calm()
			return
		}
		left := pick(c, 0, 0, 4, 16, 64)
		c.note("the disk has %d KiB left", left)
		c.box.Expect(0, fmt.Sprintf("! cat /dev/zero >disk/filler; truncate -c -s -%dK disk/filler", left))
	}
	if c.IntN(2) == 0 {
		return pick(c, chaosState, chaosCompressed)(c)
	}
	return chaosStateIntoQueue(c, chaosHubs(c))
}
