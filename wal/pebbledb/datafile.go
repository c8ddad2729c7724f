package pebbledb

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// dataFile is a table or a blob, of which Pebble reads only what it has written.
type dataFile struct {
	vfs.File
	disk Disk
	path string
}

func (f dataFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(into, offset)
	if n == len(into) {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("it has been cut short")
	}
	return n, f.disk.checkAccess(f.path, err)
}

// blobFile checks each block before Pebble does. After a mismatch Pebble looks
// for the flipped bit, with 300,000 more checksums of the block. A blob's blocks
// are so large that a leader would be stuck in that for many seconds.
type blobFile struct {
	dataFile
	size int64
}

func openBlob(file dataFile) (vfs.File, error) {
	if err := file.disk.checkAccess(file.path, checkBlobFooter(file)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return blobFile{file, info.Size()}, nil
}

// ReadAt relies on Pebble's reading either the footer, which ends the file, or one whole block.
func (f blobFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := f.dataFile.ReadAt(into, offset)
	if err != nil || offset+int64(n) == f.size {
		return n, err
	}
	var checksummer block.Checksummer
	checksummer.Init(block.ChecksumTypeCRC32c)
	content := into[:n-block.TrailerLen]
	trailer := into[n-block.TrailerLen:]
	if checksummer.Checksum(content, trailer[0]) != binary.LittleEndian.Uint32(trailer[1:]) {
		f.disk.Damaged(f.path, fmt.Errorf("the block at byte %d fails its checksum", offset))
	}
	return n, nil
}

// checkBlobFooter does what Pebble does when it opens a blob. If that fails,
// Pebble v2.1.7 panics as it tries to report it.
func checkBlobFooter(file vfs.File) error {
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return err
	}
	// The reader holds nothing but the file, which is the caller's to close.
	_, err = blob.NewFileReader(context.Background(), readable, blob.FileReaderOptions{})
	return err
}
