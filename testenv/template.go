package testenv

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"rowrelay/testenv/proc"
)

// templateVersion changes whenever data folders are initialised in another way.
const templateVersion = 2

// copyTemplate fills data from a folder that is initialised once per server version,
// which takes far longer than a copy.
func copyTemplate(server program, kind dialect, data string) error {
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(server.path + server.version))
	template := filepath.Join(cache, fmt.Sprintf("template-%d-%s-%x", templateVersion, server.engine, sum[:6]))
	lock := flock.New(template + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	_, err = os.Stat(template)
	if err != nil {
		err = makeTemplate(server, kind, template)
	}
	_ = lock.Unlock()
	if err != nil {
		return fmt.Errorf("initialise %s: %w", server.engine, err)
	}
	if err := os.CopyFS(data, os.DirFS(template)); err != nil {
		return err
	}
	return os.Chmod(data, 0o700)
}

func makeTemplate(server program, kind dialect, template string) error {
	work, remove, err := proc.TempDir(filepath.Dir(template), "init-")
	if err != nil {
		return err
	}
	defer remove()
	if err := kind.initialise(server, work); err != nil {
		return err
	}
	return os.Rename(filepath.Join(work, "data"), template)
}

// runSetup runs one of a server's set-up programs, which may write in work.
func runSetup(work, path string, args ...string) error {
	if err := chownToServer(work); err != nil {
		return err
	}
	cmd, err := unprivileged(path, args...)
	if err != nil {
		return err
	}
	var output bytes.Buffer
	cmd.Stdout = &output
	cmd.Stderr = &output
	process, err := proc.Start(cmd, syscall.SIGKILL)
	if err != nil {
		return err
	}
	if code, err := process.Wait(5 * time.Minute); err != nil || code != 0 {
		return fmt.Errorf("%s failed:\n%s", path, &output)
	}
	return nil
}
