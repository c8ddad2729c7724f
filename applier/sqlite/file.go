package sqlite

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// files are those that a session has open. SQLite goes on writing to them after they have lost their names.
type files struct {
	path     string
	database fs.FileInfo
	// journals are the write-ahead log and its index, by path.
	journals map[string]fs.FileInfo
}

// inUse has the *files of this process's sessions as its keys.
var inUse sync.Map

// hold notes which files a new session has opened.
func (c *conn) hold(ctx context.Context) error {
	// The first read makes the journals.
	if _, err := c.session.ExecContext(ctx, "PRAGMA schema_version"); err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(c.path)
	if err != nil {
		return err
	}
	f := &files{path: c.path, journals: map[string]fs.FileInfo{}}
	f.database, err = os.Stat(resolved)
	if err != nil {
		return err
	}
	for _, path := range []string{resolved + "-wal", resolved + "-shm"} {
		f.journals[path], err = os.Stat(path)
		if err != nil {
			return err
		}
	}
	c.files = f
	c.modified = f.database.ModTime()
	inUse.Store(f, nil)
	return nil
}

// stat fails if the path no longer leads to the session's database.
func (f *files) stat() (fs.FileInfo, error) {
	now, err := os.Stat(f.path)
	if err != nil || !os.SameFile(now, f.database) {
		return nil, fmt.Errorf("the SQLite file %s was deleted or replaced", f.path)
	}
	return now, nil
}

// discardOrphans deletes the journals of a session whose database has lost its name.
// The next to open the path would apply them to the file that has taken its place.
func discardOrphans(path string) {
	for key := range inUse.Range {
		f := key.(*files)
		if f.path != path {
			continue
		}
		if _, err := f.stat(); err == nil {
			continue
		}
		for name, held := range f.journals {
			now, err := os.Stat(name)
			if err == nil && os.SameFile(now, held) {
				_ = os.Remove(name) // opening the database will say what is wrong with the folder
			}
		}
	}
}

// onFile does some work, and fails unless the file has its name both before and after.
func (c *conn) onFile(ctx context.Context, work func() error) error {
	if c.files == nil {
		return work()
	}
	before, err := c.files.stat()
	if err != nil {
		return err
	}
	// SQLite would trust its cache though a backup has been copied over the file.
	if !before.ModTime().Equal(c.modified) {
		if _, err := c.session.ExecContext(ctx, "PRAGMA shrink_memory"); err != nil {
			return err
		}
	}
	failure := work()
	after, err := c.files.stat()
	if err != nil {
		return err
	}
	c.modified = after.ModTime()
	return failure
}

// Idle empties the write-ahead log unless a reader needs it, so that the file alone has all, and may be copied or overwritten.
func (c *conn) Idle(ctx context.Context) error {
	// The file's time can't tell the checkpoint's write from a backup that comes at once, so the next statement drops the cache.
	defer func() { c.modified = time.Time{} }()
	return c.onFile(ctx, func() error {
		_, err := c.session.ExecContext(ctx, "PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = "+busyTimeout)
		return err
	})
}
