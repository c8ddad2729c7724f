// Package sqlitefile reads a SQLite target while rowrelay writes it. It is apart from testenv
// so that tests without SQLite don't link it.
package sqlitefile

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // the driver
)

// File is a SQLite database that need not exist yet.
type File struct {
	Path string
	DB   *sql.DB // read-only
}

// New names a file in the test's temporary folder.
func New(t testing.TB) *File {
	t.Helper()
	file, err := Open(filepath.Join(t.TempDir(), "target.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.DB.Close() })
	return file
}

// Open prepares to read the file at an absolute path. The caller closes DB.
func Open(path string) (*File, error) {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(30000)"}).String())
	return &File{Path: path, DB: db}, err
}

// URL is the target's URL.
func (f *File) URL() string { return "sqlite:" + f.Path }
