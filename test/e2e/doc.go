// Package e2e tests the rowrelay binary as a user runs it, against real servers. It imports none of
// the product's packages.
//
// `make test` runs it against a binary with the race detector, and `make check` runs its smoke tests.
// The random tests and those under load are small here. `make fuzz-mirror`, `make verify-campaign`
// and `make test-large` run them at length.
package e2e
