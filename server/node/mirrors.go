package node

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// mirrorLinks has a link to each mirror's folder. No pipeline's name starts with a dot.
func mirrorLinks() string { return string(DefaultFolder(".mirrors")) }

// RegisterMirror lets this user's commands find the folder, wherever it is.
func (f Folder) RegisterMirror() error {
	if err := os.MkdirAll(mirrorLinks(), 0o700); err != nil {
		return err
	}
	name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(f)))
	return renameio.Symlink(string(f), filepath.Join(mirrorLinks(), name))
}

// Mirrors returns the registered folders with their infos, and forgets those that are gone.
func Mirrors() map[Folder]Info {
	mirrors := map[Folder]Info{}
	links, _ := os.ReadDir(mirrorLinks()) // it is missing until the first mirror
	for _, entry := range links {
		link := filepath.Join(mirrorLinks(), entry.Name())
		target, _ := os.Readlink(link)
		if info, err := Folder(target).Info(); err == nil {
			mirrors[Folder(target)] = info
		} else if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
			_ = os.Remove(link)
		}
	}
	return mirrors
}
