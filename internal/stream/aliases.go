package stream

import (
	"shellstreaming/internal/frame"
	"shellstreaming/internal/stream/checkpoint"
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
var RuntimeDir = rundir.Path
var LastingDir = rundir.Lasting

type Thrift = checkpoint.Pacer
type Beggar = checkpoint.IdleReporter

var CheckpointGap = checkpoint.Gap

type Note = checkpoint.Note

var NewNote = checkpoint.NewNote
var CloseNotes = checkpoint.CloseNotes
var WriteNotes = checkpoint.WriteNotes
var AppendNote = checkpoint.AppendNote

type Keeper = checkpoint.Keeper
type Replacer = checkpoint.Replacer

var ErrDecline = checkpoint.ErrDecline
var NextPiece = checkpoint.NextPiece
var JoinNotes = checkpoint.JoinNotes

type Head = checkpoint.Head

var Listen = checkpoint.Listen

type Tail = checkpoint.Tail

const OutboxKey = checkpoint.OutboxKey

type HeldMarks = checkpoint.HeldMarks
