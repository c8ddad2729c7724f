package pebbledb

import "github.com/cockroachdb/pebble/v2/vfs"

// strictFS fails its Disk at the first failed write. Pebble would answer some
// of them with a panic that doesn't show the cause.
type strictFS struct {
	vfs.FS
	disk Disk
	dir  string
}

func (s strictFS) must(err error) error {
	if err != nil {
		s.disk.Fail(s.dir, err)
	}
	return nil
}

func (s strictFS) Unwrap() vfs.FS { return s.FS }

func (s strictFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := s.FS.Create(name, category)
	return strictFile{file, s}, s.must(err)
}

func (s strictFS) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := s.FS.ReuseForWrite(oldName, newName, category)
	return strictFile{file, s}, s.must(err)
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
