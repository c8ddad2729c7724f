package history

import "rowrelay/schema"

// Table is what the stream needs to know of a table. It is never modified: a
// change makes a new one, so what is derived from it can be cached by pointer.
type Table struct {
	Name schema.Name
	// Definition is the one last given to the log. It is nil for a table that
	// isn't mirrored, and is known only because its changes cascade.
	Definition *schema.Table
	// Layout has every column of the binlog's row images, in order. It is nil
	// for a parent that this user can't see, whose References are all blind.
	Layout []Field
	// Transactional says that the storage engine has snapshots and rollback.
	Transactional bool
	// Guessed says that the shape is from the catalog's present, which may be
	// ahead of the binlog. The table has been marked stale, so rows that still
	// don't fit after [History.Distrust] can be skipped.
	Guessed bool
	// References are the foreign keys with actions that point at this table
	// and lead, at once or through others, to a mirrored one.
	References []Reference
}

// Field is one column of a row image.
type Field struct {
	// Name is empty for a hidden field.
	Name string
	// Type is zero for a field that is hidden and generated: only the table map says how to skip it.
	Type schema.Type
	// Position is the position in Definition.Columns, or -1 for an excluded or
	// hidden field, and for every field of a table that isn't mirrored.
	Position int
	Nullable bool
	// Omitted is what a new row holds if its INSERT left the column out, or nil if that isn't one known value.
	Omitted *schema.Value
	// Generated marks a generated column, and Virtual one that isn't stored.
	Generated, Virtual bool
	// ChangesUnlogged marks a field that an update may change though its partial image lacks it: a virtual column of MariaDB.
	ChangesUnlogged bool
	// Hidden marks a field that no query shows: MariaDB's hash of a long unique key,
	// its row_start and row_end, or before MySQL 8.0.18 the value of a functional index.
	Hidden bool
	// RowEnd marks the field that closes a row's period in a system-versioned
	// table of MariaDB. Only rows that have its highest value are current.
	RowEnd bool
	// Compressed marks a COMPRESSED column of MariaDB.
	Compressed bool
	// Doubtful are the positions of the labels whose question marks may stand for other characters: see [History.Reread].
	Doubtful []int
}

// Reference is a foreign key, seen from its parent.
type Reference struct {
	// ParentFields are the positions in the parent's Layout of what is referred to.
	// They are empty if the parent's Layout is.
	ParentFields []int
	// Child is the table to log a [schema.Cascade] for. It is nil if the
	// reference is blind: the child isn't mirrored, or a column on either side
	// is excluded or unknown.
	Child *schema.Table
	// ChildColumns are the positions in Child.Columns that match ParentFields.
	ChildColumns       []int
	OnDelete, OnUpdate schema.Action
	// StaleOnDelete are the mirrored tables that the deletion of a parent may
	// change in a way that no target can repeat, because the chain of actions
	// passes through a blind reference, or updates a table with a virtual column.
	// StaleOnUpdate are those for a change of ParentFields. The caller marks them stale when that happens.
	StaleOnDelete, StaleOnUpdate []schema.TableID
}
