package exclusion

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/warning"
	"rowrelay/schema"
)

// Record is what the log keeps for a source, as [replicator.State.Exclusions].
type Record struct {
	// Accepted are the exclusions that have matched something.
	Accepted []replicator.Exclusion `json:"accepted,omitempty"`
	// Tables are those that have anything kept out.
	Tables []*Table `json:"tables,omitempty"`
	// Seen are the OIDs of all PostgreSQL's tables, in the database that has the Identity.
	Seen     []uint32 `json:"seen,omitempty"`
	Identity string   `json:"identity,omitempty"`
}

// Store saves a source's record in the log, and tells the user of it.
type Store struct {
	Rules
	log      Log
	stored   []byte
	accepted []replicator.Exclusion
	notices  warning.Set
	// idle has the warnings of the accepted exclusions that have kept nothing out since they were checked.
	idle map[replicator.Exclusion]string
}

// Open returns what a log has stored, as far as the filter still excludes it.
func Open(log Log, filter replicator.Filter, state replicator.State) (*Store, Record, error) {
	s := &Store{Rules: Rules{filter}, log: log, stored: state.Exclusions, idle: map[replicator.Exclusion]string{}}
	var record Record
	if len(state.Exclusions) > 0 && json.Unmarshal(state.Exclusions, &record) != nil {
		return nil, record, fault.Setup(errors.New("the log's record of what is excluded is damaged, or from a later release"),
			"run the release of rowrelay that wrote it")
	}
	for _, exclusion := range filter.Exclusions() {
		if slices.Contains(record.Accepted, exclusion) || slices.Contains(state.Accepted, exclusion) {
			s.accepted = append(s.accepted, exclusion)
		}
	}
	s.moveOrigins(record.Tables)
	for _, t := range record.Tables {
		s.Match(t)
	}
	record.Tables = slices.DeleteFunc(record.Tables, func(t *Table) bool { return !t.Excludes() })
	return s, record, nil
}

// moveOrigins is for a pattern that was corrected after a rename: the copies stay out under the new name.
func (r Rules) moveOrigins(tables []*Table) {
	columns := map[Origin]*Origin{}
	wholes := map[schema.Name]*schema.Name{}
	for _, t := range tables {
		if t.Origin != nil && !r.ExcludesTable(*t.Origin) && r.ExcludesTable(t.Name) {
			wholes[*t.Origin] = new(t.Name)
		}
		for _, c := range t.live() {
			if c.Origin != nil && !r.Holds(*c.Origin) && r.Excludes(t.Name, c.Name) {
				columns[*c.Origin] = &Origin{t.Name, c.Name}
			}
		}
	}
	// What still has its first name is meant to come back.
	for _, t := range tables {
		delete(wholes, t.Name)
		for _, c := range t.live() {
			delete(columns, Origin{t.Name, c.Name})
		}
	}
	for _, t := range tables {
		if t.Origin != nil {
			t.Origin = cmp.Or(wholes[*t.Origin], t.Origin)
		}
		for i, c := range t.Columns {
			if c.Origin != nil {
				t.Columns[i].Origin = cmp.Or(columns[*c.Origin], c.Origin)
			}
		}
	}
}

// HasNew reports whether any exclusion has yet to be checked.
func (s *Store) HasNew() bool { return len(s.accepted) < len(s.Exclusions()) }

// Save has the next commit store a record, if it differs from the last.
func (s *Store) Save(record Record) {
	var data []byte
	if s.HasExclusions() {
		record.Accepted = s.accepted
		slices.SortFunc(record.Tables, func(a, b *Table) int {
			return cmp.Or(cmp.Compare(a.OID, b.OID), cmp.Compare(a.Name.String(), b.Name.String()))
		})
		data, _ = json.Marshal(record) // its types can't fail
	}
	if !bytes.Equal(data, s.stored) {
		s.stored = data
		s.log.SetExclusions(data)
	}
}

// Log is the part of a capture's host that takes the record, and warnings about it.
type Log interface {
	SetExclusions(record []byte)
	Warn(key, text string)
}
