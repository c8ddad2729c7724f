// Package compare tells whether a target equals its source. It follows docs/types.md, and shares no
// code with the product, so that a wrong conversion can't agree with itself.
//
// It holds a table in memory, and covers the default namespace. It doesn't know the document's changed
// names, substitutes in keys, or vectors, and reports those as differences.
package compare

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"rowrelay/testenv"
)

// EngineSQLite is the engine of a target that is a file.
const EngineSQLite testenv.Engine = "sqlite"

// Side is a source or a target.
type Side struct {
	Engine testenv.Engine
	DB     *sql.DB
	// Omits, if set, picks columns of a source that its target is not to have.
	Omits func(column string) bool
	// Skips is a table of a source that isn't compared.
	Skips string
	// OtherTypes says that a target of the source's engine may declare columns otherwise.
	OtherTypes bool
}

// Server is a database on a test server.
func Server(db *testenv.Database) Side { return Side{Engine: db.Server.Engine, DB: db.DB} }

// SQLite is a SQLite file.
func SQLite(db *sql.DB) Side { return Side{Engine: EngineSQLite, DB: db} }

// Equal returns an error that shows the differences, unless each of the source's tables is in the target,
// with the same columns and the same rows as often. Within one engine the types must be the same too.
// The target may have more tables. Nothing should be writing to either side.
func Equal(source, target Side) error {
	ctx := context.Background()
	from, err := openReader(ctx, source)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	defer from.Close()
	to, err := openReader(ctx, target)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	defer to.Close()
	delete(from.tables, source.Skips)
	if len(from.tables) == 0 {
		return errors.New("the source has no table to compare")
	}
	var differences error
	for _, table := range slices.Sorted(maps.Keys(from.tables)) {
		if source.Omits != nil {
			from.tables[table] = slices.DeleteFunc(from.tables[table], func(c column) bool { return source.Omits(c.name) })
		}
		if err := equalTable(ctx, from, to, table); err != nil {
			differences = errors.Join(differences, fmt.Errorf("table %s: %w", table, err))
		}
	}
	return differences
}

// Dump returns the text of every value in a database, whatever its table.
func Dump(side Side) (text []byte, err error) {
	ctx := context.Background()
	r, err := openReader(ctx, side)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for table := range r.tables {
		rows, err := r.rows(ctx, table)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", table, err)
		}
		for _, one := range rows {
			text = append(text, one.identity()...)
		}
	}
	return text, nil
}

func equalTable(ctx context.Context, source, target *reader, table string) error {
	from := source.tables[table]
	to := target.tables[table]
	if to == nil {
		return errors.New("missing from the target")
	}
	sameColumn := func(a, b column) bool {
		return a.name == b.name && (source.engine != target.engine || target.otherTypes || a.declared == b.declared)
	}
	if !slices.EqualFunc(from, to, sameColumn) {
		return fmt.Errorf("the columns differ:\n  source %v\n  target %v", from, to)
	}
	want, err := source.rows(ctx, table)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	got, err := target.rows(ctx, table)
	if err != nil {
		return fmt.Errorf("target: %w", err)
	}
	for i := range from {
		convert, tidy := mapping(source.engine, target.engine, from[i], to[i])
		rewrite(want, i, convert)
		rewrite(want, i, tidy)
		rewrite(got, i, tidy)
	}
	missing := subtract(want, got)
	extra := subtract(got, want)
	if len(missing)+len(extra) == 0 {
		return nil
	}
	example := describe(from, missing, extra)
	return fmt.Errorf("of %d rows the target lacks %d, and has %d others%s", len(want), len(missing), len(extra), example)
}

type row []sql.NullString

func rewrite(rows []row, column int, change func(string) string) {
	for _, r := range rows {
		if r[column].Valid {
			r[column].String = change(r[column].String)
		}
	}
}

func (r row) identity() string {
	var text []byte
	for _, value := range r {
		if value.Valid {
			text = strconv.AppendInt(text, int64(len(value.String)), 10)
		}
		text = append(text, ':')
		text = append(text, value.String...)
	}
	return string(text)
}

// subtract is the difference of two multisets.
func subtract(rows, others []row) (rest []row) {
	counts := make(map[string]int, len(others))
	for _, r := range others {
		counts[r.identity()]++
	}
	for _, r := range rows {
		id := r.identity()
		counts[id]--
		if counts[id] < 0 {
			rest = append(rest, r)
		}
	}
	return rest
}

// describe shows one missing row against the most similar extra one.
func describe(columns []column, missing, extra []row) string {
	var text strings.Builder
	if len(missing) == 0 || len(extra) == 0 {
		for i, value := range slices.Concat(missing, extra)[0] {
			fmt.Fprintf(&text, "\n  %s: %s", columns[i], show(value))
		}
		return text.String()
	}
	want := missing[0]
	distance := func(r row) (n int) {
		for i := range r {
			if r[i] != want[i] {
				n++
			}
		}
		return n
	}
	got := slices.MinFunc(extra, func(a, b row) int { return distance(a) - distance(b) })
	for i := range want {
		if got[i] != want[i] {
			fmt.Fprintf(&text, "\n  %s: want %s, got %s", columns[i], show(want[i]), show(got[i]))
		} else if columns[i].name == "id" {
			fmt.Fprintf(&text, "\n  id: %s", show(want[i]))
		}
	}
	return text.String()
}

func show(value sql.NullString) string {
	switch {
	case !value.Valid:
		return "NULL"
	case len(value.String) > 120:
		return fmt.Sprintf("%.100q (%d bytes)", value.String, len(value.String))
	default:
		return strconv.Quote(value.String)
	}
}
