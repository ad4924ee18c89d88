package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"shellstreaming/internal/queue/jetstream/natstest"
)

// These tests are for what only NATS has. What it shares with a hub is in queue_test.go.

func init() {
	queueBackends["nats"] = func(t *testing.T, box *Sandbox, lease string) string {
		box.Setenv("SS_NATS_LEASE", lease)
		box.Setenv("SS_NATS_SIZE", "16M")
		return natstest.Start(t, 1).URL() + "/"
	}
}

// natsBox is a sandbox in which $N is the URL of a cluster of its own.
func natsBox(t *testing.T, nodes int, opt natstest.Options) (*Sandbox, *natstest.Cluster) {
	t.Parallel()
	cluster := natstest.StartWith(t, nodes, opt)
	box := New(t)
	box.Setenv("N", cluster.URL())
	return box, cluster
}

func natsWant(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got %q, want %s", got, pattern)
	}
}

func TestNATSLosesANode(t *testing.T) {
	t.Parallel()
	for offset, victim := range []string{"the leader", "a follower", "the other follower, in silence"} {
		t.Run(victim, func(t *testing.T) {
			box, cluster := natsBox(t, 3, natstest.Options{})
			// The source is busy when the node dies, and cannot end until after that.
			jobs := []*Job{
				box.Start(`i=0; until [ -e killed ] && ((i++ > 3)); do seq -f "$((++n)) %g" 2000; sleep 0.05; done | tee in | ss-source --batch 500 | ss-route -o $N/work`),
				box.Start(`ss-route -i $N/work | ss-shell -- sed s/1/one/ | ss-route -o $N/done`),
				box.Start(`ss-route -i $N/work | ss-shell -- sed s/1/one/ | ss-route -o $N/done`),
				box.Start(`ss-route -i $N/done --ordered | ss-sink -r >out`),
			}
			box.Await(`[ $(wc -l <out) -gt 10000 ]`)
			natsWant(t, box.Output(`ss-route --nats-list $N/work`), `\s3\s+waits for its sources`)
			if node := (cluster.Leader("work") + offset) % 3; offset < 2 {
				cluster.Kill(node)
			} else {
				cluster.Signal(node, syscall.SIGSTOP)
			}
			box.Write("killed", "")
			for _, job := range jobs {
				job.Expect(0)
			}
			box.Expect(0, `sed s/1/one/ in | cmp - out`)
			if offset == 0 { // a new job starts on the two that are left
				natsWant(t, box.Output(`echo new | ss-source | ss-route -o $N/next && ss-route -i $N/next | ss-sink -r`), "^new\n$")
			}
		})
	}
}

func TestNATSServerRestarts(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{})
	source := box.Start(`ss-source | ss-route -o $N/q`)
	reader := box.Start(`ss-route -i $N/q --nats-lease 1s | ss-sink -r`)
	source.Send("before\n")
	reader.AwaitStdout("before\n")
	cluster.Kill(0)
	source.Send("during\n")
	source.AwaitStderr("waiting: no NATS server answers at " + cluster.URL())
	cluster.Restart(0)
	source.CloseStdin()
	source.Expect(0)
	natsWant(t, reader.Expect(0).Stdout, "^before\nduring\n$")
}

func TestNATSLargerThanAMessage(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{Config: "max_payload: 64KB"})
	box.Expect(0, `{ seq 400000; head -c 3000000 /dev/urandom | tr '\n' x; echo; } >in
		ss-source in | ss-window --size 1000000 | ss-route -o $N/window
		[ $(ss-route -i $N/window | ss-shell -- wc -l | ss-sink -r) = 400001 ] || exit
		ss-source in | ss-route -o $N/q && ss-route -i $N/q | ss-sink -r | cmp - in || exit
		seq 600 | ss-source --batch 1 | ss-route -o $N/many && ss-route -i $N/many | ss-sink -r | cmp - <(seq 600)`)
	// A long log is cut back to a snapshot, from which a newcomer starts.
	api := cluster.Connect()
	Eventually(t, "the log to be cut back", func() (cut bool) {
		box.Expect(0, `ss-route -i $N/many | ss-sink`)
		for info := range api.ListStreams(t.Context()).Info() {
			cut = cut || info.Config.RePublish != nil && info.Config.Metadata["ss.queue"] == "many" && info.State.FirstSeq > 1
		}
		return cut
	})
	natsWant(t, box.Output(`ss-route --nats-list $N/many`), `many +0 +0 .*ended`)
}

func TestNATSCompresses(t *testing.T) {
	box, _ := natsBox(t, 1, natstest.Options{JetStream: "max_file_store: 4MB"})
	box.Expect(0, `seq -f 'GET /index.html HTTP/1.1 from a browser with a very long name, %g' 100000 >in # 7 MB
		ss-source in | ss-route -o $N/q && ss-route -i $N/q | ss-sink -r | cmp - in`)
}

func TestNATSWritersWait(t *testing.T) {
	box, _ := natsBox(t, 1, natstest.Options{JetStream: "max_file_store: 16MB"})
	box.Expect(0, `head -c 8000000 /dev/urandom | base64 >in`) // 11 MB, compressed or not
	writer := box.Start(`ss-source in | ss-route --nats-size 1M -o $N/small`)
	box.Await(`ss-route --nats-list $N/small | awk '$4 >= 2^20 { ok = 1 } END { exit !ok }'`)
	box.Expect(0, `ss-route --nats-list $N/small | awk 'NR > 1 && $4 > 3 * 2^20 { exit 1 }'
		ss-route -i $N/small | ss-sink -r | cmp - in`)
	writer.Expect(0)

	box.Expect(0, `ss-route --nats-rm $N/small; ss-source in | ss-route -o $N/hog`)
	writer = box.Start(`ss-source in | ss-route -o $N/q`)
	writer.AwaitStderr("is out of space")
	box.Expect(0, `ss-route --nats-rm $N/hog && ss-route -i $N/q | ss-sink -r | cmp - in`)
	writer.Expect(0)
}

func TestNATSDeadBatch(t *testing.T) {
	box, _ := natsBox(t, 1, natstest.Options{})
	box.Expect(0, `seq 3 | ss-source --batch 1 | ss-route -o $N/q`)
	natsWant(t, box.Output(`
		for try in 1 2 3; do
			ss-route -i $N/q --prefetch 1 --nats-max-deliveries 2 | ss-shell --each -c 'test $1 != 2 && echo $1' --strict | ss-sink -r && exit 1
		done
		ss-route -i $N/q | ss-sink -r; echo status $?
		ss-route -i $N/q.dead | ss-sink -r`), "^1\n3\nstatus 1\n2\n$")
}

// The slow worker's output is held up before it reaches a queue, as by a slow ssh login.
func TestNATSWaitsForANoWaitWorkerThatHasYetToWrite(t *testing.T) {
	box, _ := natsBox(t, 1, natstest.Options{})
	hold := func(job, lease string) *Job {
		box.Setenv("SS_JOB", job)
		box.Expect(0, `seq 40 | ss-source | ss-route -o $N/work && ss-route -i $N/work --no-wait | cat >held.ss`)
		return box.Start(`ss-route -i $N/work | ss-route -o $N/done --nats-lease ` + lease)
	}
	hold("killed", "1s").Expect(0)
	natsWant(t, box.Expect(1, `ss-route -i $N/done | ss-sink`).Stderr, "lacks the share of a worker that reads with --no-wait")

	for queue, inputs := range map[string]string{"done": "-i $N/done", "other": "-i $N/done -i $N/other"} {
		quick := hold("late-"+queue, "10m")
		quick.AwaitStderr("waiting: a worker that reads")
		box.Expect(0, `ss-route -i held.ss -o $N/`+queue)
		quick.Expect(0)
		box.Expect(0, `ss-route `+inputs+` | ss-sink -r | cmp - <(seq 40)`)
	}
}

func TestNATSListAndRemove(t *testing.T) {
	box, _ := natsBox(t, 1, natstest.Options{})
	box.Expect(0, `for job in a b; do for q in '--partitions 2 --key line -o '$N/p '--nats-replicas 1 -o '$N/q; do
		seq 9 | ss-source | SS_JOB=$job ss-route $q || exit; done; done`)
	names := func(job string) string {
		return strings.TrimSpace(box.Output(`SS_JOB=` + job + ` ss-route --nats-list $N | awk 'NR > 1 { printf "%s ", $1 }'`))
	}
	natsWant(t, names("a"), `^a.p/0 a.p/1 a.q$`)
	box.Expect(0, `SS_JOB=a ss-route --nats-rm $N && SS_JOB=b ss-route --nats-rm $N/p`)
	natsWant(t, names(""), `^b.q$`)
	natsWant(t, box.Expect(2, `ss-route --nats-rm $N`).Stderr, "needs a queue")
	natsWant(t, box.Expect(1, `ss-route --nats-rm $N/none`).Stderr, "there is no queue none")
	natsWant(t, box.Expect(1, `ss-route -i $N/three --nats-replicas 3 >/dev/null`).Stderr, "cannot keep 3 replicas")
	natsWant(t, box.Expect(2, `SS_NATS_SIZE=big ss-route -i $N/q >/dev/null`).Stderr, "SS_NATS_SIZE: not a size")

	reader := box.Start(`ss-route -i $N/gone >/dev/null`)
	box.Await(`ss-route --nats-list $N/gone | awk '$5 == 1 { ok = 1 } END { exit !ok }'`)
	box.Expect(0, `ss-route --nats-rm $N/gone`)
	natsWant(t, reader.Expect(1).Stderr, "queue gone has been removed")
}

func TestNATSCannotServe(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{NoJetStream: true})
	natsWant(t, box.Expect(1, `ss-route -i $N/q >/dev/null`).Stderr, "has no JetStream; start nats-server with -js")

	// Plain messages need none.
	reader := box.Start(`ss-route -i "$N/subject:news.*" --nats-format jsonl | ss-sink --fields n`)
	reader.Await("a message", func() bool {
		box.Expect(0, `echo '{"n":1,"m":2}' | ss-source | ss-route -o $N/subject:news.today`)
		return strings.HasPrefix(reader.Stdout(), `{"n":1}`+"\n")
	})
	cluster.Kill(0)
	reader.AwaitStderr("is lost")
	natsWant(t, box.Expect(1, `ss-route -i $N/q >/dev/null`).Stderr, "no NATS server answers at "+cluster.URL())
}

const natsRoundTrip = `trip() { echo hello | ss-source | ss-route -o "$1/q" && ss-route -i "$1/q" | ss-sink -r | grep -q hello && ss-route --nats-rm "$1/q"; }; `

func TestNATSPasswords(t *testing.T) {
	// The user "some" has just the subjects that the manual lists.
	box, cluster := natsBox(t, 1, natstest.Options{Config: `authorization { users: [
		{user: some, password: "s3cret/@", permissions: {publish: ["ss.>", "$JS.API.>"], subscribe: ["ss.>", "_INBOX.>"]}},
		{user: none, password: s3cret, permissions: {publish: ["$JS.API.>"]}} ] }`})
	box.Setenv("A", cluster.Addr(0))
	box.Expect(0, natsRoundTrip+`trip nats://some:s3cret%2F%40@$A && NATS_USER=some NATS_PASSWORD=s3cret/@ trip $N`)
	natsRefused(box, map[string]string{
		`ss-route -i nats://some:s3cret@$A/q`:        "Authorization Violation; give the right credentials",
		`ss-route -i nats://s3cret@$A/q`:             "Authorization Violation",
		`ss-route -i nats://none:s3cret@$A/q`:        "Permissions Violation.*ss-nats",
		`ss-route -i nats://some:s3cret,s3cret@$A/q`: "bad NATS address",
		`ss-route -i nats://some:s3cret%@$A/q`:       "bad NATS address",
		`ss-route --nats-list nats://a:s3cret/x@$A`:  "bad NATS address",
		`NATS_CREDS=s3cret ss-route -i $N/q`:         "NATS_CREDS must name a file",
	}, "s3cret")
}

func TestNATSToken(t *testing.T) {
	box, cluster := natsBox(t, 1, natstest.Options{Config: `authorization { token: s3cret }`})
	box.Setenv("A", cluster.Addr(0))
	box.Expect(0, natsRoundTrip+`NATS_TOKEN=s3cret trip $N && NATS_TOKEN=wrong trip nats://s3cret@$A`)
	natsRefused(box, map[string]string{
		`ss-route -i $N/q`:                    "Authorization Violation.*NATS_TOKEN",
		`NATS_TOKEN=s3cret2 ss-route -i $N/q`: "Authorization Violation.*NATS_TOKEN",
	}, "s3cret")
}

func TestNATSNKey(t *testing.T) {
	t.Parallel()
	box := New(t)
	newUser := func(file string) (public string) {
		key, err := nkeys.CreateUser()
		box.check(err)
		seed, err := key.Seed()
		box.check(err)
		box.Write(file, string(seed)+"\n")
		public, err = key.PublicKey()
		box.check(err)
		return public
	}
	newUser("stranger.nk")
	box.Setenv("N", natstest.StartWith(t, 1, natstest.Options{Config: "authorization { users: [{nkey: " + newUser("user.nk") + "}] }"}).URL())
	box.Expect(0, natsRoundTrip+`NATS_NKEY=user.nk trip $N`)
	natsRefused(box, map[string]string{
		`ss-route -i $N/q`:                                        "Authorization Violation.*NATS_NKEY",
		`NATS_NKEY=stranger.nk ss-route -i $N/q`:                  "Authorization Violation.*NATS_NKEY",
		`NATS_NKEY=$(cat user.nk) ss-route -i $N/q`:               "NATS_NKEY must name a file",
		`head -c 50 user.nk >cut; NATS_NKEY=cut ss-route -i $N/q`: "NATS_NKEY: ",
	}, box.Read("user.nk")[:40])
}

// natsRefused checks that each script fails with its message, and does not show the secret.
func natsRefused(box *Sandbox, scripts map[string]string, secret string) {
	box.t.Helper()
	for script, want := range scripts {
		got := box.Run(script + ` -v | ss-sink`)
		if got.Status == 0 || !regexp.MustCompile(want).MatchString(got.Stderr) || strings.Contains(got.Stdout+got.Stderr, secret) {
			box.t.Errorf("%s: want %s\n%s", script, want, got)
		}
	}
}

// natsCertificate writes cert.pem, which is its own authority, and key.pem.
func natsCertificate(box *Sandbox) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	box.check(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	box.check(err)
	secret, err := x509.MarshalECPrivateKey(key)
	box.check(err)
	box.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	box.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: secret})))
}

func TestNATSCredsAndTLS(t *testing.T) {
	t.Parallel()
	box := New(t)
	text := func(s string, err error) string {
		box.check(err)
		return s
	}
	pair := func(key nkeys.KeyPair, err error) (nkeys.KeyPair, string) {
		box.check(err)
		return key, text(key.PublicKey())
	}
	operator, operatorID := pair(nkeys.CreateOperator())
	_, systemID := pair(nkeys.CreateAccount())
	account, accountID := pair(nkeys.CreateAccount())
	user, userID := pair(nkeys.CreateUser())
	limits := jwt.NewAccountClaims(accountID)
	limits.Limits.DiskStorage = jwt.NoLimit
	seed, err := user.Seed()
	box.check(err)
	creds, err := jwt.FormatUserConfig(text(jwt.NewUserClaims(userID).Encode(account)), seed)
	box.check(err)
	box.Write("user.creds", string(creds))

	natsCertificate(box)
	box.Setenv("N", natstest.StartWith(t, 1, natstest.Options{Config: fmt.Sprintf(
		"operator: %s\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %s, %s: %s}\ntls {cert_file: %q, ca_file: %[6]q, key_file: %q, verify: true, timeout: 30}",
		text(jwt.NewOperatorClaims(operatorID).Encode(operator)), systemID, text(jwt.NewAccountClaims(systemID).Encode(operator)),
		accountID, text(limits.Encode(operator)), box.Path("cert.pem"), box.Path("key.pem"))}).URL())
	natsWant(t, box.Expect(1, `ss-route --nats-list $N`).Stderr, "NATS_CA")
	box.Env = append(box.Env, "NATS_CA=cert.pem", "NATS_CERT=cert.pem", "NATS_KEY=key.pem")
	natsWant(t, box.Expect(1, `ss-route --nats-list $N`).Stderr, "NATS_CREDS")
	box.Expect(0, natsRoundTrip+`NATS_CREDS=user.creds trip $N`)
}

func TestNATSExample(t *testing.T) {
	t.Parallel()
	box := New(t)
	box.Setenv("NATS_SERVER", natstest.Program(t))
	box.Expect(0, `bash "$ROOT/examples/nats-cluster.sh" | diff - "$ROOT/examples/nats-cluster.out"`)
}
