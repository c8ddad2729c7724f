package bookkeeping

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// These stand in the log column of rows that are no entries. The state of such a row is an [OwnerInfo].
const (
	// PointerLog has the tables of owners whose home is another namespace.
	PointerLog = "guest"
	// ReleasedLog has the tables that were given up.
	ReleasedLog = "released"
	// EvictedLog has the owners whose tables were taken over.
	EvictedLog = "ousted"
)

// Row is a row of the table of entries, without its state.
type Row struct {
	Log, Target string
	ID          schema.TableID
	Name        schema.Name
	// NameKey, in the column called place, is unique among the rows that aren't Shared.
	NameKey string
	Shared  bool
}

func (s *Store) rowOf(t *Table, log, target string) Row {
	return Row{Log: log, Target: target, ID: t.ID, Name: t.Name, NameKey: s.names.NameKey(t.Name), Shared: t.Shared}
}

// Insert returns the statement that adds a row to a namespace's table of entries.
func (s *Store) Insert(namespace string, row Row, state string) string {
	text := s.names.Literal
	sole := "1"
	if row.Shared {
		sole = "NULL"
	}
	values := []string{
		text(row.Log), text(row.Target), fmt.Sprint(row.ID), text(row.Name.Namespace), text(row.Name.Local),
		text(row.NameKey), sole, s.jsonLiteral(state),
	}
	const columns = "log, target, table_id, namespace, name, place, sole, state"
	return "INSERT INTO " + s.names.EntriesIn(namespace) + " (" + columns + ") VALUES (" + sqltext.List(values) + ")"
}

// jsonLiteral returns the bookkeeping's JSON as SQL. It has the source's names and values, which the target's encoding may lack.
func (s *Store) jsonLiteral(text string) string {
	if s.tx.Traits().ASCIIOnly {
		text = escapeJSON(text)
	}
	return s.names.Literal(text)
}

// escapeJSON returns the same JSON in ASCII.
func escapeJSON(text string) string {
	var ascii strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			ascii.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}
