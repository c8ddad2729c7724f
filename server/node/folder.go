package node

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"rowrelay/server/api"
)

// Folder is the path of a data folder. It holds the store, which only its owner
// can read, a lock, a token, and an [Info] that tells local commands where the node listens.
type Folder string

// Info is a folder's node.json, which describes the node that last ran in it.
type Info struct {
	// Address is the URL of the node's API.
	Address string `json:"address"`
	// CertFile has the certificate that the API is served with, if any.
	CertFile string `json:"cert_file,omitempty"`
	// Mirror is the name of the pipeline, if the node is a mirror.
	Mirror    string `json:"mirror,omitempty"`
	Clustered bool   `json:"clustered,omitempty"`
}

// DefaultFolder returns a mirror's folder in the user's state folder.
func DefaultFolder(pipeline string) Folder {
	return Folder(filepath.Join(xdg.StateHome, "rowrelay", pipeline))
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

func (f Folder) store() string { return f.path("store") }

func (f Folder) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(f.store(), 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w; name one that this user may write", err)
	}
	// A folder that has other things in it is not rowrelay's to make private.
	if entries, err := os.ReadDir(string(f)); err == nil && len(entries) == 1 {
		_ = os.Chmod(string(f), 0o700) // a mounted volume may be another's, and the store is private anyway
	}
	// A node that was just killed, or a command that is looking, lets go within moments.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lock := flock.New(f.path("lock"))
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the data folder %s is in use by another rowrelay; "+
			"stop that one, or give this one its own --name and data folder", f)
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w; name one that this user may write", err)
	}
	return lock, nil
}

// keepReadableForOwner prepares for a command on a stopped node. What root writes to another user's store
// must stay readable for that user, and the store's own mode keeps everyone else out.
func (f Folder) keepReadableForOwner() {
	if info, err := os.Stat(f.store()); err == nil && !isOwn(info) {
		syscall.Umask(0o022)
	}
}

// InUse reports whether a node is running in the folder.
func (f Folder) InUse() bool {
	lock := flock.New(f.path("lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Info reads the folder's node.json.
func (f Folder) Info() (info Info, err error) {
	encoded, err := os.ReadFile(f.path("node.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return info, fmt.Errorf("%s is no data folder of rowrelay's; check the path", f)
	}
	if err != nil {
		return info, err
	}
	if err := json.Unmarshal(encoded, &info); err != nil {
		return info, fmt.Errorf("storage failed: %s is damaged: %w; start the node again, which writes it anew", f.path("node.json"), err)
	}
	return info, nil
}

func (f Folder) writeInfo(info Info) error {
	encoded, _ := json.Marshal(info) // strings and a flag always encode
	return renameio.WriteFile(f.path("node.json"), encoded, 0o600)
}

// token returns the one that the node made at an earlier start, or makes one. One that others could have read is replaced.
func (f Folder) token() (string, error) {
	path := f.path(api.TokenFile)
	token := api.ReadToken(string(f))
	info, err := os.Lstat(path)
	if err == nil && token != "" && isOwn(info) && info.Mode().Perm()&0o077 == 0 {
		return token, nil
	}
	token = rand.Text()
	_ = os.Remove(path) // or the new file would get its permissions
	if err := renameio.WriteFile(path, []byte(token+"\n"), 0o600); err != nil {
		return "", fmt.Errorf("store the API's token: %w; name a data folder that this user may write", err)
	}
	return token, nil
}

func isOwn(file fs.FileInfo) bool { return int(file.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// Erase deletes the folder of a stopped node, or only rowrelay's part if it holds more.
func (f Folder) Erase() error {
	var err error
	for _, name := range []string{"store", "node.json", api.TokenFile, "lock"} {
		err = errors.Join(err, os.RemoveAll(f.path(name)))
	}
	_ = os.Remove(string(f)) // it fails if the folder holds more
	return err
}
