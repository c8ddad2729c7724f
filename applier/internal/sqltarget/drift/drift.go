// Package drift finds the tables that no longer have what they were given, since they were dropped, replaced, truncated
// or altered in the target. It compares the [catalog.Identity] in each entry with the one that the catalog lists now.
package drift

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// vanished differs from every table's identity.
var vanished = catalog.Identity{ID: "none", Created: "never"}

// loss is why a table no longer has what it was given.
type loss string

const (
	tableGone     loss = failure.TableGone
	tableReplaced loss = "the table was replaced in the target"
	tableEmptied  loss = "the table was truncated in the target"
	columnGone    loss = failure.ColumnGone
)

// manyTables is the number beyond which a look at one table must not cost as much as one at all.
const manyTables = 200

// identities are those that the catalog lists under the names of some entries.
type identities map[schema.TableID]catalog.Identity

// doubts reports whether it takes a table's description, and its whole entry, to tell if it has lost anything.
func (present identities) doubts(e *bookkeeping.Entry) bool {
	now, listed := present[e.ID]
	return !listed || !e.Identity.Differs(now) && now.Columns != e.Identity.Columns
}

// Detector looks at one owner's tables.
type Detector struct {
	tx     *txn.Tx
	store  *bookkeeping.Store
	tables *bookkeeping.Tables
	binder *binding.Binder
}

// New returns a detector for the store's tables.
func New(tx *txn.Tx, store *bookkeeping.Store, binder *binding.Binder) *Detector {
	return &Detector{tx: tx, store: store, tables: store.Tables(), binder: binder}
}

// Check asks for a copy of each table that has lost what it was given, but for stale ones. Of the others, the next
// commit stores what has changed. It returns how long the catalog took to list them.
func (d *Detector) Check(stale func(schema.TableID) bool) (listing time.Duration, err error) {
	if err := d.tx.Await(); err != nil {
		return 0, err
	}
	started := time.Now()
	var entries []*bookkeeping.Entry
	for _, t := range d.tables.All() {
		if !t.Dropped && !stale(t.ID) {
			entries = append(entries, &t.Entry)
		}
	}
	present, err := d.list(entries...)
	if err != nil {
		return 0, err
	}
	listing = time.Since(started)
	losses, err := d.losses(present, entries...)
	if err != nil {
		return listing, err
	}
	lost := map[loss][]schema.TableID{}
	for _, e := range entries {
		now, listed := present[e.ID]
		if how := losses[e.ID]; how != "" {
			lost[how] = append(lost[how], e.ID)
		} else if listed && now.Or(e.Identity) != e.Identity {
			e.Identity = now.Or(e.Identity)
			d.tables.MarkUnsaved(e.ID)
		}
	}
	for _, how := range []loss{tableGone, tableReplaced, tableEmptied, columnGone} {
		if lost[how] != nil {
			return listing, failure.NeedsCopy(string(how), lost[how]...)
		}
	}
	return listing, nil
}

// HasLost reports whether one table has lost what it was given.
func (d *Detector) HasLost(t *bookkeeping.Table) (bool, error) {
	present, err := d.list(&t.Entry)
	if err != nil {
		return false, err
	}
	losses, err := d.losses(present, &t.Entry)
	return losses[t.ID] != "", err
}

// Accept makes the table that is there now the one that an entry means.
func (d *Detector) Accept(t *bookkeeping.Table) error {
	present, err := d.list(&t.Entry)
	if err != nil {
		return err
	}
	t.Identity = cmp.Or(present[t.ID], vanished)
	d.tables.MarkUnsaved(t.ID)
	return nil
}

func (d *Detector) list(entries ...*bookkeeping.Entry) (identities, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	namespaces := map[string]bool{}
	for _, e := range entries {
		namespaces[e.Name.Namespace] = true
	}
	scope := catalog.Scope{Namespaces: slices.Sorted(maps.Keys(namespaces))}
	if len(entries) == 1 {
		scope.Local = entries[0].Name.Local
		scope.Hurried = d.tables.Len() > manyTables
	}
	listed, err := connection.Call(d.tx.Conn, func(ctx context.Context, conn dialect.Conn) ([]catalog.Listing, error) {
		return conn.List(ctx, scope)
	})
	if err != nil {
		return nil, err
	}
	fold := d.tx.Traits().Fold
	byName := make(map[schema.Name]catalog.Identity, len(listed))
	for _, table := range listed {
		byName[fold(table.Name)] = table.Identity
	}
	present := make(identities, len(entries))
	for _, e := range entries {
		if now, exists := byName[fold(e.Name)]; exists {
			present[e.ID] = now
		}
	}
	return present, nil
}

// losses compares entries with the present identities. A table that has lost nothing has the empty loss.
func (d *Detector) losses(present identities, entries ...*bookkeeping.Entry) (losses map[schema.TableID]loss, err error) {
	losses = map[schema.TableID]loss{}
	var doubted []*bookkeeping.Entry
	var names []schema.Name
	for _, e := range entries {
		if present.doubts(e) {
			doubted = append(doubted, e)
			names = append(names, e.Name)
			continue
		}
		losses[e.ID], err = d.lossByIdentity(e, present[e.ID])
		if err != nil {
			return nil, err
		}
	}
	if doubted == nil {
		return losses, nil
	}
	all, err := d.tx.DescribeAll(names...)
	if err != nil {
		return nil, err
	}
	for i, e := range doubted {
		losses[e.ID], err = d.lossByDescription(e, all[i])
		if err != nil {
			return nil, err
		}
	}
	return losses, nil
}

func (d *Detector) lossByIdentity(e *bookkeeping.Entry, now catalog.Identity) (loss, error) {
	replaced, err := d.isReplaced(e, now)
	if err != nil || replaced {
		return tableReplaced, err
	}
	// A table gets new files from ALTER TABLE too, but then a type has changed.
	if known := e.Identity; known.Files == "" || known.Files == now.Files || known.Types != now.Types {
		return "", nil
	}
	emptied, err := connection.Call(d.tx.Conn, func(ctx context.Context, conn dialect.Conn) (bool, error) {
		return conn.WasTruncated(ctx, e.Name)
	})
	if err != nil || !emptied {
		return "", err
	}
	return tableEmptied, nil
}

// isReplaced tells another table from one that the server has rebuilt to give it a constraint, as MySQL does. That one has the same
// columns, more constraints, and still its rows. A new copy of it would be needless, and would hide a refused change in a merge.
func (d *Detector) isReplaced(e *bookkeeping.Entry, now catalog.Identity) (bool, error) {
	known := e.Identity
	if !known.Differs(now) {
		return false, nil
	}
	if now.Columns != known.Columns || now.Constraints <= known.Constraints {
		return true, nil
	}
	rows, err := d.tx.Read("SELECT 1 FROM " + d.tx.Traits().Quote(e.Name) + " LIMIT 1")
	return len(rows) == 0, err
}

func (d *Detector) lossByDescription(e *bookkeeping.Entry, found *catalog.Table) (loss, error) {
	if found == nil {
		return tableGone, nil
	}
	if !e.Made { // the user may have changed a column ahead of the source
		return "", nil
	}
	l, err := d.binder.Mapper().Own(e.Name, e.Visible())
	if err != nil {
		return "", failure.Blame(e.ID, err)
	}
	if l.LacksColumn(found) {
		return columnGone, nil
	}
	return "", nil
}
