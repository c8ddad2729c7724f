package pebbledb

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// inspect calls Damaged if the database in dir lacks a file, or a part of
// one. It changes nothing, so the next start finds the same: a database that is
// opened for writing deletes whatever its damaged manifest no longer lists. The
// blocks inside tables and blobs are checked when they are read.
func (d Disk) inspect(dir string) error {
	names, err := d.FS.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	has := func(prefix string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, prefix) })
	}
	for _, marker := range []string{"marker.manifest.", "marker.format-version."} {
		if has(marker) {
			continue
		}
		// Pebble writes its options last when it makes a database, and would now make another over this one.
		if has("OPTIONS-") {
			d.Damaged(d.FS.PathJoin(dir, marker+"*"), ErrMissing)
		}
		return nil // the database was never finished, and so holds nothing
	}
	for _, kind := range []journal{manifest, writeAheadLog} {
		if err := d.checkReceipt(dir, names, kind); err != nil {
			return err
		}
	}
	levels, err := d.listTables(dir)
	if err != nil {
		return err
	}
	return d.checkTables(dir, slices.Concat(levels...))
}

// listTables has Pebble read its manifest, its options and its logs, which it does one after the other.
func (d Disk) listTables(dir string) ([][]pebble.SSTableInfo, error) {
	reading := &tracingFS{FS: d.FS, last: dir}
	db, err := pebble.Open(dir, &pebble.Options{FS: reading, Logger: logger{d, dir}, ReadOnly: true, DisableConsistencyCheck: true})
	if isDamage(err) {
		d.Damaged(reading.last, err)
	}
	if err != nil {
		return nil, err
	}
	levels, err := db.SSTables()
	if errors.Is(err, fs.ErrNotExist) {
		d.Damaged(d.FS.PathJoin(dir, fileNumberIn(err)+".sst"), ErrMissing)
	}
	return levels, errors.Join(err, db.Close())
}

// tracingFS knows the file that was last opened for reading.
type tracingFS struct {
	vfs.FS
	last string
}

func (t *tracingFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	t.last = name
	return t.FS.Open(name, options...)
}

func (t *tracingFS) Unwrap() vfs.FS { return t.FS }

func (d Disk) checkTables(dir string, tables []pebble.SSTableInfo) error {
	blobs := map[string]bool{}
	for _, table := range tables {
		// A blob's id is its file's number, since blobs are never rewritten here.
		for _, id := range table.GetBlobReferenceFiles() {
			blobs[fmt.Sprintf("%06d.blob", uint64(id))] = true
		}
		// A virtual table is a part of its file, and has only an estimate of that part's size.
		checkSize := func(file vfs.File) error {
			info, err := file.Stat()
			if err == nil && !table.Virtual && uint64(info.Size()) != table.Size {
				return fmt.Errorf("it has %d bytes, not %d", info.Size(), table.Size)
			}
			return err
		}
		if err := d.checkFile(d.FS.PathJoin(dir, table.BackingSSTNum.String()+".sst"), checkSize); err != nil {
			return err
		}
	}
	for name := range blobs {
		if err := d.checkFile(d.FS.PathJoin(dir, name), checkBlobFooter); err != nil {
			return err
		}
	}
	return nil
}

// checkFile calls Damaged if the file is missing, or if check finds it damaged.
func (d Disk) checkFile(path string, check func(vfs.File) error) error {
	file, err := d.FS.Open(path)
	if err != nil {
		return d.checkAccess(path, err)
	}
	defer file.Close()
	return d.checkAccess(path, check(file))
}
