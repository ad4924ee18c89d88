package eras

const EchoMemory = echoMemory

var ErrEchoLost = errEchoLost

// Remembered returns how many hashes e holds.
func (e *Echo) Remembered() int { return len(e.places) }
