package cluster

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/wal"
	"rowrelay/wal/pebbledb"
)

// folder is what a node keeps on disk: the file format, raft/ and wal/.
type folder struct {
	dir      string
	disk     pebbledb.Disk
	endWatch func() error
	log      *raftLog
	store    *wal.Store
	self     *self
}

func openFolder(c Config) (*folder, error) {
	f := &folder{dir: c.Dir}
	f.disk, f.endWatch = pebbledb.Disk{FS: c.FS, Logger: c.Logger}.Watched()
	if err := f.open(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) path(name string) string { return f.disk.FS.PathJoin(f.dir, name) }

func (f *folder) open() (err error) {
	formatErr := f.checkFormat()
	fresh := errors.Is(formatErr, fs.ErrNotExist)
	if formatErr != nil && !fresh {
		return formatErr
	}
	if f.log, err = openRaftLog(f.disk, f.path("raft")); err != nil {
		return err
	}
	if f.store, err = wal.Open(f.disk, f.path("wal")); err != nil {
		return err
	}
	if fresh {
		if err := f.writeFormat(); err != nil {
			return err
		}
	}
	f.self, err = loadSelf(f.log, f.store.Stamp() != nil)
	return err
}

// checkFormat comes before Pebble is opened, since opening rewrites its files.
func (f *folder) checkFormat() error {
	file, err := f.disk.FS.Open(f.path("format"))
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 32))
	if err != nil {
		return err
	}
	if found := strings.TrimSpace(string(text)); found != strconv.Itoa(format) {
		return fmt.Errorf("the data folder %s is in format %q, and this release reads only format %d; run the newer release that wrote it", f.dir, found, format)
	}
	return nil
}

func (f *folder) writeFormat() error {
	file, err := f.disk.FS.Create(f.path("format.new"), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(fmt.Appendln(nil, format))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.disk.FS.Rename(f.path("format.new"), f.path("format")); err != nil {
		return err
	}
	return f.disk.SyncDir(f.dir)
}

func (f *folder) close() error {
	var errs []error
	if f.store != nil {
		errs = append(errs, f.store.Close())
	}
	if f.log != nil {
		errs = append(errs, f.log.db.Close())
	}
	return errors.Join(append(errs, f.endWatch())...)
}
