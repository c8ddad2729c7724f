package pebbledb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"rowrelay/schema/binread"
)

// Pebble appends to two kinds of file, its write-ahead log and its manifest. At
// start it reads each up to the first bad record, and takes the rest for a write
// that a crash has cut off. So it opens such a file in silence when it has been
// damaged, cut short or, for a log, deleted, and forgets what it had synced.
//
// A receipt tells the two apart. After each sync, a small file beside them says
// how much of the newest file of that kind is on the disk. The receipt is not
// synced itself: after a power cut it may say less than is true, but never more.

// journal is a kind of file that Pebble appends to. Its files are numbered in rising order.
type journal struct{ prefix, suffix, receipt string }

var (
	writeAheadLog = journal{suffix: ".log", receipt: "synced-log"}
	manifest      = journal{prefix: "MANIFEST-", receipt: "synced-manifest"}
	castagnoli    = crc32.MakeTable(crc32.Castagnoli)
)

func (j journal) name(number uint64) string {
	return fmt.Sprintf("%s%06d%s", j.prefix, number, j.suffix)
}

// number returns 0 for a file of another kind.
func (j journal) number(name string) uint64 {
	digits := strings.TrimSuffix(strings.TrimPrefix(name, j.prefix), j.suffix)
	number, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || j.name(number) != name {
		return 0
	}
	return number
}

// receipt says that a file began with so many bytes, with this checksum. It is
// stored as its fields, big-endian, and a checksum of those.
type receipt struct {
	number, length uint64
	checksum       uint32
}

const receiptFieldBytes = 20

func (r receipt) encode() []byte {
	encoded := binary.BigEndian.AppendUint64(nil, r.number)
	encoded = binary.BigEndian.AppendUint64(encoded, r.length)
	encoded = binary.BigEndian.AppendUint32(encoded, r.checksum)
	return binary.BigEndian.AppendUint32(encoded, crc32.Checksum(encoded, castagnoli))
}

func decodeReceipt(encoded []byte) (r receipt, whole bool) {
	fields := binread.New(encoded)
	r = receipt{number: fields.Uint64BE(), length: fields.Uint64BE(), checksum: fields.Uint32BE()}
	checksum := fields.Uint32BE()
	fields.ExpectEnd()
	return r, !fields.Failed() && checksum == crc32.Checksum(encoded[:receiptFieldBytes], castagnoli)
}

// journalFile writes a receipt after each sync. Pebble writes and syncs it from one goroutine at a time.
type journalFile struct {
	vfs.File
	fs      strictFS
	kind    journal
	written receipt
	// receipts is nil before the first sync.
	receipts vfs.File
}

func (f *journalFile) Write(data []byte) (int, error) {
	// A file system may change data as it writes it.
	f.written.checksum = crc32.Update(f.written.checksum, castagnoli, data)
	f.written.length += uint64(len(data))
	return f.File.Write(data)
}

func (f *journalFile) Sync() error     { return f.syncWith(f.File.Sync) }
func (f *journalFile) SyncData() error { return f.syncWith(f.File.SyncData) }

func (f *journalFile) syncWith(sync func() error) error {
	if err := sync(); err != nil {
		return err
	}
	if f.receipts == nil {
		if err := f.openReceipts(); err != nil {
			return err
		}
	}
	_, err := f.receipts.WriteAt(f.written.encode(), 0)
	return err
}

func (f *journalFile) openReceipts() (err error) {
	disk := f.fs.disk
	// No receipt may outlive the name of its file.
	if err := disk.SyncDir(f.fs.dir); err != nil {
		return err
	}
	f.receipts, err = disk.FS.OpenReadWrite(disk.FS.PathJoin(f.fs.dir, f.kind.receipt), vfs.WriteCategoryUnspecified)
	return err
}

func (f *journalFile) Close() error {
	if f.receipts == nil {
		return f.File.Close()
	}
	return errors.Join(f.File.Close(), f.receipts.Close())
}

// checkReceipt calls Damaged if the newest file of a kind lacks what was synced to it. names are those in dir.
func (d Disk) checkReceipt(dir string, names []string, kind journal) error {
	encoded, err := d.ReadSmallFile(d.FS.PathJoin(dir, kind.receipt))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r, whole := decodeReceipt(encoded)
	if !whole {
		return nil
	}
	for _, name := range names {
		// Pebble deletes or reuses a file once it has a newer one.
		if kind.number(name) > r.number {
			return nil
		}
	}
	path := d.FS.PathJoin(dir, kind.name(r.number))
	return d.checkFile(path, r.check)
}

func (r receipt) check(file vfs.File) error {
	checksum := crc32.New(castagnoli)
	length, err := io.CopyN(checksum, file, int64(r.length))
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("it has %d of the %d bytes that were synced", length, r.length)
	case err != nil:
		return err
	case checksum.Sum32() != r.checksum:
		return errors.New("its bytes are not those that were synced")
	}
	return nil
}
