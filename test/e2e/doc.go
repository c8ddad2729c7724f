// Package e2e tests the rowrelay binary as a user runs it, against real servers. It imports none of
// the product's packages.
package e2e
