package natstest

import "syscall"

// dieWithParent keeps a server from outliving a test binary that is killed or times out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
