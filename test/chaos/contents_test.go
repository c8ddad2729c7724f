package chaos

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"rowrelay/testenv"
)

// The core tables and their core columns outlast every schema change.
var (
	coreTables  = []string{"parents", "children", "items", "journal"}
	coreColumns = []string{"id", "n", "note"}
)

// ownColumn is one that the user adds to a target's table.
const ownColumn = "mine"

type (
	// row has a value for each column, and is nil where there is no row.
	row map[string]string
	// table has a row for each id.
	table map[string]row
	// contents are a database's tables by name.
	contents map[string]table
)

// add keeps a repeated id apart, so that a doubled row of a keyless table shows.
func (t table) add(r row) {
	id := r["id"]
	for t[id] != nil {
		id += " again"
	}
	t[id] = r
}

// brief stands for a value in states and in messages.
func brief(value string) string {
	if len(value) <= 40 {
		return value
	}
	return fmt.Sprintf("%.12s…%.8x", value, sha256.Sum256([]byte(value)))
}

func readRows(ctx context.Context, db *sql.DB, query string) ([]row, error) {
	result, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	columns, err := result.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]sql.NullString, len(columns))
	pointers := make([]any, len(columns))
	for i := range values {
		pointers[i] = &values[i]
	}
	var rows []row
	for result.Next() {
		if err := result.Scan(pointers...); err != nil {
			return nil, err
		}
		r := row{}
		for i, value := range values {
			r[columns[i]] = testenv.Null
			if value.Valid {
				r[columns[i]] = brief(value.String)
			}
		}
		rows = append(rows, r)
	}
	return rows, result.Err()
}

// readTables reads all columns, one table after another.
func readTables(ctx context.Context, db *sql.DB, names []string) (contents, error) {
	read := contents{}
	for _, name := range names {
		rows, err := readRows(ctx, db, "SELECT * FROM "+name)
		if err != nil {
			return nil, fmt.Errorf("read table %s: %w", name, err)
		}
		read[name] = table{}
		for _, r := range rows {
			read[name].add(r)
		}
	}
	return read, nil
}

// readCore reads the core tables in one statement, and so in one snapshot.
func readCore(ctx context.Context, db *sql.DB) (contents, error) {
	read := contents{}
	var selects []string
	for _, name := range coreTables {
		read[name] = table{}
		selects = append(selects, fmt.Sprintf("SELECT '%s' AS origin, %s FROM %[1]s", name, strings.Join(coreColumns, ", ")))
	}
	rows, err := readRows(ctx, db, strings.Join(selects, " UNION ALL "))
	for _, r := range rows {
		read[r["origin"]].add(r)
	}
	return read, err
}

// coreText is the same for two databases if these tables have the same core.
func (c contents) coreText(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		text.WriteString(name + ":")
		for _, id := range slices.Sorted(maps.Keys(c[name])) {
			fmt.Fprintf(&text, " (%s %s %s)", id, c[name][id]["n"], c[name][id]["note"])
		}
		text.WriteString("\n")
	}
	return text.String()
}

// likeness says whether a target's row stands for the source's. Neither is nil.
type likeness func(source, target row) bool

// sameColumns is for tables that rowrelay made, which follow every schema change.
func sameColumns(source, target row) bool {
	mirrored := maps.Clone(target)
	delete(mirrored, ownColumn)
	return maps.Equal(source, mirrored)
}

// sourceColumns is for the user's own tables, which keep the columns that the source drops.
func sourceColumns(source, target row) bool {
	for column, value := range source {
		if target[column] != value {
			return false
		}
	}
	return true
}

// sameCore is for an endpoint, which hears nothing of a schema change.
func sameCore(source, target row) bool {
	return !slices.ContainsFunc(coreColumns, func(column string) bool { return source[column] != target[column] })
}

// span is the source's states from the start of a `wait` until after a target was read.
type span []contents

// had reports whether the source had this row, or for a nil one lacked it, at some time in the span.
func (s span) had(name, id string, got row, alike likeness) bool {
	return slices.ContainsFunc(s, func(state contents) bool {
		want := state[name][id]
		if want == nil || got == nil {
			return want == nil && got == nil
		}
		return alike(want, got)
	})
}

// check requires each row of the tables that were read to be as the source had it at the span's start, or later.
// No write repeats a value, so an older row can't pass for a newer one. With a quiet source this is equality.
func (s span) check(got contents, alike likeness, excepted func(name, id string) bool) error {
	var wrong []string
	for name, rows := range got {
		ids := table{}
		maps.Copy(ids, rows)
		maps.Copy(ids, s[0][name])
		for id := range ids {
			if !excepted(name, id) && !s.had(name, id, rows[id], alike) {
				wrong = append(wrong, fmt.Sprintf("%s, id %s: the source had %v, the target has %v", name, id, s[0][name][id], rows[id]))
			}
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	slices.Sort(wrong)
	return fmt.Errorf("%d rows are wrong:\n%s", len(wrong), strings.Join(wrong[:min(len(wrong), 5)], "\n"))
}

func itemsWith(notes ...string) contents {
	items := table{}
	for _, note := range notes {
		items.add(row{"id": note[:1], "note": note})
	}
	return contents{"items": items}
}

func TestCheckerRefusesWrongRows(t *testing.T) {
	since := span{itemsWith("1 first", "2 first"), itemsWith("1 second", "3 first")}
	none := func(string, string) bool { return false }
	for _, right := range since {
		must(t, since.check(right, sameColumns, none))
	}
	must(t, since.check(itemsWith("2 first"), sameColumns, func(_, id string) bool { return id == "1" }))
	dropped := itemsWith("1 first")
	dropped["items"]["1"]["dropped"] = "7"
	must(t, since.check(dropped, sourceColumns, none))
	for name, wrong := range map[string]contents{
		"an older row":     itemsWith("1 before", "2 first"),
		"a missing row":    itemsWith("2 first"),
		"a row too many":   itemsWith("1 first", "4 undone"),
		"a row twice":      itemsWith("1 first", "1 first"),
		"an empty table":   itemsWith(),
		"a dropped column": dropped,
	} {
		if since.check(wrong, sameColumns, none) == nil {
			t.Errorf("%s passed", name)
		}
	}
}
