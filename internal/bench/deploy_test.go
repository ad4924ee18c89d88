package bench

import (
	"fmt"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// BenchmarkDeploy times examples/deploy.sh until three hosts, all behind one local sshd, are ready.
func BenchmarkDeploy(b *testing.B) {
	box := e2e.New(b)
	e2e.StartSSHD(box)
	best := time.Hour
	for range runs() {
		began := time.Now()
		job := box.Start(fmt.Sprintf(`PORT=%d bash "$ROOT/examples/deploy.sh" factor n1 n2 n3`, e2e.FreePorts(b, 3)))
		job.AwaitStderr("ready")
		best = min(best, time.Since(began))
		job.Send("12\n")
		job.CloseStdin()
		if r := job.Expect(0); r.Stdout != "12: 2 2 3\n" {
			b.Fatal(r)
		}
	}
	report(b, row{work: "deploy.sh, three hosts", ours: fmt.Sprintf("ready in %.2f s", best.Seconds()), figure: best.Seconds(), target: atMost(3, " s")})
}
