// Package pebbledb opens Pebble in the one way that the change logs and Raft's
// own log share: little memory, no compression, and no going on after a failure.
package pebbledb

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	memTableBytes = 4 << 20
	// fileBytes is small at every level, since a file that is partly deleted may stay.
	fileBytes = 16 << 20
	// stallLimit is how long a write may hang before that is fatal. A leader would go on
	// sending heartbeats, and so keep a healthy node from taking over.
	stallLimit = 30 * time.Second
)

// Disk is a file system, and where to report its failure.
type Disk struct {
	FS     vfs.FS
	Logger *slog.Logger
	// Fatal is required, and is expected to end the process. It is called, maybe by several goroutines, when a write
	// has failed or hangs, or a file is damaged. Pebble has no way to return these, so the failed call never returns.
	Fatal func(error)
	// Cure says what to do about a damaged file.
	Cure string
}

// Open opens or creates a database. The caller sets what is its own in options.
// A file that is missing or damaged is fatal, now or when it is read.
func (d Disk) Open(dir string, options *pebble.Options) (*pebble.DB, error) {
	if d.Fatal == nil {
		return nil, fmt.Errorf("open %s: the Fatal hook is missing", dir)
	}
	if err := d.inspect(dir); err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	journals := []journal{manifest, writeAheadLog}
	if options.DisableWAL {
		journals = []journal{manifest}
	}
	options.FS = strictFS{FS: d.FS, disk: d, dir: dir, journals: journals}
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
	options.EventListener = d.listener(dir)
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	return db, nil
}

func (d Disk) listener(dir string) *pebble.EventListener {
	listener := pebble.MakeLoggingEventListener(logger{d, dir})
	// Pebble would retry without pause, with all writers blocked.
	listener.BackgroundError = func(err error) {
		if !errors.Is(err, pebble.ErrCancelledCompaction) {
			d.Fail(dir, err)
		}
	}
	listener.DataCorruption = func(info pebble.DataCorruptionInfo) { d.Damaged(info.Path, info.Details) }
	return &listener
}

// Get returns a copy of a key's value in the database in dir, which is nil only if the key is missing.
func (d Disk) Get(db *pebble.DB, dir string, key []byte) ([]byte, error) {
	value, holder, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, d.CheckRead(dir, err)
	}
	value = append([]byte{}, value...)
	// Pebble returns a value that it can't read from its blob as empty, and tells only now.
	if err := holder.Close(); err != nil {
		return nil, d.CheckRead(dir, err)
	}
	return value, nil
}

// Watched returns a Disk that fails when a write hangs, and a function that
// ends the watch.
func (d Disk) Watched() (Disk, func() error) {
	fs, watch := vfs.WithDiskHealthChecks(d.FS, stallLimit, nil, func(slow vfs.DiskSlowInfo) {
		d.Fail(d.FS.PathDir(slow.Path), fmt.Errorf("a write has hung for %s", slow.Duration.Round(time.Second)))
	})
	watched := d
	watched.FS = fs
	return watched, watch.Close
}

// SyncDir makes the names in a folder durable.
func (d Disk) SyncDir(dir string) error {
	folder, err := d.FS.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// ReadSmallFile returns a file's first bytes, which are all that a receipt or a number has.
func (d Disk) ReadSmallFile(path string) ([]byte, error) {
	file, err := d.FS.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 64))
}
