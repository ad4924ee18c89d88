// Package chans has the operations on channels that would otherwise each take a select statement.
package chans

import "context"

// Notify leaves a signal in c, which has a buffer of one, unless a signal is there already. It never blocks.
func Notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Closed reports whether c is closed. Nothing may ever be sent on c.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Send sends v on c. If ctx ends first, it returns the cause.
func Send[T any](ctx context.Context, c chan<- T, v T) error {
	select {
	case c <- v:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Receive receives from c. If ctx ends first, it returns the cause.
func Receive[T any](ctx context.Context, c <-chan T) (v T, err error) {
	select {
	case v = <-c:
		return v, nil
	case <-ctx.Done():
		return v, context.Cause(ctx)
	}
}
