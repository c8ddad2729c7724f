package dialect

import (
	"context"

	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/schema"
)

// DDL is the part of a [Conn] that makes and changes tables. Only EnsureNamespace runs its statements itself.
type DDL interface {
	// EnsureNamespace creates a namespace if it is missing. It may commit only if DDL does.
	EnsureNamespace(ctx context.Context, namespace string) error
	// Create makes a table with the [catalog.Mark], in one statement where DDL commits.
	Create(l *layout.Layout) []string
	Alter(ctx context.Context, alteration *Alteration) (Steps, error)
	Rename(moves ...Move) []string
	Reindex(ctx context.Context, table schema.Name, drop []string, add []Index) ([]string, error)
}

// DDLCommitter is a Conn on which DDL commits the open transaction, as on MySQL. Implementing it is how an engine says so:
// DDL is then run ahead of its source transaction, under a stored intent. Any other Conn must be able to roll its DDL back.
type DDLCommitter interface {
	// Fingerprint returns a text that any statement of [Steps.Once] changes. It is
	// empty for a table that doesn't exist.
	Fingerprint(ctx context.Context, table schema.Name) (string, error)
}

// Alteration is the difference between two layouts of one table. Its parts take
// effect in the order of its fields.
type Alteration struct {
	From, To *layout.Layout
	Drop     []string
	Rename   []Renaming
	Retype   []Retyping
	Add      []Addition
	// Rekey says that From's key, if any, makes way for To's, if any.
	Rekey bool
	// Reorder says that the columns which stay change their order, if the engine can do that.
	Reorder bool
}

// IsEmpty reports whether the alteration changes nothing.
func (a *Alteration) IsEmpty() bool {
	return len(a.Drop)+len(a.Rename)+len(a.Retype)+len(a.Add) == 0 && !a.Rekey && !a.Reorder
}

// Renaming gives a column a name that another may be giving up.
type Renaming struct{ From, To string }

// RenameInTurn returns renamings that work one after the other, though names are swapped.
func RenameInTurn(renames []Renaming) []Renaming {
	if len(renames) < 2 {
		return renames
	}
	var away, back []Renaming
	for _, rename := range renames {
		spare := layout.SpareColumn("renamed", rename.From)
		away = append(away, Renaming{rename.From, spare})
		back = append(back, Renaming{spare, rename.To})
	}
	return append(away, back...)
}

// Retyping is a column with its new type.
type Retyping struct {
	Column *layout.Column
	// Using, if not empty, is the expression for the new values.
	Using string
	// AnyCast says that, without Using, any way to a value of the new type will do, since a merge follows.
	AnyCast bool
}

// Addition is a new column. Default, if not empty, fills the old rows and must not remain.
type Addition struct {
	Column  *layout.Column
	Default string
}

// Steps is DDL. Where DDL commits, Once is at most one statement, and those of
// Then are harmless to repeat until rows are written.
type Steps struct{ Once, Then []string }

// Move renames a table.
type Move struct{ From, To schema.Name }

// Index is a plain index. Its parts are SQL.
type Index struct {
	Name  string
	Parts []string
}

// ReindexInTurn is [DDL.Reindex] for an engine with a statement for each index, whose name is in its table's namespace.
func ReindexInTurn(syntax *layout.Syntax, table schema.Name, drop []string, add []Index) (statements []string) {
	for _, name := range drop {
		statements = append(statements, "DROP INDEX IF EXISTS "+syntax.Quote(schema.Name{Namespace: table.Namespace, Local: name}))
	}
	for _, index := range add {
		on := syntax.Quote(table) + " (" + sqltext.List(index.Parts) + ")"
		statements = append(statements, "CREATE INDEX IF NOT EXISTS "+syntax.Types.Quote(index.Name)+" ON "+on)
	}
	return statements
}
