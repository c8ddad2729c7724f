package bookkeeping

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// These methods read what is committed, for a connection that only looks. They begin no transaction, and keep nothing.

// ReadPosition returns the checkpoint's position, or nil if there is none, and the entries of any DDL that is under way.
func (s *Store) ReadPosition() (*schema.Position, []Entry, error) {
	stored, err := s.row.Read(s.tx.Read)
	if stored == nil {
		return nil, nil, err
	}
	var intent Intent
	if stored.Intent != "" && json.Unmarshal([]byte(stored.Intent), &intent) != nil {
		return nil, nil, s.damaged()
	}
	return &stored.Position, intent.Entries, nil
}

func (s *Store) fromEntries() string {
	return " FROM " + s.names.Entries() + " WHERE " + s.names.Mine()
}

// ReadEntry returns nil if a table has no entry that can be read.
func (s *Store) ReadEntry(id schema.TableID) (*Entry, error) {
	rows, err := s.tx.Read(fmt.Sprintf("SELECT state%s AND table_id = %d", s.fromEntries(), id))
	if err != nil {
		return nil, err
	}
	var e Entry
	if len(rows) > 0 && json.Unmarshal([]byte(rows[0][0]), &e) == nil {
		return &e, nil
	}
	return nil, nil
}

// ReadBriefly returns the entries of the tables that the source still has, in the order of their ids.
// Since definitions are large, the entry of a complete table has only its id, name and identity.
func (s *Store) ReadBriefly() ([]*Entry, error) {
	const notable = `state LIKE '%"copy":%' OR state LIKE '%"parked":%' OR state LIKE '%"dropped":%'`
	const columns = "table_id, namespace, name, CASE WHEN " + notable + " THEN state END, substr(state, 1, 200)"
	rows, err := s.tx.Read("SELECT " + columns + s.fromEntries() + " ORDER BY table_id")
	if err != nil {
		return nil, err
	}
	entries := make([]*Entry, len(rows))
	for i, row := range rows {
		entries[i] = &Entry{ID: schema.TableID(sqltext.Number(row[0])), Name: schema.Name{Namespace: row[1], Local: row[2]}}
		head, has := strings.CutPrefix(row[4], `{"incarnation":`)
		if has && json.NewDecoder(strings.NewReader(head)).Decode(&entries[i].Identity) != nil {
			return nil, s.damaged()
		}
		if row[3] != "" && json.Unmarshal([]byte(row[3]), entries[i]) != nil {
			return nil, s.damaged()
		}
	}
	return slices.DeleteFunc(entries, func(e *Entry) bool { return e.Dropped }), nil
}

// ReadWhole fills in some of the entries from [Store.ReadBriefly].
func (s *Store) ReadWhole(entries []*Entry) error {
	if len(entries) == 0 {
		return nil
	}
	byID := map[string]*Entry{}
	for _, e := range entries {
		byID[fmt.Sprint(e.ID)] = e
	}
	ids := sqltext.List(slices.Sorted(maps.Keys(byID)))
	rows, err := s.tx.Read("SELECT table_id, state" + s.fromEntries() + " AND table_id IN (" + ids + ")")
	for _, row := range rows {
		e := byID[row[0]]
		if json.Unmarshal([]byte(row[1]), e) != nil || e.Definition == nil {
			return s.damaged()
		}
	}
	return err
}
