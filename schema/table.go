package schema

import "slices"

// Engine is the family of database that a table comes from.
type Engine string

// The engines. MariaDB counts as MySQL.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
)

// TableID names a table within one log for as long as the table lives,
// whatever it is renamed to. It starts at 1 and is never reused.
type TableID uint32

// ColumnID names a column within one table, whatever it is renamed to or
// wherever it is moved. It starts at 1 and is never reused.
type ColumnID uint32

// Name is a table's or a type's name, unquoted. The namespace is PostgreSQL's
// schema or MySQL's database.
type Name struct {
	Namespace string `json:"namespace"`
	Local     string `json:"local"`
}

// String is for messages and patterns, never for SQL.
func (n Name) String() string {
	if n.Namespace == "" {
		return n.Local
	}
	return n.Namespace + "." + n.Local
}

// Table is one version of a table's definition. It is never modified once it
// has been given to a log: a change makes a new one, from [Table.Clone].
type Table struct {
	ID TableID `json:"id"`
	// Version rises with each definition of the table. The log assigns it.
	Version uint32 `json:"version"`
	Engine  Engine `json:"engine"`
	// Database is the one in the source's URL.
	Database string `json:"database"`
	Name     Name   `json:"name"`
	// Columns are those of every row, in order. Excluded columns are not among them.
	Columns []Column `json:"columns"`
	// Key holds the positions in Columns of what identifies a row in the
	// stream. Keys are never NULL, and are unique after every single change.
	// Without a key, a change finds its row by all of its values.
	Key []int `json:"key,omitempty"`
	// PrimaryKey holds the positions of the declared primary key. It differs
	// from Key when it is deferrable, or another index is the replica identity.
	PrimaryKey []int `json:"primary_key,omitempty"`
	// KeyPrefixes is set if MySQL indexes only the start of some of Key's columns. For
	// each of Key it has how many characters, or bytes, are unique, or 0 for all.
	KeyPrefixes []int `json:"key_prefixes,omitempty"`
	// Indexes are the plain indexes besides the one on Key.
	Indexes []Index `json:"indexes,omitempty"`
	// OtherIndexes names those on expressions, on parts of columns or of the rows, or of another kind. Only a check's tables have it.
	OtherIndexes []string `json:"-"`
	// ForeignKeys are those whose actions the source doesn't log as rows.
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Types are the user-defined types that the columns need, each after those that it needs.
	Types []UserType `json:"types,omitempty"`
	// InsertsOnly says that the stream leaves out updates and deletes.
	InsertsOnly bool `json:"inserts_only,omitempty"`
	// Dropped says that the table is gone from the source, or no longer selected.
	Dropped bool `json:"dropped,omitempty"`
	// Displaced says that a tool which rebuilds tables has renamed it, to give its name to its [Successor].
	Displaced bool `json:"displaced,omitempty"`
	// DDL is the statement that led to this version, where the source logs it.
	DDL string `json:"ddl,omitempty"`
	// Logged says where that statement is.
	Logged *Logged `json:"logged,omitempty"`
	// Charset is MySQL's default for the table's new columns.
	Charset string `json:"charset,omitempty"`
	// Metadata is the source's own note, such as where the columns lie in its events.
	Metadata []byte `json:"memo,omitempty"`
}

// Logged is a statement's position in the source's log.
type Logged struct {
	Origin Origin `json:"origin"`
	Offset uint64 `json:"offset"`
}

// Position returns where a column is in Columns, or -1.
func (t *Table) Position(id ColumnID) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id })
}

// WithholdsKey reports whether the log's rows lack a value of the key, so that a copy can't go by it.
func (t *Table) WithholdsKey() bool {
	return slices.ContainsFunc(t.Key, func(at int) bool { return t.Columns[at].Withheld })
}

// Clone returns a copy whose own slices may be modified. What their elements
// point to is shared, and must be replaced rather than modified.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns = slices.Clone(t.Columns)
	c.Key = slices.Clone(t.Key)
	c.PrimaryKey = slices.Clone(t.PrimaryKey)
	c.KeyPrefixes = slices.Clone(t.KeyPrefixes)
	c.Indexes = slices.Clone(t.Indexes)
	c.ForeignKeys = slices.Clone(t.ForeignKeys)
	c.Types = slices.Clone(t.Types)
	return &c
}

// Column is a column of a table. Generated and invisible columns are ordinary
// ones here: rows carry their values.
type Column struct {
	ID       ColumnID `json:"id"`
	Name     string   `json:"name"`
	Type     Type     `json:"type"`
	Nullable bool     `json:"nullable,omitempty"`
	// Default is the column's default if that is a constant other than NULL.
	Default *Value `json:"default,omitempty"`
	// ComputedDefault says that the default is an expression or a sequence.
	ComputedDefault bool `json:"computed_default,omitempty"`
	// AutoIncrement is MySQL's. Boolean says that the binlog's DDL spelled a TINYINT as BOOLEAN.
	AutoIncrement bool `json:"auto_increment,omitempty"`
	Boolean       bool `json:"boolean,omitempty"`
	// Backfill is what the rows that are older than the column hold in it; nil
	// means NULL. A source that knows no one such value marks the table stale.
	Backfill *Value `json:"backfill,omitempty"`
	// Withheld says that a connector excludes the column, so that the log's rows have NULL for it.
	// Masked says that it excludes, masks or cuts the column, so that its values are shown to nobody.
	Withheld bool `json:"withheld,omitempty"`
	Masked   bool `json:"masked,omitempty"`
	// Slot is the column's number, from 1, in the pack of a table that is too wide for MySQL. Only a target's own bookkeeping has it.
	Slot int `json:"slot,omitempty"`
}

// Index is an index on whole columns.
type Index struct {
	Name    string     `json:"name"`
	Columns []ColumnID `json:"columns"`
}

// Action is what a foreign key does to the rows that refer to a changed parent.
type Action string

// The actions. The empty one leaves the rows alone.
const (
	CascadeAction Action = "cascade"
	SetNullAction Action = "set null"
)

// ForeignKey ties a table's rows to those of a parent.
type ForeignKey struct {
	Columns []ColumnID `json:"columns"`
	// Parent is 0, and ParentColumns is empty, if the parent isn't mirrored.
	Parent        TableID    `json:"parent,omitempty"`
	ParentColumns []ColumnID `json:"parent_columns,omitempty"`
	OnDelete      Action     `json:"on_delete,omitempty"`
	OnUpdate      Action     `json:"on_update,omitempty"`
}
