package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/spool"
	"shellstreaming/internal/queue/hub/store"
	"shellstreaming/internal/sys/disk"
)

// openStorage makes the store and, on the home, the books. A folder has a log
// for each, so that batches can never take the room that is needed to
// acknowledge them.
func (h *Hub) openStorage() (err error) {
	cfg := &h.cfg
	if cfg.Join == "" {
		h.keeper = newKeeper(home.Config{Lease: cfg.Lease, MaxDeliveries: cfg.MaxDeliveries, Journal: cfg.Dir != ""}, cfg.Log)
	}
	if cfg.Dir == "" {
		h.store = store.New(cfg.MaxMemory)
		return nil
	}
	defer func() {
		if errors.Is(err, disk.ErrLocked) {
			err = fmt.Errorf("%s is in use by another hub; give each its own --dir", cfg.Dir)
		}
	}()
	if cfg.MaxDisk == 0 {
		cfg.MaxDisk, err = defaultMaxDisk(cfg.Dir)
		if err != nil {
			return fmt.Errorf("cannot keep queues in %s: %w", cfg.Dir, err)
		}
	}
	segment := min(max(cfg.MaxDisk/64, 8<<10), 1<<20)
	h.store, err = store.Open(filepath.Join(cfg.Dir, "batches"), cfg.MaxMemory, spool.Options{FS: cfg.FS, MaxBytes: max(cfg.MaxDisk-4*segment, 1)})
	if err != nil {
		return err
	}
	h.release = append(h.release, h.store.Close)
	if h.keeper == nil {
		return nil
	}
	if err := h.keeper.open(filepath.Join(cfg.Dir, "books"), spool.Options{FS: cfg.FS, SegmentBytes: segment}); err != nil {
		return err
	}
	h.release = append(h.release, h.keeper.log.Close)
	return nil
}

// defaultMaxDisk is 80% of what would be free if dir were empty.
func defaultMaxDisk(dir string) (int64, error) {
	if err := (disk.OS{}).MkdirAll(dir); err != nil {
		return 0, err
	}
	room, err := disk.Free(dir)
	for _, log := range []string{"batches", "books"} {
		_ = filepath.WalkDir(filepath.Join(dir, log), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				if info, err := entry.Info(); err == nil {
					room += info.Size()
				}
			}
			return nil
		})
	}
	return max(room/5*4, 1), err
}
