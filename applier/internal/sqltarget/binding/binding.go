// Package binding joins a table's entry with what the target's catalog says of it now. The user may have added to any table, or
// altered it, so this decides in which types its values are written, and whether its changes may be folded or reordered.
package binding

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/applier/internal/sqltarget/triggers"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Binder looks tables up for one session.
type Binder struct {
	tx       *txn.Tx
	tables   *bookkeeping.Tables
	names    *naming.Names
	mapper   *layout.Mapper
	triggers *triggers.Decider
}

// New returns a binder for the store's tables.
func New(tx *txn.Tx, store *bookkeeping.Store, mapper *layout.Mapper, decider *triggers.Decider) *Binder {
	return &Binder{tx: tx, tables: store.Tables(), names: store.Names(), mapper: mapper, triggers: decider}
}

// Mapper returns the one that makes the layouts.
func (b *Binder) Mapper() *layout.Mapper { return b.mapper }

// Sink returns where a table's rows go for now: the table, or its staging. It reads the catalog only the first time.
func (b *Binder) Sink(t *bookkeeping.Table) (*rowbatch.Sink, error) {
	if t.Sink != nil {
		return t.Sink, nil
	}
	found, err := b.Describe(&t.Entry)
	if err == nil && !t.Staged {
		err = b.triggers.Decide(t, found)
	}
	if err != nil {
		return nil, err
	}
	to, err := b.bind(&t.Entry, found, !t.Staged)
	if err == nil && t.Staged {
		to, err = b.bindStaging(&t.Entry, to.Layout)
	}
	if err != nil {
		return nil, err
	}
	t.Sink = b.tx.NewSink(*to, t.Copy != bookkeeping.Complete)
	return t.Sink, nil
}

// Reopen gives a table a new sink, for which the catalog is read again.
func (b *Binder) Reopen(t *bookkeeping.Table) error {
	b.tx.Collect()
	t.Sink = nil
	_, err := b.Sink(t)
	return err
}

// Describe looks up the table that readers see, and asks for a copy if it is gone.
func (b *Binder) Describe(e *bookkeeping.Entry) (*catalog.Table, error) {
	found, err := b.tx.Describe(e.Name)
	if err == nil && found == nil {
		return nil, failure.NeedsCopy(failure.TableGone, e.ID)
	}
	return found, err
}

// Visible binds the table that readers see. It may lack columns.
func (b *Binder) Visible(e *bookkeeping.Entry) (*rowbatch.Destination, error) {
	return b.visible(e, false)
}

// Whole is [Binder.Visible] that asks for a copy unless the table has every column.
func (b *Binder) Whole(e *bookkeeping.Entry) (*rowbatch.Destination, error) {
	return b.visible(e, true)
}

func (b *Binder) visible(e *bookkeeping.Entry, whole bool) (*rowbatch.Destination, error) {
	found, err := b.Describe(e)
	if err != nil {
		return nil, err
	}
	return b.bind(e, found, whole)
}

// AsFound is [Binder.Visible] for a table that has been looked up.
func (b *Binder) AsFound(e *bookkeeping.Entry, found *catalog.Table) (*rowbatch.Destination, error) {
	return b.bind(e, found, false)
}

func (b *Binder) bind(e *bookkeeping.Entry, found *catalog.Table, whole bool) (*rowbatch.Destination, error) {
	layOut := b.mapper.Users
	if e.Made {
		layOut = b.mapper.Altered
	}
	l, err := layOut(e.Name, e.Visible(), found, b.TypesQuerier(e.Name))
	if err != nil {
		return nil, err
	}
	if whole && l.LacksColumn(found) {
		return nil, failure.NeedsCopy(failure.ColumnGone, e.ID)
	}
	found = l.WithoutInvisible(found)
	l.Attach(found, e.Only)
	l.ActOnChildren = slices.ContainsFunc(found.Children, func(child schema.Name) bool { return b.tables.Holder(child) == nil })

	mirrored := len(l.Columns)
	if l.KeyHash != nil {
		mirrored++
	}
	hasTriggers := found.Triggers || found.HiddenTriggers && !e.Made
	hasOtherUnique := slices.ContainsFunc(found.Unique, func(columns []string) bool { return !l.IsKey(columns) })
	canUpsert := slices.ContainsFunc(found.Unique, l.IsKey) && (e.Made && !l.HasLooseKey() || hasPlainKey(l))

	to := &rowbatch.Destination{Layout: l, Found: found, Stamped: l.Stamped(found), Extra: len(found.Columns) > mirrored}
	to.Ordered = hasTriggers || hasOtherUnique || len(found.Neighbours()) > 0
	to.Folds = canUpsert && !to.Ordered
	to.Repeats = e.Shared || l.Source.InsertsOnly
	to.Lenient = to.Repeats || b.tx.Traits().ForeignKeysAct && len(found.Parents) > 0
	return to, nil
}

// hasPlainKey reports whether upserts are safe in a user's table: no type could take
// two of its keys for one, and no other column refuses an update.
func hasPlainKey(l *layout.Layout) bool {
	unsafe := l.Where(func(p int) bool {
		column := &l.Columns[p]
		if !l.InKey(p) {
			return column.Fixed
		}
		kind := l.Source.Columns[p].Type.Kind
		return column.Computed || column.LooseKey || kind != schema.Int && kind != schema.UUID
	})
	return len(unsafe) == 0
}

// TypesQuerier returns what looks up the types of the user's columns in a table.
func (b *Binder) TypesQuerier(table schema.Name) layout.Querier {
	return func(sql string) ([][]string, error) {
		if err := b.tx.Await(); err != nil {
			return nil, err
		}
		rows, err := b.tx.Read(sql)
		if err != nil {
			return nil, fmt.Errorf("look up the types of table %s: %w", table, err)
		}
		return rows, nil
	}
}

// HasRows reports whether a table that needn't be the owner's has rows of its own.
func (b *Binder) HasRows(name schema.Name, found *catalog.Table) (bool, error) {
	hasRows, err := b.tx.HasRows(b.tx.Traits().Rows(name, b.triggers.MirrorsInheritors(found)), sqltext.True)
	return hasRows, b.tx.Explain(err, "read", name, dialect.ToWrite)
}

// RefuseMismatched refuses a table in which some column takes no value of a definition's, before a copy writes to it.
// The stream is refused only at such a value, since the next record may give the source's column a type that fits.
func (b *Binder) RefuseMismatched(l *layout.Layout, definition *schema.Table) error {
	mismatched := l.Where(func(p int) bool {
		column := &l.Columns[p]
		source := l.Source.Columns[p]
		now := definition.Position(source.ID)
		isWritten := !column.Computed && !source.Withheld
		return column.Mismatch != nil && isWritten && now >= 0 && definition.Columns[now].Type.Native == source.Type.Native
	})
	if len(mismatched) == 0 {
		return nil
	}
	hasRows, err := b.tx.HasRows(l.SQL, sqltext.True)
	if err != nil {
		return b.tx.Explain(err, "read", l.Name, dialect.ToWrite)
	}
	var causes, retyped, clauses []string
	for _, p := range mismatched {
		column := &l.Columns[p]
		columnType, more := l.Types().Replacement(l.Mapped(p), column.Existing, hasRows)
		causes = append(causes, column.Mismatch.Error())
		clauses = append(clauses, more...)
		retyped = append(retyped, column.Name+" as "+columnType)
	}
	cause := fmt.Errorf("the target can't hold table %s: %s", definition.Name, strings.Join(causes, "; "))
	if len(clauses) == 0 {
		return fault.Refused(cause, "make the table anew with "+sqltext.List(retyped))
	}
	return fault.Refused(cause, "run: ALTER TABLE "+b.tx.Traits().Quote(l.Name)+" "+sqltext.List(clauses))
}
