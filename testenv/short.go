package testenv

import "testing"

// SkipIfShort skips a test under `go test -short`, which is how `make check` runs the packages.
// Everything here that gives a test a server, a broker or the binary calls it. A test calls it itself only if it is slow without any.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that need a server, a broker or another process")
	}
}
