package pebbledb

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// strictFS fails its Disk at the first failed write, and at a table or a blob
// that is gone or cut short. Pebble would answer some of these with a panic
// that doesn't show the cause.
type strictFS struct {
	vfs.FS
	disk Disk
	dir  string
	// journals are the kinds of file that get receipts.
	journals []journal
}

// must returns only if there is no error.
func (s strictFS) must(err error) error {
	if err != nil {
		s.disk.Fail(s.dir, err)
	}
	return nil
}

func (s strictFS) Unwrap() vfs.FS { return s.FS }

func (s strictFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := s.FS.Create(name, category)
	return s.forWriting(file, name), s.must(err)
}

func (s strictFS) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := s.FS.ReuseForWrite(oldName, newName, category)
	return s.forWriting(file, newName), s.must(err)
}

func (s strictFS) forWriting(file vfs.File, path string) vfs.File {
	for _, kind := range s.journals {
		number := kind.number(s.PathBase(path))
		if number > 0 {
			file = &journalFile{File: file, fs: s, kind: kind, written: receipt{number: number}}
		}
	}
	return strictFile{file, s}
}

func (s strictFS) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := s.FS.Open(path, options...)
	isBlob := strings.HasSuffix(path, ".blob")
	switch {
	case !isBlob && !strings.HasSuffix(path, ".sst"):
		return file, err
	case err != nil:
		return nil, s.disk.checkAccess(path, err)
	case isBlob:
		return openBlob(dataFile{file, s.disk, path})
	}
	return dataFile{file, s.disk, path}, nil
}

func (s strictFS) OpenDir(name string) (vfs.File, error) {
	file, err := s.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return strictFile{file, s}, nil
}

type strictFile struct {
	vfs.File
	fs strictFS
}

func (f strictFile) Write(data []byte) (int, error) {
	n, err := f.File.Write(data)
	return n, f.fs.must(err)
}

func (f strictFile) Sync() error     { return f.fs.must(f.File.Sync()) }
func (f strictFile) SyncData() error { return f.fs.must(f.File.SyncData()) }
func (f strictFile) Close() error    { return f.fs.must(f.File.Close()) }

func (f strictFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	return full, f.fs.must(err)
}
