package staging

import (
	"fmt"
	"slices"
	"time"

	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/triggers"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/internal/fault"
)

// minRetry is the least time between tries of a merge that a foreign key refused.
const minRetry = 2 * time.Second

// Merger merges the copies that have ended in staging.
type Merger struct {
	tx       *txn.Tx
	store    *bookkeeping.Store
	tables   *bookkeeping.Tables
	names    *naming.Names
	triggers *triggers.Decider
	binder   *binding.Binder
	editor   *ddl.Editor
	feed     ddl.Feed

	// blocked is why copies can't be merged yet, and retryAt when to try again.
	blocked error
	retryAt time.Time
}

// NewMerger returns a merger of the store's tables.
func NewMerger(c Config) *Merger {
	return &Merger{
		tx: c.Tx, store: c.Store, tables: c.Store.Tables(), names: c.Store.Names(),
		triggers: c.Triggers, binder: c.Binder, editor: c.Editor, feed: c.Feed,
	}
}

// Blocked returns why some copy waits in staging, or nil if none does.
func (m *Merger) Blocked() error { return m.blocked }

// RetryAt returns when a copy that is blocked should be tried again.
func (m *Merger) RetryAt() time.Time { return m.retryAt }

// Reset forgets that any copy is blocked, when the feed starts again.
func (m *Merger) Reset() { m.blocked = nil }

// ended is a table whose copy has ended in staging, with the visible table as it was before the merge.
type ended struct {
	*bookkeeping.Table
	visible *rowbatch.Destination
}

// MergeEnded merges the copies that have ended, each in a transaction of its own. Those that the target's
// foreign keys tie together go in one statement, and wait in staging until that passes.
func (m *Merger) MergeEnded() error {
	isNotDue := func(t *bookkeeping.Table) bool { return t.Copy != bookkeeping.Ended || m.feed.LeavesOut(t.ID) }
	tables := slices.DeleteFunc(m.tables.All(), isNotDue)
	started := time.Now()
	if len(tables) > 0 && m.blocked != nil && started.Before(m.retryAt) && !m.tables.AnyChanged() {
		return nil
	}
	m.blocked = nil
	var due []ended
	for _, t := range tables {
		visible, err := m.binder.Visible(&t.Entry)
		if err == nil {
			err = binding.CheckRequirements(&t.Entry, visible.Layout)
		}
		if err != nil {
			return failure.Blame(t.ID, err)
		}
		due = append(due, ended{t, visible})
	}
	for len(due) > 0 {
		var group []ended
		group, due = m.splitTied(due)
		err := m.merge(group)
		if m.tx.Cause(err) == dialect.Orphan {
			m.block(group[0].Table, err)
			err = m.abandon(due)
		}
		if err != nil {
			return failure.Blame(group[0].ID, m.explain(err, group))
		}
	}
	m.retryAt = time.Now().Add(max(minRetry, 10*time.Since(started)))
	return nil
}

func (m *Merger) block(t *bookkeeping.Table, refusal error) {
	cause := fmt.Errorf("the copy of table %s waits for a foreign key of the target: %s", t.Definition.Name, failure.OneLine(refusal))
	const cure = "it goes on once the other table is copied; if that isn't mirrored, add or delete the rows there"
	m.blocked = failure.Blame(t.ID, fault.Refused(cause, cure))
	t.Warn(m.feed, ddl.MergeWarning, m.blocked.Error())
}

// abandon goes back to the last commit, and gives the copies that are still to be merged their reloaded entries.
func (m *Merger) abandon(rest []ended) error {
	if err := m.store.Abandon(); err != nil {
		return err
	}
	for i := range rest {
		rest[i].Table = m.tables.Get(rest[i].ID)
	}
	return nil
}

func (m *Merger) explain(err error, group []ended) error {
	t := group[0]
	if m.tx.Cause(err) == dialect.Missing {
		return failure.ChangedInTarget(t.Definition, err)
	}
	if !m.editor.RefusesRows(err) {
		return m.tx.Explain(err, "merge the copy into", t.Name, dialect.ToWrite)
	}
	cure := "change the target so that it takes the rows"
	if m.tx.Cause(err) == dialect.Duplicate && slices.ContainsFunc(group, func(t ended) bool { return t.visible.Found.ActsOnDelete }) {
		cure += "; if values have only moved between rows, make that constraint DEFERRABLE"
	}
	return fault.Refused(fmt.Errorf("the target refuses the copy of table %s: %s", t.Definition.Name, failure.OneLine(err)), cure)
}

// splitTied splits off the first copy, with all that foreign keys lead to from it.
func (m *Merger) splitTied(due []ended) (group, rest []ended) {
	group, rest = due[:1:1], due[1:]
	for i := 0; i < len(group) && m.tx.Traits().ForeignKeysAct; i++ {
		for _, name := range group[i].visible.Found.Neighbours() {
			at := slices.IndexFunc(rest, func(t ended) bool { return t.Table == m.tables.Holder(name) })
			if at >= 0 {
				group = append(group, rest[at])
				rest = slices.Delete(rest, at, at+1)
			}
		}
	}
	return group, rest
}

// method is how a merge changes the rows that differ.
type method uint8

const (
	byUpdate method = iota
	// byReinsert deletes them and inserts them again, so that their unique values aren't in each other's way.
	byReinsert
)

// merge changes only the rows that differ.
func (m *Merger) merge(group []ended) error {
	err := m.mergeBy(group, byUpdate)
	if m.tx.Cause(err) != dialect.Duplicate {
		return err
	}
	if err := m.abandon(group); err != nil {
		return err
	}
	return m.mergeBy(group, byReinsert)
}

func (m *Merger) mergeBy(group []ended, how method) error {
	guards := m.tx.Guards()
	// Those that are written as a replica writes go first, since no foreign key checks them.
	var unchecked, checked []string
	var columns []catalog.ColumnSum
	tied := false
	for _, t := range group {
		if err := m.triggers.DecideForCopy(t.Table); err != nil {
			return failure.Blame(t.ID, err)
		}
		shaped, err := m.reshape(t)
		if m.tx.Cause(err) != dialect.Duplicate { // which another try may get past
			err = m.tx.Explain(err, "alter", t.Name, dialect.ToAlter)
		}
		if shaped.done || err != nil {
			return failure.Blame(t.ID, err)
		}
		visible, err := m.binder.Whole(&t.Entry)
		if err != nil {
			return failure.Blame(t.ID, err)
		}
		statements, err := m.plan(t.Table, visible, shaped, how)
		if err != nil {
			return failure.Blame(t.ID, err)
		}
		columns = append(columns, visible.Layout.ColumnSum)
		if guards.Replicates(t.Name) {
			unchecked = append(unchecked, statements...)
			continue
		}
		checked = append(checked, statements...)
		tied = tied || len(t.visible.Found.Neighbours()) > 0
	}
	if tied {
		checked = m.tx.Engine().Together(checked)
	}
	if err := m.tx.Exec(slices.Concat(m.tx.Traits().CheckNow, guards.AsReplica(unchecked...), checked)...); err != nil {
		return err
	}
	if err := m.tx.GuardColumns(columns); err != nil {
		return err
	}
	for _, t := range group {
		if err := m.endMerge(t.Table); err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	return m.store.Commit()
}

// plan returns the statements for a table that has its new definition. It first
// saves the user's values, if a row that stays may be deleted and inserted again.
func (m *Merger) plan(t *bookkeeping.Table, visible *rowbatch.Destination, shaped reshaped, how method) ([]string, error) {
	l := visible.Layout
	staged, err := m.binder.Staging(&t.Entry, l)
	if err != nil {
		return nil, err
	}
	p := pair{engine: m.tx.Engine(), visible: l, staged: staged, saved: shaped.saved}
	if shaped.emptied {
		return p.insertAll(), nil
	}
	deleteCascades := visible.Found.ActsOnDelete
	if guards := m.tx.Guards(); guards.Replicates(t.Name) {
		deleteCascades = guards.KeysAct(t.Name)
	}
	if deleteCascades {
		how = byUpdate
	}
	hasFixed := len(l.Where(func(p int) bool { return l.Columns[p].Fixed && !l.InKey(p) })) > 0
	mayReinsert := how == byReinsert || hasFixed || len(l.Source.Key) == 0 || t.Pairings != nil
	if !t.Shared && visible.Extra && mayReinsert {
		p.saved, err = m.saveOwnValues(t)
		if err != nil {
			return nil, err
		}
	}
	return m.statements(t, p, how), nil
}

// statements makes a table equal to its staging. One that is shared only gets the staged rows.
func (m *Merger) statements(t *bookkeeping.Table, p pair, how method) []string {
	hasKey := len(p.visible.Source.Key) > 0
	switch {
	case hasKey && t.Shared:
		return p.upsert()
	case hasKey:
		return p.makeEqual(how)
	case t.Shared && t.Filled:
		m.store.Note(t, "it has no key and existing is keep, so a new copy only added the rows that had no equal")
		return p.insertUnless(p.compare().row)
	case t.Shared:
		return p.insertAll()
	}
	return append([]string{"DELETE FROM " + p.visible.SQL}, p.insertAll()...)
}

func (m *Merger) endMerge(t *bookkeeping.Table) error {
	if err := m.editor.Change(t.Name, dialect.Steps{Then: m.names.DropSpares(t.ID)}, merged(t.Entry)); err != nil {
		return m.tx.Explain(err, "drop the staging of", t.Name, dialect.ToAlter)
	}
	t.Warn(m.feed, ddl.MergeWarning, "")
	return nil
}

// merged returns an entry as it is after the merge.
func merged(e bookkeeping.Entry) bookkeeping.Entry {
	e.OldDefinition = nil
	e.Pairings = nil
	e.Checked = nil
	e.Copy = bookkeeping.Complete
	e.Staged = false
	e.Filled = true
	return e
}
