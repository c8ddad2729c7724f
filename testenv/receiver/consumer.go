package receiver

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Row is a row in the form that events have.
type Row = map[string]json.RawMessage

// unavailable is in a value that an update has left as it was, and in the base64 of such bytes.
var unavailable = [][]byte{[]byte("__debezium_unavailable_value"), []byte("X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==")}

// longestMark spares large values the search.
const longestMark = 100

// Consume returns the rows of a table that a consumer holds once it has applied events. Without a key, the table is a multiset.
func Consume(events []Event, table string, key ...string) (rows []Row) {
	take := func(like Row) Row {
		at := find(rows, like, key)
		if at < 0 {
			return nil
		}
		row := rows[at]
		rows = slices.Delete(rows, at, at+1)
		return row
	}
	// old outlasts a delete, since a change of key is a delete and a create that inherits its unchanged values.
	var old Row
	for _, event := range events {
		switch {
		case event.Table != table:
			continue
		case event.Op == "t":
			rows = nil
		case event.Op == "d" || event.Op == "u" && key == nil:
			old = take(event.Before)
		case key != nil:
			if replaced := take(event.After); replaced != nil {
				old = replaced
			}
		}
		if event.After != nil {
			rows = append(rows, overlay(old, event.After))
		}
	}
	return rows
}

// find returns where the row with a key is, or -1. Without a key it is the row that has the most values in common, since a
// consumer's rows may be older than a column, or than its type.
func find(rows []Row, like Row, key []string) int {
	if key != nil {
		return slices.IndexFunc(rows, func(row Row) bool { return agreement(row, like, key) == len(key) })
	}
	fields := slices.Collect(maps.Keys(like))
	best := -1
	most := 0
	for at, row := range rows {
		if count := agreement(row, like, fields); count > most {
			best = at
			most = count
		}
	}
	return best
}

// agreement counts the fields in which a row is like another. One that it lacks counts as null.
func agreement(row, like Row, fields []string) (count int) {
	for _, field := range fields {
		if bytes.Equal(row[field], like[field]) || row[field] == nil && string(like[field]) == "null" {
			count++
		}
	}
	return count
}

func overlay(old, after Row) Row {
	row := maps.Clone(after)
	for field, value := range after {
		if len(value) < longestMark && slices.ContainsFunc(unavailable, func(mark []byte) bool { return bytes.Contains(value, mark) }) {
			row[field] = old[field]
		}
	}
	return row
}
