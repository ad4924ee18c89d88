package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"shellstreaming/internal/cli"
	"shellstreaming/internal/stream"
)

// detachedVariable marks the hub that --detach has started. That hub writes news to descriptor 3 until it is ready.
const detachedVariable = "SS_HUB_DETACHED"

type news struct {
	Warning string `json:"warning,omitempty"`
	Error   string `json:"error,omitempty"`
	Ready   bool   `json:"ready,omitempty"`
}

// detach starts this command again in a session of its own, and returns once that is ready.
func detach(t *cli.Tool, socket string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(socket+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return fmt.Errorf("%w; set SS_HUB to a path in a folder of your own", err)
	}
	defer log.Close()
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer from.Close()
	cmd := exec.Command(program, os.Args[1:]...)
	cmd.Env = append(os.Environ(), detachedVariable+"=1")
	cmd.Stderr, cmd.ExtraFiles, cmd.SysProcAttr = log, []*os.File{to}, &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = to.Close()
	if err != nil {
		return err
	}
	for in := json.NewDecoder(from); ; {
		var n news
		switch err := in.Decode(&n); {
		case err != nil:
			return fmt.Errorf("the hub ended as it started (%w); see %s", cmd.Wait(), log.Name())
		case n.Error != "":
			_ = cmd.Wait()
			return errors.New(n.Error)
		case n.Ready:
			return output(fmt.Sprintln(cmd.Process.Pid))
		}
		t.Warn(n.Warning)
	}
}

// parent is the Log of a detached hub. It also sends the warnings to the command that waits for the hub to start.
type parent struct {
	stream.Log
	mu   sync.Mutex
	pipe *os.File
}

func findParent(log stream.Log) *parent {
	if os.Getenv(detachedVariable) == "" {
		return nil
	}
	return &parent{Log: log, pipe: os.NewFile(3, "parent")}
}

func (p *parent) tell(n news) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pipe == nil {
		return
	}
	_ = json.NewEncoder(p.pipe).Encode(n)
	if n.Warning == "" {
		_ = p.pipe.Close()
		p.pipe = nil
	}
}

func (p *parent) Warn(msg string) {
	p.Log.Warn(msg)
	p.tell(news{Warning: msg})
}

// report tells the parent, if there is one, that the hub is ready or has failed to start.
func (p *parent) report(err error) {
	if p != nil && err != nil {
		p.tell(news{Error: err.Error()})
	} else if p != nil {
		p.tell(news{Ready: true})
	}
}

// silent is a Log that drops its messages.
type silent struct{}

func (silent) Warn(string)  {}
func (silent) Debug(string) {}
