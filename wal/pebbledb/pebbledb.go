// Package pebbledb opens Pebble in the one way that the change logs and Raft's
// own log share: little memory, no compression, and no life after a failure.
package pebbledb

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	memTableBytes = 4 << 20
	// fileBytes is small at every level, since a file that is partly deleted may stay.
	fileBytes = 16 << 20
	// stallLimit ends a process whose disk hangs. As a leader it would go on
	// sending heartbeats, and so keep a healthy node from taking over.
	stallLimit = 30 * time.Second
)

// Disk is a file system, and where to report its failure.
type Disk struct {
	FS     vfs.FS
	Logger *slog.Logger
}

// Fail ends the process. After a failed write or sync nothing is known of the
// disk's contents, and Pebble would report success if its Fatalf returned.
func (d Disk) Fail(dir string, err error) {
	d.Logger.Error("storage failed, so this node stops; free some space or repair the disk, then start it again",
		"folder", dir, "error", err.Error())
	os.Exit(1)
}

// Open opens or creates a database. The caller sets what is its own in options.
func (d Disk) Open(dir string, options *pebble.Options) (*pebble.DB, error) {
	options.FS = strictFS{d.FS, d, dir}
	options.Logger = logger{d, dir}
	options.FormatMajorVersion = pebble.FormatValueSeparation
	options.MemTableSize = memTableBytes
	// Pebble counts memtables against the cache.
	options.CacheSize += 2 * memTableBytes
	for level := range options.TargetFileSizes {
		options.TargetFileSizes[level] = fileBytes
	}
	options.MaxOpenFiles = 256
	// A deleted range frees nothing until it is flushed.
	options.FlushDelayDeleteRange = 5 * time.Second
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	// Large values go to files of their own, which compactions neither read nor
	// rewrite. Logs are deleted in order, so such a file soon dies whole.
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: 4 << 10, MaxBlobReferenceDepth: 100, TargetGarbageRatio: 1, RewriteMinimumAge: time.Hour,
		}
	}
	// The default scheduler wakes ten times a second to see whether the limit on
	// compactions has changed, which is most of an idle node's work.
	options.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	options.EventListener = &pebble.EventListener{
		// Pebble would retry without pause, with all writers blocked.
		BackgroundError: func(err error) {
			if !errors.Is(err, pebble.ErrCancelledCompaction) {
				d.Fail(dir, err)
			}
		},
	}
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	return db, nil
}

// Watched returns a Disk that fails when a write hangs, and a function that
// ends the watch.
func (d Disk) Watched() (Disk, func() error) {
	fs, watch := vfs.WithDiskHealthChecks(d.FS, stallLimit, nil, func(slow vfs.DiskSlowInfo) {
		d.Fail(d.FS.PathDir(slow.Path), fmt.Errorf("a write has hung for %s", slow.Duration.Round(time.Second)))
	})
	return Disk{FS: fs, Logger: d.Logger}, watch.Close
}

// SyncDir makes the names in a folder durable.
func (d Disk) SyncDir(dir string) error {
	folder, err := d.FS.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

type logger struct {
	disk Disk
	dir  string
}

func (logger) Infof(string, ...any) {}

func (l logger) Errorf(format string, args ...any) {
	l.disk.Logger.Warn("storage: "+fmt.Sprintf(format, args...), "folder", l.dir)
}

func (l logger) Fatalf(format string, args ...any) {
	l.disk.Fail(l.dir, fmt.Errorf(format, args...))
}
