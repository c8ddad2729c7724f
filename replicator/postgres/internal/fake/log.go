package fake

import (
	"fmt"
	"strings"

	"rowrelay/schema"
)

// Log has a line for each definition, stale table and record that it is given.
type Log struct {
	lines  []string
	lastID schema.TableID
}

// Take returns the lines since the last call, joined by "; ".
func (l *Log) Take() string {
	lines := l.lines
	l.lines = nil
	return strings.Join(lines, "; ")
}

// NewTableID counts from 1.
func (l *Log) NewTableID() schema.TableID {
	l.lastID++
	return l.lastID
}

// Define notes "define TABLE ID:COLUMN...", or "drop TABLE". A column that may be NULL ends with "?".
func (l *Log) Define(table *schema.Table) error {
	line := "define " + table.Name.Local
	for _, column := range table.Columns {
		line += fmt.Sprintf(" %d:%s", column.ID, column.Name)
		if column.Nullable {
			line += "?"
		}
	}
	if table.Dropped {
		line = "drop " + table.Name.Local
	}
	l.lines = append(l.lines, line)
	return nil
}

// Stale notes "stale: REASON".
func (l *Log) Stale(_ schema.TableID, reason string) { l.lines = append(l.lines, "stale: "+reason) }

// Append notes "row VALUE...", for the record's new row.
func (l *Log) Append(record *schema.Record) error {
	line := "row"
	for _, v := range record.After.Values(nil) {
		line += " " + map[schema.State]string{schema.Present: string(v.Data), schema.Null: "NULL", schema.Absent: "ABSENT"}[v.State]
	}
	l.lines = append(l.lines, line)
	return nil
}
