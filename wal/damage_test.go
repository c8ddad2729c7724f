package wal

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/testenv/damage"
	"rowrelay/wal/pebbledb"
)

const damagedRecords = 8

// damageFinders are what may come upon a file that is damaged while its Store is open.
var damageFinders = map[string]func(*testing.T, *Store) error{
	"read": func(_ *testing.T, s *Store) error {
		for after := range uint64(damagedRecords) {
			if _, err := s.Read("log", after); err != nil {
				return err
			}
		}
		return nil
	},
	"list": func(_ *testing.T, s *Store) error {
		_, err := s.List("")
		return err
	},
	"get": func(_ *testing.T, s *Store) error {
		for i := range damagedRecords {
			if _, err := s.Get(fmt.Sprint(i)); err != nil {
				return err
			}
		}
		return nil
	},
	"snapshot": func(_ *testing.T, s *Store) error {
		export, err := s.Export()
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, export)
		return errors.Join(err, export.Close())
	},
	"compaction": func(t *testing.T, s *Store) error {
		// A table that overlaps no other would be moved unread.
		applyWrite(t, s, Write{Trims: []Trim{{Log: "log", Through: 1}}, Deletes: []string{"0"}})
		return s.current.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false)
	},
}

func applyWrite(t *testing.T, s *Store, w Write) {
	for step := range w.Steps(0) {
		must(t, s.Apply(step, nil))
	}
}

// damageInUse fills a Store, damages every file of one kind behind its back, and has a finder come upon that.
func damageInUse(t *testing.T, dir, kind string, way damage.Way, finder string) {
	disk := pebbledb.Disk{FS: vfs.Default, Logger: slog.Default(), Fatal: damage.Exit, Cure: "the cure"}
	s, err := Open(disk, dir)
	must(t, err)
	// Values of 4 KiB and more go to blobs.
	value := make([]byte, map[string]int{"sst": 3 << 10, "blob": 100 << 10}[kind])
	for i := range uint64(damagedRecords) {
		entry := &Append{Log: "log", After: i, Count: 1, Closed: true, Data: value}
		applyWrite(t, s, Write{Append: entry, Puts: map[string][]byte{fmt.Sprint(i): value}})
	}
	must(t, s.Sync())
	paths, err := filepath.Glob(filepath.Join(dir, "1", "*."+kind))
	must(t, err)
	for _, path := range paths {
		info, err := os.Stat(path)
		must(t, err)
		must(t, way.Do(path, info.Size()/2))
	}
	t.Fatalf("the process went on, with the error %v", damageFinders[finder](t, s))
}

func TestFileDamagedInUseEndsTheProcess(t *testing.T) {
	t.Parallel()
	task := damage.Task()
	if task != nil {
		damageInUse(t, task[0], task[1], damage.Way(task[2]), task[3])
	}
	for finder := range damageFinders {
		for _, kind := range []string{"sst", "blob"} {
			for _, way := range damage.Ways {
				// Pebble opens a new table at once for its statistics, and can read on when it is deleted. A compaction reads no blob.
				if kind == "sst" && way == damage.Delete || kind == "blob" && finder == "compaction" {
					continue
				}
				t.Run(fmt.Sprint(finder, " ", way, " ", kind), func(t *testing.T) {
					dir := t.TempDir()
					ending := damage.InChild(t, dir, kind, string(way), finder)
					must(t, ending.CheckStorageFailed(dir, "."+kind+" is damaged", "the cure"))
					if kind == "blob" && way == damage.Flip {
						// Pebble's own check has other words, and would first search the block for many seconds.
						must(t, ending.CheckStorageFailed("fails its checksum"))
					}
				})
			}
		}
	}
}
