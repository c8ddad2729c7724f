package ownership

import (
	"context"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// mayEvict reports whether the owner may make another give up its tables.
func (r *Registry) mayEvict(other bookkeeping.OwnerInfo) bool {
	owner := r.names.Owner
	if other.Log == owner.Log && other.Target == owner.Target {
		return true // it is this very target, from when it had another default namespace
	}
	return owner.TakesOver && r.isEarlierLog(other)
}

// Evict makes those owners give up all their tables who bar the way, and whom this one may end.
// That takes a commit, so in the middle of a source transaction it fails with [txn.ErrReplay] when it is done.
func (r *Registry) Evict(claims []Claim, shared bool) (evicted bool, err error) {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return !c.bars(shared) || !r.mayEvict(c.OwnerInfo) })
	if len(claims) == 0 {
		return false, nil
	}
	replay := r.store.Progress().IsMidTransaction()
	if replay {
		if err := r.store.Abandon(); err != nil {
			return false, err
		}
	}
	if err := r.store.Commit(); err != nil {
		return false, err
	}
	for _, c := range claims {
		store, tx := r.store.Of(c.OwnerInfo)
		if err := New(tx, store, "").yieldTo(r.store.Info()); err != nil {
			return false, err
		}
	}
	r.survey = nil
	if replay {
		return true, txn.ErrReplay
	}
	return true, nil
}

// TakeOver evicts the pipeline's earlier log that had a table of this name, if the user allows that.
func (r *Registry) TakeOver(name schema.Name) error {
	if !r.names.Owner.TakesOver {
		return nil
	}
	claims, err := r.ClaimsOn(name)
	if err != nil {
		return err
	}
	_, err = r.Evict(claims, false)
	return err
}

// yieldTo gives up the owner's tables for good. A process that still runs its log is
// turned away first, so that it can't come back between the steps.
func (r *Registry) yieldTo(successor bookkeeping.OwnerInfo) error {
	n := r.names
	statements := []string{r.deleteEviction()}
	if successor.Log != n.Owner.Log {
		row := bookkeeping.Row{Log: bookkeeping.EvictedLog, Target: n.Digest(), NameKey: bookkeeping.EvictedLog + " " + n.Digest()}
		statements = append(statements, r.store.Insert(n.Home, row, bookkeeping.Encode(successor)))
	}
	if err := r.tx.Exec(statements...); err != nil {
		return r.explainUnusable(err, n.Home)
	}
	if err := r.tx.CommitPlain(); err != nil {
		return err
	}
	if err := r.giveUp(); err != nil {
		return r.explainUnusable(err, n.Home)
	}
	if err := r.tx.CommitPlain(); err != nil {
		return err
	}
	return r.tx.Do(func(ctx context.Context, conn dialect.Conn) error { return conn.Unlock(ctx, n.Lock()) })
}

// deleteEviction returns the statement that deletes the row which turns the owner away.
func (r *Registry) deleteEviction() string {
	return "DELETE FROM " + r.names.Entries() + " WHERE " + r.names.OwnedBy(bookkeeping.EvictedLog, r.names.Digest())
}
