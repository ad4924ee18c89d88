package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue/hub/spool"
	"shellstreaming/internal/queue/hub/wire"
)

// FormatVersion is the version of the entries in the log of batches.
const FormatVersion = 1

// The kinds of entry in the log of batches. A piece's key is its queue, and its
// meta the ID of the piece before it, as a varint, or 0.
const (
	kindIdentity = 'I' // meta: FormatVersion, 1 byte; the store's ID, 8 bytes
	kindPiece    = 'p'
	kindLast     = 'P' // the last piece of a blob, whose ID is the blob's
)

// UnwritableError is a failure of the disk. The store takes nothing more.
type UnwritableError struct{ error }

func (e UnwritableError) Unwrap() error { return e.error }

// Open returns a store that keeps its blobs in the log in dir.
func Open(dir string, maxMemory int64, opt spool.Options) (*Store, error) {
	log, entries, err := spool.Open(dir, opt)
	if err != nil {
		return nil, err
	}
	s := New(maxMemory)
	s.log = log
	if err := s.restore(dir, entries); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return s, nil
}

func (s *Store) restore(dir string, entries []spool.Stored) error {
	named := false
	open := map[spool.ID]*blob{} // by their last piece so far
	for _, e := range entries {
		if e.Kind == kindIdentity && len(e.Meta) == 9 && e.Meta[0] == FormatVersion {
			s.id, named = frame.ID(binary.LittleEndian.Uint64(e.Meta[1:])), true
			continue
		}
		if !named || e.Kind != kindPiece && e.Kind != kindLast || e.Size > pieceSize {
			return fmt.Errorf("%s is in a format other than version %d, which this hub reads; upgrade shellstreaming", dir, FormatVersion)
		}
		before, _ := binary.Uvarint(e.Meta)
		b := open[spool.ID(before)]
		if before == 0 {
			b = &blob{queue: e.Key}
		} else if b == nil {
			// An earlier piece is gone. If the books still need the blob, the home will find it missing.
			s.log.Release(e.ID)
			continue
		}
		delete(open, spool.ID(before))
		b.pieces, b.Size = append(b.pieces, piece{size: e.Size, logged: e.ID}), b.Size+int64(e.Size)
		if e.Kind == kindPiece {
			open[e.ID] = b
			continue
		}
		b.ID = wire.BlobID(e.ID)
		s.memory += blobCost
		s.enter(b)
	}
	for _, b := range open {
		for _, p := range b.pieces {
			s.log.Release(p.logged)
		}
	}
	if named {
		return nil
	}
	meta := binary.LittleEndian.AppendUint64([]byte{FormatVersion}, uint64(s.id))
	if _, err := s.log.Append(spool.Entry{Kind: kindIdentity, Meta: meta, Urgent: true}); err != nil {
		return err
	}
	return s.log.Sync()
}

func (u *Upload) log(p *piece, last, urgent bool) error {
	e := spool.Entry{Kind: kindPiece, Key: u.b.queue, Body: p.data, Urgent: urgent}
	if last {
		e.Kind = kindLast
	}
	if n := len(u.b.pieces); n > 0 {
		e.Meta = binary.AppendUvarint(nil, uint64(u.b.pieces[n-1].logged))
	}
	id, err := u.s.log.Append(e)
	if err == nil {
		recycle(p.data)
		p.data, p.logged = nil, id
	}
	return err
}

// Durable reports whether blobs outlast the process.
func (s *Store) Durable() bool { return s.log != nil }

// Sync returns once a whole blob is as safe as the store can make it.
func (s *Store) Sync(ctx context.Context, id wire.BlobID) error {
	if s.log == nil {
		return nil
	}
	err := s.log.Wait(ctx, spool.ID(id))
	if err != nil && ctx.Err() == nil {
		return UnwritableError{err}
	}
	return err
}

// Close closes the log of a store that Open has returned.
func (s *Store) Close() error { return s.log.Close() }
