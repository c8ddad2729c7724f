package pebbledb

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
)

// ErrMissing says that a file is not there, although the folder once had it.
var ErrMissing = errors.New("it is missing")

// Fail reports a fatal error, and never returns. After a failed write or sync nothing is known of the
// disk's contents, and Pebble would report success if its Fatalf returned.
func (d Disk) Fail(dir string, err error) {
	if pebble.IsCorruptionError(err) {
		d.Damaged(d.fileNamedIn(err, dir), err)
	}
	d.halt(fmt.Errorf("storage failed, so this node stops: %s: %w; free some space or repair the disk, then start it again", dir, err))
}

// Damaged is Fail for a file, or one in a folder, that is not as it was
// written. Another attempt would read the same bytes, and a leader that kept
// trying would keep a node with intact files from taking over.
func (d Disk) Damaged(path string, err error) {
	d.halt(fmt.Errorf("storage failed, so this node stops: %s is damaged: %w; %s", path, err, d.Cure))
}

// CheckRead calls Damaged if a read in the database in dir has met damage.
// It returns any other error, such as a lack of file handles, which may pass.
func (d Disk) CheckRead(dir string, err error) error {
	if isDamage(err) {
		d.Damaged(d.fileNamedIn(err, dir), err)
	}
	return err
}

// checkAccess is CheckRead for a file that is known.
func (d Disk) checkAccess(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		d.Damaged(path, ErrMissing)
	}
	if isDamage(err) {
		d.Damaged(path, err)
	}
	return err
}

// isDamage tells what is wrong with a file from what is wrong with the machine
// or its settings, for which nobody should be told to give up a data folder.
func isDamage(err error) bool {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	if fromSystem {
		return errno == syscall.ENOENT || errno == syscall.EIO || errno == syscall.EBADMSG
	}
	return err != nil && !errors.Is(err, fs.ErrPermission)
}

// halt blocks for good if the hook returns, so that a failed write can never pass for a success.
func (d Disk) halt(err error) {
	d.Fatal(err)
	select {}
}

var fileMention = regexp.MustCompile(`file \d{6,}`)

// fileNumberIn returns the number by which Pebble's error names a file, if it does.
func fileNumberIn(err error) string {
	return strings.TrimPrefix(fileMention.FindString(err.Error()), "file ")
}

// fileNamedIn returns the path of the file that Pebble's error names, or else dir.
func (d Disk) fileNamedIn(err error, dir string) string {
	prefix := fileNumberIn(err) + "."
	// Without a listing, the folder is as near as it gets.
	names, _ := d.FS.List(dir)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			return d.FS.PathJoin(dir, name)
		}
	}
	return dir
}
