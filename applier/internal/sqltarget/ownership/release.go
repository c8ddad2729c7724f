package ownership

import (
	"errors"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/lineagestore"
	"rowrelay/applier/internal/sqltarget/naming"
)

// Release gives up the owner's tables, whatever the fence, and commits.
func (r *Registry) Release() error {
	found, err := r.tx.Describe(r.names.InHome(naming.CheckpointsTable))
	if found == nil {
		return err
	}
	if err := r.giveUp(); err != nil {
		return err
	}
	if err := r.tx.Exec(r.deleteEviction()); err != nil {
		return err
	}
	return r.tx.CommitPlain()
}

// giveUp ends the owner's sessions, drops its staging, and leaves a released row in place of each entry. The caller commits.
func (r *Registry) giveUp() error {
	if err := r.store.Lock(); err != nil {
		return err
	}
	if err := lineagestore.New(r.tx, r.store).Delete(); err != nil {
		return err
	}
	err := r.store.Load()
	if errors.Is(err, checkpoint.ErrTakenOver) {
		return nil // there is no checkpoint
	}
	if err != nil {
		return err
	}
	if err := r.store.EvictLoaders(); err != nil {
		return err
	}
	tables := r.store.Tables().All()
	for _, t := range tables {
		if err := r.tidyUp(t); err != nil {
			return err
		}
	}
	statements := r.store.DeleteAll()
	for namespace := range r.store.OutsideHome() {
		err := r.store.CheckWritable(namespace)
		if err == nil {
			statements = append(statements, bookkeeping.DeletePointers(r.names, namespace))
		} else if !r.tx.IsRefusal(err) {
			return err
		}
	}
	for _, t := range tables {
		release, err := r.markReleased(t)
		if err != nil {
			return err
		}
		statements = append(statements, release...)
	}
	r.tx.Enqueue(statements...)
	return r.tx.Sync()
}

// tidyUp drops a table's staging, and runs its pending DDL, unless the table is gone.
func (r *Registry) tidyUp(t *bookkeeping.Table) error {
	statements := t.PendingDDL
	if t.Staged {
		statements = slices.Concat(statements, r.names.DropSpares(t.ID))
	}
	for _, sql := range statements {
		err := r.tx.TryExec(sql)
		if err != nil && r.tx.Cause(err) != dialect.Missing {
			return r.tx.Explain(err, "tidy up after", t.Name, dialect.ToAlter)
		}
	}
	return nil
}

// markReleased returns the statements that tell a table's next owner what it is. The
// rows of a shared table are partly others', so nobody inherits that.
func (r *Registry) markReleased(t *bookkeeping.Table) ([]string, error) {
	if t.Shared || t.Displaced {
		return nil, nil
	}
	last := r.store.Info()
	last.Entry = &bookkeeping.Entry{ID: t.ID, Definition: t.Visible(), Name: t.Name, Made: t.Made, Marked: t.Marked, Indexes: t.Indexes}
	if t.Made && !t.Marked {
		found, err := r.tx.Describe(t.Name)
		if found == nil {
			return nil, err
		}
		for _, column := range found.Columns {
			last.Columns = append(last.Columns, column.Existing)
		}
	}
	namespace := r.names.Home
	if r.store.HasPointersIn(t.Name.Namespace) {
		namespace = t.Name.Namespace
	}
	row := bookkeeping.Row{Log: bookkeeping.ReleasedLog, Target: r.names.NameKey(t.Name), Name: t.Name, NameKey: r.releasedKey(t.Name)}
	return []string{
		"DELETE FROM " + r.names.EntriesIn(namespace) + " WHERE " + r.names.OwnedBy(row.Log, row.Target),
		r.store.Insert(namespace, row, bookkeeping.Encode(last)),
	}, nil
}
