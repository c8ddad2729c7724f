// Package excluded knows which of PostgreSQL's tables and columns are kept out of the log. It applies the
// rules of package exclusion to each catalog, so that an exclusion holds through renames and in copies.
package excluded

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/schema"
)

// Tracker knows what is kept out by OID and attribute number. Those never change, so what a
// catalog teaches also holds for the stream behind it. Any goroutine may use it.
type Tracker struct {
	rules exclusion.Rules
	// identity identifies the database which the OIDs are of.
	identity string

	mu    sync.Mutex
	store *exclusion.Store
	// tables are those that have anything kept out. Each is replaced rather than modified.
	tables map[uint32]*exclusion.Table
	// seen has every table so far, and the generation of the last catalog that had it. It is nil until the first.
	seen map[uint32]int
	// newest is the generation of the latest catalog.
	newest int
	// strays are tables from before a restore into another database, whose OIDs mean nothing now.
	strays  []*exclusion.Table
	unsaved bool
}

// Open starts from the log's record. If the log has none, as in the first release, it starts from fallback.
// The identity is the source's, or empty if the filter excludes nothing.
func Open(log exclusion.Log, filter replicator.Filter, state replicator.State, identity string, fallback exclusion.Record,
) (*Tracker, error) {
	store, record, err := exclusion.Open(log, filter, state)
	if err != nil {
		return nil, err
	}
	if state.Exclusions == nil {
		record = fallback
	}
	t := &Tracker{rules: store.Rules, store: store, identity: identity, tables: map[uint32]*exclusion.Table{}, unsaved: true}
	if record.Identity != identity {
		t.strays = record.Tables
		return t, nil
	}
	t.seen = map[uint32]int{}
	for _, oid := range record.Seen {
		t.seen[oid] = 0
	}
	for _, table := range record.Tables {
		t.tables[table.OID] = table
	}
	return t, nil
}

// Mark learns from a new catalog, and notes in its classes what is kept out.
func (t *Tracker) Mark(cat *catalog.Catalog) {
	if !t.rules.HasExclusions() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	present := infer(t.rules, cat, t.tables, t.seen, t.strays)
	if t.seen == nil {
		t.seen = map[uint32]int{}
	}
	// A snapshot's catalog, which has no generation, may be older than the latest. So it only adds to what is known.
	isLatest := cat.Generation > 0
	for oid, table := range present {
		cat.Classes[oid].Excluded = table
		if table.Excludes() && (isLatest || t.tables[oid] == nil) {
			t.tables[oid] = table
		} else if isLatest {
			delete(t.tables, oid)
		}
		t.seen[oid] = cmp.Or(cat.Generation, t.newest+1)
	}
	t.newest = max(t.newest, cat.Generation)
	t.strays = nil
	t.unsaved = true
}

// Forget drops the tables that a catalog lacks. The stream must have passed that catalog.
func (t *Tracker) Forget(cat *catalog.Catalog) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for oid, generation := range t.seen {
		if cat.Classes[oid] == nil && generation < cat.Generation {
			delete(t.seen, oid)
			delete(t.tables, oid)
			t.unsaved = true
		}
	}
}

// Save has the next commit store what has been learned.
func (t *Tracker) Save() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.unsaved || t.strays != nil {
		return
	}
	t.unsaved = false
	t.store.Save(exclusion.Record{
		Tables:   slices.Collect(maps.Values(t.tables)),
		Seen:     slices.Sorted(maps.Keys(t.seen)),
		Identity: t.identity,
	})
}

// Warn shows what is kept out of a catalog's tables with no pattern that names it.
func (t *Tracker) Warn(cat *catalog.Catalog) {
	var tables []*exclusion.Table
	for oid, c := range cat.Classes {
		isLeftOut := c.IsExcluded() && c.Parent == nil && t.rules.Includes(c.Name, "") && !cat.IsRepackTable(c.Name)
		if c.Excluded != nil && (cat.Table(oid) != nil || isLeftOut) {
			tables = append(tables, c.Excluded)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.store.ClearIdle(tables)
	t.store.Tell(tables)
}

// Check refuses a new exclusion that keeps nothing out, and any that is of a key.
func (t *Tracker) Check(cat *catalog.Catalog) error {
	var present []*exclusion.Table
	for _, oid := range slices.Sorted(maps.Keys(cat.Classes)) {
		if table := cat.Classes[oid].Excluded; table != nil {
			present = append(present, table)
		}
	}
	partitions := map[schema.Name]schema.Name{}
	for _, table := range cat.Tables {
		for _, member := range table.Members[1:] {
			partitions[member.Name] = table.Name
		}
		for _, number := range table.Key {
			if table.Exclusion(number) != nil {
				column := table.Attributes[number-1].Name
				return fault.Setup(InKey(table.Name, column), t.rules.KeyCure(table.Name, column))
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsaved = true
	err := t.store.Check(present, partitions)
	t.store.WarnIdle()
	return err
}

// InKey is the cause of the fault for an excluded column that a table's key has.
func InKey(table schema.Name, column string) error {
	return fmt.Errorf("the excluded column %s is part of the key of %s", column, table)
}

// Guess returns what is kept out of a relation's columns, going by their names. It is
// for when the catalog can't say which attributes they are, as after the table was dropped.
func (t *Tracker) Guess(cat *catalog.Catalog, rel pgoutput.Relation) *exclusion.Table {
	guess := &exclusion.Table{OID: rel.OID, Name: rel.Name, Queried: true}
	if !t.rules.HasExclusions() {
		return guess
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sent := range rel.Columns {
		guess.Columns = append(guess.Columns, exclusion.Column{
			Name:    sent.Name,
			Kind:    cat.Describe(catalog.TypeRef{OID: sent.TypeOID, Modifier: sent.Modifier}).Kind,
			Altered: true,
			Origin:  cat.ExclusionIn(sent.TypeOID, t.tables),
		})
	}
	_, seen := t.seen[rel.OID]
	if known := t.tables[rel.OID]; known != nil {
		guess.Origin = known.Origin
		t.rules.Succeed(guess, known)
	} else if !seen {
		models := slices.SortedFunc(maps.Values(t.tables), func(a, b *exclusion.Table) int { return cmp.Compare(a.OID, b.OID) })
		for _, model := range models {
			t.rules.Serve(guess, model)
		}
		t.rules.Recognize(guess, models)
	}
	t.rules.Match(guess)
	return guess
}
