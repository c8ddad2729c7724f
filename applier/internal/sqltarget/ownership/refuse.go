package ownership

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// isEarlierLog reports whether an owner has the pipeline's name, and another log, as after its data folder was lost.
func (r *Registry) isEarlierLog(other bookkeeping.OwnerInfo) bool {
	return other.Pipeline == r.names.Owner.Pipeline && other.Log != r.names.Owner.Log
}

// Refuse returns the fault of a table that another owner has, unless both share it.
func (r *Registry) Refuse(name schema.Name, claims []Claim, shared bool) (err error) {
	for _, c := range claims {
		if !c.bars(shared) {
			continue
		}
		if r.isEarlierLog(c.OwnerInfo) {
			err = c.LeftBehind(name)
			continue
		}
		cure := "give this target another namespace or table name, or remove that one"
		if r.shares {
			cure = "to share a table, create it yourself and set existing to keep for all who write it; otherwise " + cure
		}
		const ifGone = "; if its data folder is gone, run: "
		theirs := r.store.NamesOf(c.OwnerInfo)
		if c.pointer && c.hidden {
			cure += ifGone + bookkeeping.DeletePointers(theirs, c.namespace)
		} else if c.Log != r.names.Owner.Log {
			cure += ifGone + checkpoint.NewRow(theirs).Delete()
		}
		return fault.Setup(fmt.Errorf("table %s belongs to target %s of pipeline %s", name, c.Target, c.Pipeline), cure)
	}
	return err
}

// LeftBehind returns the fault of a table that the claim's owner has filled. The pipeline adds the cure.
func (c *Claim) LeftBehind(name schema.Name) error {
	whose := "target " + c.Target
	if c.Pipeline != "" {
		whose += " of pipeline " + c.Pipeline
	}
	return fault.Setup(fmt.Errorf("table %s in the target was %w: it was filled by %s", name, applier.ErrLeftBehind, whose), "")
}

func (r *Registry) checkUnclaimed(name schema.Name, shared bool) error {
	claims, err := r.ClaimsOn(name)
	if err != nil {
		return err
	}
	return r.Refuse(name, claims, shared)
}

// CheckSole refuses to stop sharing a table that another owner still shares.
func (r *Registry) CheckSole(name schema.Name) error {
	claims, err := r.AllClaimsOn(name, false)
	if err != nil {
		return err
	}
	evicted, err := r.Evict(claims, false)
	if err != nil {
		return err
	}
	if evicted {
		return r.checkUnclaimed(name, false)
	}
	return r.Refuse(name, claims, false)
}

// LostRace rolls back, and returns the refusal for a table that another owner claimed at the same time, if any.
func (r *Registry) LostRace() error {
	if err := r.store.Rollback(); err != nil {
		return err
	}
	r.store.ForgetReadable()
	for _, t := range r.store.Tables().All() {
		if err := r.checkUnclaimed(t.Name, t.Shared); err != nil {
			return failure.Blame(t.ID, err)
		}
	}
	return nil
}

// explainUnusable gives the grants for another owner's bookkeeping.
func (r *Registry) explainUnusable(err error, namespace string) error {
	entries := naming.EntriesOf(namespace)
	if r.tx.Cause(err) != dialect.Denied {
		return r.tx.Explain(err, "use", entries, dialect.ToWrite)
	}
	grant := r.tx.Engine().Grant
	grants := []string{grant(err, dialect.ToCreate, entries), grant(err, dialect.ToWrite, schema.Name{Namespace: namespace})}
	cause := fmt.Errorf("the target refuses to use the bookkeeping in %s: %s", namespace, failure.OneLine(err))
	return fault.Setup(cause, "run: "+strings.Join(slices.Compact(grants), "; "))
}
