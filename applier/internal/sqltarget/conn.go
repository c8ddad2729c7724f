package sqltarget

import (
	"context"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Dialect reaches one database.
type Dialect interface {
	// Inspect is [applier.Database]'s.
	Inspect(ctx context.Context) (identity string, err error)
	Open(ctx context.Context) (Conn, error)
}

// Conn is one session. It never reconnects, so a statement that runs at all runs
// under the lock that the session took. Only Probe may be called concurrently.
type Conn interface {
	Traits() *Traits
	Close()
	// Lock takes a named lock for the session's life, and ends any session that holds it. A [Fencer] holds it only in its transactions.
	Lock(ctx context.Context, name string) error
	Unlock(ctx context.Context, name string) error
	// Rest is called now and then outside of a transaction, while there is nothing to write.
	Rest(ctx context.Context) error
	// Probe fails if, seen from a new connection, the server or the session is gone. Otherwise it says what the session waits for.
	Probe(ctx context.Context) (Wait, error)

	// Query returns rows as text, with NULL as the empty string.
	Query(ctx context.Context, sql string) ([][]string, error)
	// Scan streams a query's rows. The values are valid during emit.
	Scan(ctx context.Context, sql string, emit func([]schema.Value) error) error
	// Write runs the writes in order, in few round trips. Where it can tell which
	// one failed, its error is a [*WriteError]. A [Commit] runs only if all before it passed.
	Write(ctx context.Context, writes []*Write) error
	// Describe gives nil for a table that doesn't exist.
	Describe(ctx context.Context, tables ...schema.Name) ([]*Found, error)
	// Occupant gives nil unless something other than a table has the name.
	Occupant(ctx context.Context, name schema.Name) (*Occupant, error)
	Attachments(ctx context.Context, table schema.Name) (Attachments, error)
	// List returns the tables of a scope in a few queries. It may leave out one that is being rebuilt.
	List(ctx context.Context, scope Scope) ([]Listed, error)
	// Namespaces returns those that have a table of this name, as far as the user may see.
	Namespaces(ctx context.Context, local string) ([]string, error)
	// EnsureNamespace creates a namespace if it is missing. It may commit only if DDL does.
	EnsureNamespace(ctx context.Context, namespace string) error

	Literal(text string) string
	// Create makes a table with the [Mark], in one statement where DDL commits.
	Create(layout *Layout) []string
	// Digest returns an expression that fits [Traits.ShortText], and is equal for rows whose values read the same.
	Digest(values []string) string
	Alter(ctx context.Context, alteration *Alteration) (Steps, error)
	Rename(moves ...Move) []string
	Reindex(ctx context.Context, table schema.Name, drop []string, add []Index) ([]string, error)
	// UpdateFrom sets columns of a table, called t, to expressions of another, called s.
	UpdateFrom(table, other string, columns, values []string, condition string) string
	// Together makes statements pass foreign keys that would refuse some order of them.
	Together(statements []string) []string

	// GuardColumns returns a statement that is refused if the tables' columns are no longer as they were found. None is given twice.
	GuardColumns(tables []Typed) string
	TriggerSQL
	Rehearser

	Classify(err error) Cause
	// Grant returns the statement that gives the session's user a right. The refusal may be nil.
	Grant(refusal error, right Right, table schema.Name) string
}

// Fingerprinter is a Conn whose DDL commits.
type Fingerprinter interface {
	// Fingerprint returns a text that any statement of [Steps.Once] changes. It is
	// empty for a table that doesn't exist.
	Fingerprint(ctx context.Context, table schema.Name) (string, error)
}

// Fencer is a Conn that can't be found and ended between its transactions.
type Fencer interface {
	// Fence makes each later transaction fail at its start with [ErrCheckpointMoved], unless a query has a row once the locks are held.
	Fence(query string)
}

// Tracer is a Conn that puts checks off until the commit.
type Tracer interface {
	// Trace may create things under a name.
	Trace(name schema.Name) *Trace
}

// Trace tells which change a check belongs to. Its statements run within one transaction.
type Trace struct {
	Begin []string
	// Mark goes before a change. If one of that change's checks fails, the [WriteError] has the mark.
	Mark func(mark []byte) string
	// End follows [Traits.CheckNow], and leaves nothing of the trace.
	End []string
}

// Traits are the constant facts of a session.
type Traits struct {
	Types typemap.Target
	// Namespace holds the bookkeeping tables, and those of the source's default
	// namespace. It is empty if the engine has no namespaces.
	Namespace string
	// Begin starts a transaction.
	Begin []string
	// Snapshot starts one that only reads, sees one moment, and gives text as it is stored.
	Snapshot []string
	// CheckNow runs the checks that Begin put off until the commit, and CheckLater undoes it.
	CheckNow, CheckLater []string
	// AsReplica makes a [Subscriber] write as a replica until AsOrigin. Both are empty if IsReplica: the session always does.
	AsReplica, AsOrigin []string
	IsReplica           bool
	// ShortText and LongText are types that keep and compare any text exactly.
	ShortText, LongText string
	// TableOptions ends CREATE TABLE.
	TableOptions string
	// ForeignKeysAct says that the target's own foreign keys check and change rows.
	ForeignKeysAct bool
	// MaxTables is how many tables a transaction may write, or 0 for any number.
	MaxTables int
	// OneWriter says that a second connection would only wait for the first.
	OneWriter bool
	// RequiresKeys says that the server refuses to alter a table that has no primary key, and WritesNeedKeys even to write one.
	RequiresKeys, WritesNeedKeys bool
}

// Quote returns a table's name as SQL.
func (t *Traits) Quote(name schema.Name) string {
	if name.Namespace == "" {
		return t.Types.Quote(name.Local)
	}
	return t.Types.Quote(name.Namespace) + "." + t.Types.Quote(name.Local)
}

// Scope is the tables of some namespaces, or only those called Local.
type Scope struct {
	Namespaces []string
	Local      string
	// Hurried lets a listing do without the ids, if they take as long for one table as for all.
	Hurried bool
}

// Listed is what tells a table from a later one of its name. A fact that isn't known is empty.
type Listed struct {
	Name schema.Name
	// ID is another for each new table. Created stands in for it, and may also change when the table is altered.
	ID, Created string
	// Columns is a short text that changes with the names of the columns.
	Columns string
	// Files changes when PostgreSQL truncates or rewrites the table, and Types with the types of the columns.
	Files, Types string
	// Constraints counts them, on an engine that rebuilds a table to add one.
	Constraints int
}

// Found is a table as the target's catalog has it.
type Found struct {
	Columns []FoundColumn
	// Unique lists the columns of each unique index. One that an upsert can't
	// rely on, such as a partial one, lists none.
	Unique   [][]string
	Triggers bool
	// HiddenTriggers says that the user may not see whether it has any.
	HiddenTriggers bool
	Attached       Attached
	Typed          Typed
	// Parents and Children are the tables at the other end of its foreign keys.
	Parents, Children []schema.Name
	// Heirs are the tables that inherit from it, other than partitions.
	Heirs []schema.Name
	// ActsOnDelete says that a child's foreign key cascades or refuses when a row is deleted, even if the same statement puts it back.
	ActsOnDelete bool
	// RowID is the expression that tells a row from its twins, if the engine needs one.
	RowID string
	// Lenient says that SQLite's constraints replace or skip rows, unless a statement tells them to refuse.
	Lenient bool
	// Marked says that it has the [Mark].
	Marked bool
	// Unfit says why the table can't be written in transactions, if it can't.
	Unfit string
}

// Typed is what [Conn.GuardColumns] compares of a table.
type Typed struct {
	// Namespace and Table name it in the engine's own way.
	Namespace, Table string
	// Sum adds up a hash of each column.
	Sum int64
}

// FoundColumn is a column of a [Found].
type FoundColumn struct {
	typemap.Existing
	// Computed columns take no value, and Fixed ones take one only on insert.
	Computed, Fixed bool
	// Stamped is MySQL's ON UPDATE CURRENT_TIMESTAMP.
	Stamped bool
	// FillsNull says that it can't be NULL, and that the server may store another value, or skip the row, rather than refuse.
	FillsNull bool
	// Invisible says that it is a pack, or a key that rowrelay or MySQL has made up.
	Invisible bool
}

// Alteration is the difference between two layouts of one table. Its parts take
// effect in the order of its fields.
type Alteration struct {
	From, To *Layout
	Drop     []string
	Rename   []Renaming
	Retype   []Retyping
	Add      []Addition
	// Rekey says that From's key, if any, makes way for To's, if any.
	Rekey bool
	// Reorder says that the columns which stay change their order, if the engine can do that.
	Reorder bool
}

// Renaming gives a column a name that another may be giving up.
type Renaming struct{ From, To string }

// Retyping is a column with its new type.
type Retyping struct {
	Column *Column
	Using  string
}

// Addition is a new column. Default, if not empty, fills the old rows and must not remain.
type Addition struct {
	Column  *Column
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

// Cause is a kind of failure.
type Cause uint8

// The causes.
const (
	Outage    Cause = iota // passes by itself
	Denied                 // a right is missing
	Missing                // a table or a column is
	Blocked                // something of the user's depends on what DDL would change
	Taken                  // the name of a new table or namespace is
	Duplicate              // a unique key
	Orphan                 // a foreign key
	TooWide                // a row takes more than MySQL allows
	Rejected               // any other refusal
)

// Right is something that a user may be granted.
type Right uint8

// The rights.
const (
	ToWrite Right = iota
	ToCreate
	ToAlter
	ToCreateNamespace
	ToDrop
)
