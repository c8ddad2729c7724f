//go:build bench

package bench

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// sortsMethod matches the start of a source's Chunker.Sorts.
var sortsMethod = regexp.MustCompile(`(?m)^func \(.*\) Sorts\(.*\) bool \{`)

// buildUnchunked returns the path of a binary that copies each table in one snapshot, in the order of its storage.
// It is built from patched copies of the sources' files, in which no table can be read in chunks.
func buildUnchunked(b *testing.B) string {
	dir := b.TempDir()
	patched := map[string]string{}
	for _, source := range []string{"postgres", "mysql"} {
		before := len(patched)
		patchSorts(b, filepath.Join("..", "..", "replicator", source), patched)
		if len(patched) == before {
			b.Fatalf("replicator/%s has no method Sorts to patch", source)
		}
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": patched})
	must(b, err)
	overlayFile := filepath.Join(dir, "overlay.json")
	must(b, os.WriteFile(overlayFile, overlay, 0o600))

	binary := filepath.Join(dir, "rowrelay")
	build := exec.Command("go", "build", "-overlay", overlayFile, "-o", binary, "rowrelay/cmd/rowrelay")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("build the peer: %v\n%s", err, output)
	}
	return binary
}

// patchSorts copies each file under root that has the method, makes that return false, and notes the copy's path under the file's.
func patchSorts(b *testing.B, root string, patched map[string]string) {
	root, err := filepath.Abs(root)
	must(b, err)
	must(b, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		code, err := os.ReadFile(path)
		if err != nil || !sortsMethod.Match(code) {
			return err
		}
		patched[path] = filepath.Join(b.TempDir(), filepath.Base(path))
		return os.WriteFile(patched[path], sortsMethod.ReplaceAll(code, []byte("$0 return false;")), 0o600)
	}))
}
