// Package rehearsal is a host that keeps nothing but definitions and warnings, for checking a source.
package rehearsal

import (
	"errors"
	"maps"
	"slices"

	"rowrelay/replicator"
	"rowrelay/schema"
)

var errStreams = errors.New("a check can't log records")

// Log is a new one. It takes what a source says before it streams, and refuses records.
type Log struct {
	identity string
	lastID   schema.TableID
	tables   []*schema.Table
	warnings map[string]string
}

// New returns an empty log.
func New() *Log { return &Log{warnings: map[string]string{}} }

// Report returns what the source has said.
func (l *Log) Report() replicator.Report {
	return replicator.Report{Identity: l.identity, Tables: l.tables, Warnings: slices.Sorted(maps.Values(l.warnings))}
}

// Resume returns the state of a log that no other has the identity of.
func (*Log) Resume() replicator.State { return replicator.State{Log: "check"} }

// Identify notes the identity.
func (l *Log) Identify(identity string) error {
	l.identity = identity
	return nil
}

// NewTableID counts from 1.
func (l *Log) NewTableID() schema.TableID {
	l.lastID++
	return l.lastID
}

// Define notes a table.
func (l *Log) Define(table *schema.Table) error {
	l.tables = append(l.tables, table)
	return nil
}

// Warn notes a warning.
func (l *Log) Warn(key, text string) {
	if text == "" {
		delete(l.warnings, key)
		return
	}
	l.warnings[key] = text
}

// Lacks does nothing: a check returns that as its error.
func (*Log) Lacks(error) {}

// Remember does nothing.
func (*Log) Remember([]byte) error { return nil }

// SetExclusions does nothing.
func (*Log) SetExclusions([]byte) {}

// Stale does nothing.
func (*Log) Stale(schema.TableID, string) {}

// MarkIncomplete does nothing.
func (*Log) MarkIncomplete(schema.TableID, string) {}

// Estimate does nothing.
func (*Log) Estimate(schema.TableID, int64) {}

// ReportLag does nothing.
func (*Log) ReportLag(replicator.LagSample) {}

// Append fails.
func (*Log) Append(*schema.Record) error { return errStreams }

// Commit fails.
func (*Log) Commit([]byte) error { return errStreams }

// Rollback fails.
func (*Log) Rollback() error { return errStreams }

// Durable returns no position.
func (*Log) Durable() []byte { return nil }

// Host returns the log in the roles that a source needs before it streams or copies.
func (l *Log) Host() replicator.Host { return replicator.Host{Registry: l, Log: l, Monitor: l} }
