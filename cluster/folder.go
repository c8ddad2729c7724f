package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/wal"
	"rowrelay/wal/pebbledb"
)

// storage is the file system under a node, and how much of it Raft's log takes.
type storage struct {
	fs vfs.FS
	// compactBytes is how much Raft's log grows between compactions, and
	// trailingBytes how much it keeps for a follower that is away.
	compactBytes, trailingBytes uint64
}

var realStorage = storage{fs: vfs.Default, compactBytes: 32 << 20, trailingBytes: 64 << 20}

// folder is what a node keeps on disk: the file format, raft/ and wal/.
type folder struct {
	dir      string
	disk     pebbledb.Disk
	endWatch func() error
	log      *raftLog
	store    *wal.Store
	self     *self
}

func openFolder(c Config, files vfs.FS) (*folder, error) {
	f := &folder{dir: c.Dir}
	f.disk, f.endWatch = pebbledb.Disk{FS: files, Logger: c.Logger, Fatal: c.Fatal, Cure: c.cureForDamage()}.Watched()
	if err := f.open(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// cureForDamage never has a member restore a backup, with which it would vote as if it had what it has forgotten.
func (c Config) cureForDamage() string {
	if len(c.Peers) > 1 {
		return fmt.Sprintf("empty %s and start this node again, and the other nodes fill it", c.Dir)
	}
	return fmt.Sprintf("restore the data folder from a backup and run `rowrelay resync`, or empty %s and copy again: "+
		"add --take-over to `rowrelay mirror`, or start `rowrelay run` and then run `rowrelay resync PIPELINE --take-over`", c.Dir)
}

func (f *folder) path(name string) string { return f.disk.FS.PathJoin(f.dir, name) }

// open makes a new folder's databases, then its identity, then its format
// file. So what a start finds tells an interrupted first start from a loss.
func (f *folder) open() (err error) {
	formatErr := f.checkFormat()
	fresh := errors.Is(formatErr, fs.ErrNotExist)
	if formatErr != nil && !fresh {
		return formatErr
	}
	f.log, err = openRaftLog(f.disk, f.path("raft"))
	if err != nil {
		return err
	}
	f.store, err = wal.Open(f.disk, f.path("wal"))
	if err != nil {
		return err
	}
	if fresh && (f.log.last() > 0 || f.store.Stamp() != nil) {
		f.disk.Damaged(f.path("format"), pebbledb.ErrMissing)
	}
	f.self, err = loadSelf(f.log, fresh)
	if err != nil {
		return err
	}
	if fresh {
		return f.writeFormat()
	}
	return nil
}

// checkFormat comes before Pebble is opened, since opening rewrites its files.
func (f *folder) checkFormat() error {
	text, err := f.disk.ReadSmallFile(f.path("format"))
	if err != nil {
		return err
	}
	found, err := strconv.Atoi(strings.TrimSpace(string(text)))
	switch {
	case err != nil || found < format:
		f.disk.Damaged(f.path("format"), fmt.Errorf("it holds %q, which is no format's number", text))
	case found > format:
		return fmt.Errorf("the data folder %s is in format %d, and this release opens only format %d; "+
			"run the newer release that wrote it. If none did, then storage failed and %s is damaged; %s",
			f.dir, found, format, f.path("format"), f.disk.Cure)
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
	errs = append(errs, f.endWatch())
	return errors.Join(errs...)
}
