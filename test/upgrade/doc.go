// Package upgrade has tests only, behind the build tag upgrade. They build the
// last release from this repository's history, let it store its state, and
// check that today's binary goes on from there. `make test-upgrade` runs them.
package upgrade
