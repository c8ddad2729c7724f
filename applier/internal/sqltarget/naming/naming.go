// Package naming names what rowrelay keeps in a SQL target for one owner: the bookkeeping tables, spare tables and locks.
// Earlier releases use the same names, so none may change.
package naming

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// These are the bookkeeping tables.
const (
	EntriesTable     = lineage.Bookkeeping
	CheckpointsTable = layout.Prefix + "checkpoints"
)

// Role is what a spare table is for.
type Role string

// The roles.
const (
	// Staging takes a copy's rows until they are merged.
	Staging Role = "staging"
	// Saved has the values of the user's own columns during a merge.
	Saved Role = "aside"
	// Shadow is filled to take a table's place, and Replaced is that table afterwards.
	Shadow   Role = "twin"
	Replaced Role = "replaced"
	// Displaced is a table that has made way for another of its name.
	Displaced Role = "parked"
	// Trace has the marks of a [dialect.Trace].
	Trace Role = "trace"
)

// Names gives the names of one owner's bookkeeping tables, spare tables and locks.
type Names struct {
	Owner applier.Owner
	// Home is the owner's default namespace, which has its bookkeeping.
	Home string

	syntax  *layout.Syntax
	literal func(text string) string
}

// New returns an owner's names. Literal is [dialect.Statements.Literal].
func New(owner applier.Owner, home string, syntax *layout.Syntax, literal func(text string) string) *Names {
	return &Names{Owner: owner, Home: home, syntax: syntax, literal: literal}
}

// Of returns the names of another owner in the same database.
func (n *Names) Of(owner applier.Owner, home string) *Names {
	return New(owner, home, n.syntax, n.literal)
}

// Literal returns a text as SQL, for a column of the bookkeeping.
func (n *Names) Literal(text string) string { return n.literal(text) }

// FoldNamespace returns a text that is the same for all namespaces which the target takes for equal.
func (n *Names) FoldNamespace(namespace string) string { return n.syntax.Types.FoldName(namespace) }

// IsHome reports whether a namespace is the owner's default one.
func (n *Names) IsHome(namespace string) bool {
	return n.FoldNamespace(namespace) == n.FoldNamespace(n.Home)
}

// InHome returns the full name of a table in the owner's default namespace.
func (n *Names) InHome(local string) schema.Name { return schema.Name{Namespace: n.Home, Local: local} }

// EntriesOf returns the name of a namespace's table of entries.
func EntriesOf(namespace string) schema.Name {
	return schema.Name{Namespace: namespace, Local: EntriesTable}
}

// EntriesIn returns a namespace's table of entries as SQL.
func (n *Names) EntriesIn(namespace string) string { return n.syntax.Quote(EntriesOf(namespace)) }

// CheckpointsIn returns a namespace's table of checkpoints as SQL.
func (n *Names) CheckpointsIn(namespace string) string {
	return n.syntax.Quote(schema.Name{Namespace: namespace, Local: CheckpointsTable})
}

// Entries returns the home's table of entries as SQL.
func (n *Names) Entries() string { return n.EntriesIn(n.Home) }

// Checkpoints returns the home's table of checkpoints as SQL.
func (n *Names) Checkpoints() string { return n.CheckpointsIn(n.Home) }

// OwnedBy is the condition that finds the rows of the bookkeeping with a log and a target.
func (n *Names) OwnedBy(log, target string) string {
	return "log = " + n.literal(log) + " AND target = " + n.literal(target)
}

// Mine is the condition that finds the owner's checkpoint, or its entries.
func (n *Names) Mine() string { return n.OwnedBy(n.Owner.Log, n.Owner.Target) }

// Digest is a short text that stands for the owner, and for any further facts.
func (n *Names) Digest(facts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", n.Owner.Log, n.Owner.Target, facts))
	return fmt.Sprintf("%x", sum[:6])
}

// NameKey stands for a table's name in the unique index of the bookkeeping, which decides a race of two owners for one table.
func (n *Names) NameKey(table schema.Name) string {
	folded := n.syntax.Fold(table)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", folded.Namespace, folded.Local))
	return fmt.Sprintf("%x", sum[:16])
}

// Lock names the lock of the connection that moves the checkpoint.
func (n *Names) Lock() string { return layout.Prefix + n.Digest(n.Home) }

// LoaderLock names the lock of a further connection that loads copies.
func (n *Names) LoaderLock(number int) string {
	return layout.Prefix + n.Digest(n.Home, "loader", strconv.Itoa(number))
}

// Spare names a table that serves one of the owner's for a while.
func (n *Names) Spare(role Role, id schema.TableID) schema.Name {
	return n.InHome(fmt.Sprintf("%s%s_%s_%d", layout.Prefix, role, n.Digest(), id))
}

// Drop returns the statement that drops a table, if it exists.
func (n *Names) Drop(table schema.Name) string {
	return "DROP TABLE IF EXISTS " + n.syntax.Quote(table)
}

// DropSpare returns the statement that drops a spare table, if it exists.
func (n *Names) DropSpare(role Role, id schema.TableID) string { return n.Drop(n.Spare(role, id)) }

// DropSpares returns the statements that drop all that a staged copy may have.
func (n *Names) DropSpares(id schema.TableID) []string {
	return []string{n.DropSpare(Staging, id), n.DropSpare(Saved, id), n.DropSpare(Shadow, id)}
}
