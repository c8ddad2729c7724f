// Package dialect is the contract between package sqltarget and an engine. A new SQL target implements [Dialect] and [Conn] in a
// folder of its own, embeds [Standard] for the statements that it spells as most do, and gives its mapping of types
// in Conn.Traits().Syntax.Types.
//
// The optional interfaces are found by type assertion, so a missing one is no compile error. An engine needs
//
//   - [DDLCommitter] if DDL commits the open transaction; without it, a crash could split a schema change from its checkpoint,
//   - [Fencer] if another session can't find and end this one between transactions, as behind a pooler,
//   - [Deadlocker] if a read can lose a deadlock to the drop of its table's namespace,
//   - [Tracer] if constraints are checked only at the commit,
//   - [Subscriber] if a session can write with ordinary triggers and foreign keys off,
//   - [TriggerFinder] if a user may be unable to list a table's triggers,
//   - [Referrer] if foreign keys hold for the rows that rowrelay writes,
//   - [Collator] if a check may have no [StandIn] to show which texts a unique index takes for equal,
//   - [SettingsChecker] if a setting of the server's can keep every table from being mirrored,
//   - [Commenter] if a user with no right to a table can read its comment, which then carries the lineage,
//   - [rowrelay/applier.Limited] if the server limits connections,
//   - and [Peeker], on the Dialect, if Open would change something, such as making a file.
package dialect

import (
	"context"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// Dialect reaches one database.
type Dialect interface {
	// Inspect is [applier.Database]'s.
	Inspect(ctx context.Context) (identity string, err error)
	Open(ctx context.Context) (Conn, error)
}

// Peeker is a Dialect whose Open would change something, such as making a file.
type Peeker interface {
	Peek(ctx context.Context) (Conn, error)
}

// Conn is one session of the server's. It never reconnects, so a statement that runs at all runs
// under the lock that the session took. Only Probe may be called concurrently.
type Conn interface {
	Traits() *Traits
	Close()

	// Lock takes a named lock for the session's life, and ends any session that holds it. A [Fencer] holds it only in its transactions.
	Lock(ctx context.Context, name string) error
	Unlock(ctx context.Context, name string) error
	// Idle is called now and then outside of a transaction, while there is nothing to write.
	Idle(ctx context.Context) error
	// Probe fails if, seen from a new connection, the server or the session is gone. Otherwise it says what the session waits for.
	Probe(ctx context.Context) (Wait, error)

	// Query returns rows as text, with NULL as the empty string.
	Query(ctx context.Context, sql string) ([][]string, error)
	// Scan streams a query's rows. The values are valid during emit.
	Scan(ctx context.Context, sql string, emit func([]schema.Value) error) error
	// Write runs the writes in order, in few round trips. Where it can tell which one failed,
	// its error is a [*rowbatch.WriteError]. A [rowbatch.Commit] runs only if all before it passed.
	Write(ctx context.Context, writes []*rowbatch.Write) error

	// Classify says which kind of failure an error of the connection's is.
	Classify(err error) Cause
	// Grant returns the statement that gives the session's user a right. The refusal may be nil.
	Grant(refusal error, right Right, table schema.Name) string

	Catalog
	DDL
	Statements
	Rehearser
}

// Catalog is the part of a [Conn] that reads what the database has.
type Catalog interface {
	// Describe gives nil for a table that doesn't exist.
	Describe(ctx context.Context, tables ...schema.Name) ([]*catalog.Table, error)
	// Occupant gives nil unless something other than a table has the name.
	Occupant(ctx context.Context, name schema.Name) (*catalog.Occupant, error)
	Attachments(ctx context.Context, table schema.Name) (catalog.Attachments, error)
	// List returns the tables of a scope in a few queries. It may leave out one that is being rebuilt.
	List(ctx context.Context, scope catalog.Scope) ([]catalog.Listing, error)
	// WasTruncated is asked about a table whose [catalog.Identity] has new Files, and the same Types.
	WasTruncated(ctx context.Context, table schema.Name) (bool, error)
	// Namespaces returns those that have a table of this name, as far as the user may see.
	Namespaces(ctx context.Context, local string) ([]string, error)
}

// Traits are the constant facts of a connection.
type Traits struct {
	layout.Syntax
	// Namespace holds the bookkeeping tables, and those of the source's default
	// namespace. It is empty if the engine has no namespaces.
	Namespace string
	// Begin starts a transaction.
	Begin []string
	// Snapshot starts one that only reads, sees one moment, and gives text as it is stored.
	Snapshot []string
	// CheckNow runs the checks that Begin deferred until the commit, and CheckLater undoes it.
	CheckNow, CheckLater []string
	// AsReplica makes a [Subscriber] write as a replica until AsOrigin. Both are empty if IsReplica: the session always does.
	AsReplica, AsOrigin []string
	IsReplica           bool
	// ShortText and LongText are types that keep and compare any text exactly.
	ShortText, LongText string
	// ASCIIOnly says that they do so only for ASCII, since the database's encoding lacks characters or counts bytes.
	ASCIIOnly bool
	// ForeignKeysAct says that the target's own foreign keys check and change rows.
	ForeignKeysAct bool
	// KeepsDefaults says that a column's default can't be dropped, so that an [Addition] never has one.
	KeepsDefaults bool
	// MaxTables is how many tables a transaction may write, or 0 for any number.
	MaxTables int
	// OneWriter says that a second connection would only wait for the first.
	OneWriter bool
	// RequiresKeys says that the server refuses to alter a table that has no primary key, and WritesNeedKeys even to write one.
	RequiresKeys, WritesNeedKeys bool
	// Lineage is zero unless the database may be some pipeline's source.
	Lineage lineage.Dialect
}

// Commenter is a Conn on which a user who has no right to a table can read its comment.
type Commenter interface {
	// LockComment returns the statement that makes others who would change the comment wait for the commit. It holds up no write.
	LockComment(table string) string
	// Comment returns the statement that sets it, which only the table's owner may run.
	Comment(table, text string) string
}
