package stream

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/order"
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/rundir"
)

type Traffic = frame.Traffic
type Order[T any] = order.Order[T]
type Strand[T any] = order.Strand[T]
type Waiting[T any] = order.Waiting[T]
type Reorder[T any] = order.Reorder[T]

func NewReorder[T any](emit func(*frame.Batch, T) error) *Reorder[T] { return order.NewReorder(emit) }

var ErrReaderGone = posix.ErrReaderGone
var WriteError = posix.WriteError
var RuntimeDir = rundir.RuntimeDir
var LastingDir = rundir.LastingDir

type Thrift = Pacer
type Beggar = IdleReporter

var CheckpointGap = Gap
