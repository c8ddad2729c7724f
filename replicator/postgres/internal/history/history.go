// Package history keeps the definitions of the mirrored tables as they were at the stream's position, and logs their changes.
//
// PostgreSQL logs no DDL, and its catalog is the present while the stream may be far in the past. So a definition
// is made in one of two ways. When rows arrive, it is bound to their relation message, with the catalog as evidence
// of what happened (bind.go). When the stream has passed the moment at which a catalog was read, all definitions are
// reconciled with that catalog (reconcile.go). A table whose rows have changed in a way that the stream doesn't carry
// is marked stale, and so is copied again (stale.go).
package history

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"maps"

	"rowrelay/replicator"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/pgoutput"
	"rowrelay/replicator/postgres/internal/stored"
	"rowrelay/schema"
)

// Log is the part of [replicator.Log] that takes definitions.
type Log interface {
	NewTableID() schema.TableID
	Define(table *schema.Table) error
	Stale(table schema.TableID, reason string)
}

// Catalogs is the part of a [catalog.Cache] that binding needs.
type Catalogs interface {
	Seeing(ctx context.Context, xid uint32) (*catalog.View, error)
	Spell(ctx context.Context, oid uint32, modifier int32) (string, error)
}

// Exclusions guesses what is kept out of a relation whose attributes aren't known.
type Exclusions interface {
	Guess(*catalog.Catalog, pgoutput.Relation) *exclusion.Table
}

// Config is what a history needs.
type Config struct {
	Log        Log
	Catalogs   Catalogs
	Exclusions Exclusions
	Filter     replicator.Filter
	Database   string
}

// History belongs to the goroutine that reads the stream.
type History struct {
	log        Log
	catalogs   Catalogs
	exclusions Exclusions
	rules      exclusion.Rules
	database   string

	// tables and relations are by OID.
	tables    map[uint32]*Table
	relations map[uint32]*Relation
	// origin is the open transaction's, and nil between transactions.
	origin *schema.Origin
	// changed says that the log was given a definition or a stale table, in this transaction or reconciliation.
	changed bool
	views   views
	// first is set if this capture made the slot.
	first *firstSnapshot
}

// New starts from the definitions that a log has.
func New(saved Saved, c Config) *History {
	h := &History{
		log:        c.Log,
		catalogs:   c.Catalogs,
		exclusions: c.Exclusions,
		rules:      exclusion.Rules{Filter: c.Filter},
		database:   c.Database,
		tables:     map[uint32]*Table{},
		relations:  map[uint32]*Relation{},
	}
	maps.Copy(h.tables, saved.tables)
	return h
}

// Table returns a mirrored table, or nil.
func (h *History) Table(oid uint32) *Table { return h.tables[oid] }

// Tables returns all mirrored tables, in no order.
func (h *History) Tables() iter.Seq[*Table] { return maps.Values(h.tables) }

// Begin opens a transaction of the stream.
func (h *History) Begin(origin *schema.Origin) {
	h.origin = origin
	h.changed = false
}

// End closes the transaction, and reports whether the history has given the log anything in it.
func (h *History) End() (changed bool) {
	h.origin = nil
	return h.changed
}

// xid is the open transaction's.
func (h *History) xid() uint32 { return uint32(h.origin.Transaction) }

// MarkStale has a table copied again. Within a transaction only the first reason counts.
func (h *History) MarkStale(t *Table, reason string) {
	if h.origin != nil && t.staleIn == h.origin {
		return
	}
	t.staleIn = h.origin
	h.changed = true
	h.log.Stale(t.def.ID, reason)
}

// NoteTruncate says that the open transaction has truncated a table, which explains its new file.
func (h *History) NoteTruncate(t *Table) { t.truncatedBy = h.xid() }

// NoteCount stores, with a table's definition, the count of its unpublished changes from just before its next copy.
func (h *History) NoteCount(t *Table, count string) error {
	draft := t.revision()
	draft.note.Changes = count
	_, _, err := h.define(draft)
	return err
}

// NoteComplete stores, with a table's definition, that no transaction is left which wrote it before it was published.
func (h *History) NoteComplete(t *Table) error {
	reconciledWith := t.reconciledWith
	draft := t.revision()
	draft.note.Complete = t.note.Published
	_, _, err := h.define(draft)
	t.reconciledWith = reconciledWith
	return err
}

// newDraft starts a definition, which define makes the table's.
func (h *History) newDraft(oid uint32, name schema.Name) *Table {
	return &Table{
		def:  &schema.Table{Engine: schema.Postgres, Database: h.database, Name: name},
		note: note{Version: stored.Version, OID: oid},
	}
}

// define logs a draft, unless it is what the log has already. It returns the table that the draft was for.
func (h *History) define(draft *Table) (t *Table, changed bool, err error) {
	draft.def.Metadata, err = json.Marshal(draft.note)
	if err != nil {
		return nil, false, err
	}
	if conceal := h.rules.Conceal; conceal != nil {
		conceal(draft.def)
	}
	t = h.tables[draft.note.OID]
	if t == nil {
		t = &Table{}
		draft.def.ID = h.log.NewTableID()
		h.tables[draft.note.OID] = t
	} else {
		draft.def.ID = t.def.ID
		draft.def.Version = t.def.Version
		draft.def.Follow(t.def)
		if isSameStored(t.def, draft.def) {
			return t, false, nil
		}
	}
	t.def = draft.def
	t.note = draft.note
	t.reconciledWith = nil
	h.changed = true
	if t.def.Dropped {
		delete(h.tables, t.note.OID)
	}
	return t, true, h.log.Define(t.def)
}

// isSameStored compares the stored forms, since the log's definitions have been through them.
func isSameStored(a, b *schema.Table) bool {
	storedA, _ := json.Marshal(a)
	storedB, _ := json.Marshal(b)
	return bytes.Equal(storedA, storedB)
}

func (h *History) drop(t *Table) error {
	draft := t.revision()
	draft.def.Dropped = true
	_, _, err := h.define(draft)
	return err
}
