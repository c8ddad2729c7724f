//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/proc"
)

// releasedCommit is the last release, from which users upgrade.
const releasedCommit = "b032e46"

// todaysBinary, as a relay.Node's Binary, makes it run the binary under test.
const todaysBinary = ""

func TestMain(m *testing.M) { testenv.Main(m) }

// buildRelease builds once for all tests. Its folder goes when this program ends.
var buildRelease = sync.OnceValues(func() (string, error) {
	dir, _, err := proc.TempDir("", "rowrelay-release-")
	if err != nil {
		return "", err
	}
	archive := filepath.Join(dir, "source.tar")
	if err := run("../..", "git", "archive", "--output", archive, releasedCommit); err != nil {
		return "", fmt.Errorf("%w\nthis test needs the repository's history; in a shallow clone, run `git fetch --unshallow`", err)
	}
	if err := run(dir, "tar", "-xf", archive); err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "rowrelay")
	return binary, run(dir, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/rowrelay")
})

func releasedBinary(t *testing.T) string {
	t.Helper()
	binary, err := buildRelease()
	must(t, err)
	return binary
}

func run(dir, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Dir = dir
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
