package nodes

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// Disk is a small file system in memory, which can be filled.
type Disk struct {
	root *os.File
}

// MountDisk moves the data folder of a node that has yet to start onto a small disk. It needs root and Linux.
func (n *Node) MountDisk() (*Disk, error) {
	dir, err := os.MkdirTemp(filepath.Dir(n.ConfigFile()), "disk-")
	if err != nil {
		return nil, err
	}
	if err := run("mount", "-t", "tmpfs", "-o", "size=640m,mode=700", "tmpfs", dir); err != nil {
		return nil, err
	}
	// Once detached, the mount lives only as long as its open files, so a killed test leaves none behind.
	root, err := os.Open(dir)
	if err := errors.Join(err, run("umount", "--lazy", dir)); err != nil {
		return nil, err
	}
	disk := &Disk{root}
	n.DataDir = disk.path("data")
	return disk, nil
}

func (d *Disk) path(name string) string {
	return fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), d.root.Fd(), name)
}

// Fill takes all the free space.
func (d *Disk) Fill() (err error) {
	for attempt := range 20 { // the node writes and deletes meanwhile
		var space syscall.Statfs_t
		if err := syscall.Statfs(d.path(""), &space); err != nil {
			return err
		}
		if space.Bavail == 0 {
			return nil
		}
		length := strconv.FormatUint(space.Bavail*uint64(space.Bsize), 10)
		err = run("fallocate", "--length", length, d.path("filler"+strconv.Itoa(attempt)))
	}
	return errors.Join(errors.New("the disk doesn't fill up"), err)
}

// Free undoes Fill.
func (d *Disk) Free() error {
	fillers, err := filepath.Glob(d.path("filler*"))
	for _, filler := range fillers {
		err = errors.Join(err, os.Remove(filler))
	}
	return err
}

// Close lets the disk go.
func (d *Disk) Close() { _ = d.root.Close() }

// FailWrites makes every further write of the running process to a file fail, also to space
// that it has reserved. It needs Linux, but not root.
func (n *Node) FailWrites() error {
	return run("prlimit", "--fsize=0", "--pid", strconv.Itoa(n.Process.PID()))
}

func run(program string, args ...string) error {
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}
