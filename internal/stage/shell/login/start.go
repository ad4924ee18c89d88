package login

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"

	"shellstreaming/internal/link"
	"shellstreaming/internal/sys/chans"
)

// farCommand means the same to every login shell. All else goes to sh on its stdin, where nothing needs quoting twice.
const farCommand = "exec sh"

//go:embed start.sh
var startScript string

// maxBanner is how much a login shell may print before the script speaks.
const maxBanner = 64 << 10

func (c *Caller) script(p *program) string {
	quoted := "'" + strings.ReplaceAll(c.cfg.Version, "'", `'\''`) + "'"
	return fmt.Sprintf("ss_system='%s' ss_name=%s ss_sum='%s' ss_part=part-%s ss_version=%s\n%s",
		system(), p.name, p.sum, rand.Text(), quoted, startScript)
}

// start has the far sh start ss-shell, and sends it the program if it asks. It tells heard whenever sh says something.
// conn is closed on failure.
func (c *Caller) start(conn *link.Command, host string, heard chan struct{}) (*link.Session, error) {
	var sending sync.WaitGroup
	defer sending.Wait()
	fail := func(err error) (*link.Session, error) {
		_ = conn.Close()
		return nil, err
	}
	p, err := c.program()
	if err != nil {
		return fail(refusal{fmt.Errorf("cannot read this program, to send it: %w", err)})
	}
	// If a write fails, ssh has ended, and the next read tells why.
	_, _ = io.WriteString(conn, c.script(p))
	var excuse error // why the host cannot run a copy
	for {
		word, text, err := hear(conn)
		if err != nil {
			_ = conn.Close()
			return nil, conn.Explain(err)
		}
		chans.Notify(heard)
		switch word {
		case "send":
			c.cfg.Log.Debug(fmt.Sprintf("%s: sending ss-shell, %d bytes", host, p.size))
			sending.Go(func() { _, _ = io.Copy(conn, io.NewSectionReader(p.file, 0, p.size)) })
		case "foreign":
			excuse = refusal{fmt.Errorf("it is %s, and this ss-shell is for %s/%s; install ss-shell %s there, in the PATH that ssh commands get",
				text, runtime.GOOS, runtime.GOARCH, c.cfg.Version)}
		case "unfit", "failed":
			excuse = refusal{fmt.Errorf("cannot keep ss-shell in %s; set XDG_CACHE_HOME there to another folder, or install ss-shell %s", text, c.cfg.Version)}
			if word == "failed" {
				return fail(excuse)
			}
		case "run":
			s, err := conn.Dial(c.ctx, linkConfig)
			if err != nil && excuse != nil {
				return nil, excuse
			}
			return s, err
		}
	}
}

var errEnded = errors.New("the login ended before ss-shell had started")

// hear returns the next thing that the script says. It reads a byte at a time, to take nothing that follows.
func hear(r io.Reader) (word, text string, err error) {
	var line []byte
	var b [1]byte
	for range maxBanner {
		if _, err := io.ReadFull(r, b[:]); err != nil {
			return "", "", errEnded
		}
		if b[0] != '\n' {
			line = append(line, b[0])
			continue
		}
		if said, ok := strings.CutPrefix(string(line), "ss-shell-login "); ok {
			word, text, _ = strings.Cut(said, " ")
			return word, text, nil
		}
		line = line[:0]
	}
	return "", "", refusal{fmt.Errorf("its login shell printed over %d KiB; make it quiet when it has no terminal", maxBanner>>10)}
}
