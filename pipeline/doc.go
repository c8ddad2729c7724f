// Package pipeline joins sources to targets through a cluster's log. A [Supervisor] runs all pipelines while its node
// leads, and carries out the users' commands. run.go wires the parts of one pipeline together:
//
//	source ─▶ capture ─▶ changelog ─▶ delivery ─▶ target
//	            │            │           │
//	         backfill      state      deadletter, transform, loop, cascade
//
// Beside them, verify compares a target with the source, status tells how all are doing, registry has the stored
// settings, and check rehearses a pipeline that isn't running. No part imports this package.
package pipeline
