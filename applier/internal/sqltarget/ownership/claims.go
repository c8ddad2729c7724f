// Package ownership keeps two owners from writing one table. It finds other owners' claims on a table in the bookkeeping of
// any namespace, refuses a table that is taken, takes tables over from an earlier log, and gives an owner's tables up.
package ownership

import (
	"encoding/json"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/checkpoint"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/txn"
	"rowrelay/schema"
)

// Registry is one owner's view of the others.
type Registry struct {
	tx    *txn.Tx
	store *bookkeeping.Store
	names *naming.Names
	// shares says that the owner would share the tables that the user made.
	shares bool
	// survey is made when it is first needed.
	survey *survey
}

// New returns the view of the store's owner.
func New(tx *txn.Tx, store *bookkeeping.Store, existing applier.Existing) *Registry {
	return &Registry{tx: tx, store: store, names: store.Names(), shares: existing == applier.Keep}
}

// Claim is another owner's row for a table.
type Claim struct {
	bookkeeping.OwnerInfo
	// Live says that the owner hasn't given the table up.
	Live bool

	// hidden says that the owner is only taken not to have, since the user may not read its home.
	hidden bool
	// The row lies in namespace, where condition finds it.
	namespace, condition string
	pointer, shared      bool
}

// bars reports whether the claim keeps out an owner who would, or wouldn't, share the table.
func (c *Claim) bars(shared bool) bool { return c.Live && (!c.shared || !shared) }

// Describes reports whether a table is the one that the claim's owner filled, rather than one that the user has made in its place.
func (c *Claim) Describes(found *catalog.Table) bool {
	if c.Entry == nil || c.Entry.Definition == nil || c.Entry.Shared {
		return false
	}
	if c.Entry.Marked {
		return found.Marked
	}
	for _, column := range c.Columns {
		if !slices.ContainsFunc(found.Columns, func(has catalog.Column) bool { return has.Existing == column }) {
			return false
		}
	}
	return true
}

// AnyLive reports whether some owner still has the table.
func AnyLive(claims []Claim) bool {
	return slices.ContainsFunc(claims, func(c Claim) bool { return c.Live })
}

func (r *Registry) sameOwner(a, b bookkeeping.OwnerInfo) bool {
	return a.Log == b.Log && a.Target == b.Target && r.names.FoldNamespace(a.Home) == r.names.FoldNamespace(b.Home)
}

// releasedKey differs from the name's own key, or earlier releases would take the table for owned.
func (r *Registry) releasedKey(name schema.Name) string {
	return bookkeeping.ReleasedLog + " " + r.names.NameKey(name)
}

// ClaimsOn returns other owners' rows for a table. It looks in the table's namespace,
// in the owner's home, in any further namespaces, and in the homes that pointer rows name.
func (r *Registry) ClaimsOn(name schema.Name, further ...string) (claims []Claim, err error) {
	namespaces := append([]string{r.names.Home, name.Namespace}, further...)
	denied := map[string]bool{}
	for i := 0; i < len(namespaces); i++ {
		folded := r.names.FoldNamespace(namespaces[i])
		if _, seen := denied[folded]; seen {
			continue
		}
		found, err := r.claimsIn(namespaces[i], name)
		if r.tx.UnlessRefusal(err) != nil {
			return nil, err
		}
		denied[folded] = r.tx.Cause(err) == dialect.Denied
		for _, c := range found {
			claims = append(claims, c)
			namespaces = append(namespaces, c.Home)
		}
	}
	// A pointer row is only as good as the entry behind it, which an earlier release may have deleted.
	for i, c := range claims {
		if c.pointer {
			backs := func(other Claim) bool {
				return !other.pointer && other.Live && r.sameOwner(other.OwnerInfo, c.OwnerInfo)
			}
			claims[i].hidden = denied[r.names.FoldNamespace(c.Home)]
			claims[i].Live = claims[i].hidden || slices.ContainsFunc(claims, backs)
		}
	}
	return claims, nil
}

func (r *Registry) claimsIn(namespace string, name schema.Name) (claims []Claim, err error) {
	n := r.names
	if err := r.store.CheckReadable(namespace); err != nil {
		return nil, err
	}
	rows, err := r.tx.Query(fmt.Sprintf("SELECT log, target, table_id, sole, state FROM %s WHERE place IN (%s, %s)",
		n.EntriesIn(namespace), n.Literal(n.NameKey(name)), n.Literal(r.releasedKey(name))))
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		log, target := row[0], row[1]
		state := []byte(row[4])
		released := log == bookkeeping.ReleasedLog
		c := Claim{
			namespace: namespace, condition: n.OwnedBy(log, target) + " AND table_id = " + row[2],
			pointer: log == bookkeeping.PointerLog, shared: row[3] == "",
		}
		isEntry := !c.pointer && !released
		// A state that can't be read leaves a claim with no entry, which nobody inherits.
		if isEntry {
			c.OwnerInfo = bookkeeping.OwnerInfo{Log: log, Target: target, Home: namespace}
			_ = json.Unmarshal(state, &c.Entry)
		} else {
			_ = json.Unmarshal(state, &c.OwnerInfo)
		}
		if !released && r.sameOwner(c.OwnerInfo, r.store.Info()) {
			continue
		}
		if isEntry {
			if err := r.findOwner(&c); err != nil {
				return nil, err
			}
		}
		claims = append(claims, c)
	}
	return claims, nil
}

// findOwner completes the claim of an entry. One whose checkpoint was deleted is given up.
func (r *Registry) findOwner(c *Claim) error {
	rows, err := r.tx.TryQuery("SELECT pipeline FROM " + r.names.CheckpointsIn(c.Home) + " WHERE " + r.names.OwnedBy(c.Log, c.Target))
	if r.tx.UnlessRefusal(err) != nil {
		return err
	}
	c.hidden = r.tx.Cause(err) == dialect.Denied
	c.Live = c.hidden || len(rows) > 0
	if len(rows) > 0 {
		c.Pipeline = rows[0][0]
	}
	return nil
}

// DeleteLapsed deletes those of some claims that are no longer live, with the staging of their owners.
func (r *Registry) DeleteLapsed(claims []Claim) error {
	return r.delete(slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool { return c.Live }))
}

func (r *Registry) delete(claims []Claim) error {
	for _, c := range claims {
		if c.Entry != nil && c.Entry.Staged && !c.Live {
			if err := r.store.ExecRepeatable(r.store.NamesOf(c.OwnerInfo).DropSpares(c.Entry.ID)...); err != nil {
				return r.explainUnusable(err, c.Home)
			}
		}
	}
	for _, c := range claims {
		statements := []string{"DELETE FROM " + r.names.EntriesIn(c.namespace) + " WHERE " + c.condition}
		if c.Live && !c.pointer {
			statements = append(statements, checkpoint.NewRow(r.store.NamesOf(c.OwnerInfo)).Interrupt())
		}
		if err := r.tx.Exec(statements...); err != nil {
			return r.explainUnusable(err, c.namespace)
		}
	}
	return nil
}

// FreeName takes a name at which there is no table from those who had one there.
func (r *Registry) FreeName(name schema.Name) error {
	if err := r.store.EnsureNamespaceOf(name); err != nil {
		return err
	}
	if err := r.store.TryPreparePointer(name); err != nil {
		return err
	}
	claims, err := r.ClaimsOn(name)
	if err != nil || len(claims) == 0 {
		return err
	}
	// An owner stores its rows only once it has made the table, so that is looked for after them.
	found, err := r.tx.Describe(name)
	if err != nil {
		return err
	}
	if found != nil || slices.ContainsFunc(claims, func(c Claim) bool { return c.hidden }) {
		return r.Refuse(name, claims, false)
	}
	return r.delete(claims)
}
