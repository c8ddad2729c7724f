// Package typemap holds all that the SQL targets know about types: what to
// create for a source's column, and how to write and compare its values.
// docs/types.md states the mapping.
//
// It expects these of a target's connection. PostgreSQL: the settings that
// package schema lists for a source, and standard_conforming_strings. MySQL:
// utf8mb4, time_zone '+00:00', and sql_mode [MySQLMode].
package typemap

import (
	"rowrelay/applier"
	"rowrelay/schema"
)

// Engine is a kind of target.
type Engine uint8

// The engines.
const (
	Postgres Engine = iota + 1
	MySQL
	MariaDB
	SQLite
)

// MySQLMode is the sql_mode for writing to MySQL and MariaDB, and
// MySQLLenientMode the one for a statement that holds a [Lenient] value.
const (
	MySQLLenientMode = "ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
	MySQLMode        = "STRICT_ALL_TABLES," + MySQLLenientMode
)

// ExtensionsQuery gives [Target.Extensions], in two columns.
const ExtensionsQuery = `SELECT extname::text, nspname::text FROM pg_catalog.pg_extension JOIN pg_catalog.pg_namespace n ON n.oid = extnamespace`

// Target describes one database.
type Target struct {
	Engine Engine
	// Version is major*10000 + minor*100 + patch: 80402, 101106. PostgreSQL's is its server_version_num.
	Version int
	// Collations are those that the server has: the rows of [Target.CollationsQuery].
	// With nil it is taken to have any that a source names.
	Collations map[string]bool
	// Names and Namespace place PostgreSQL's user-defined types. Namespace is the
	// target's own default schema; empty means public.
	Names     applier.Names
	Namespace string
	// Encoding is PostgreSQL's server_encoding. Empty counts as UTF8.
	Encoding string
	// Extensions maps the extensions that PostgreSQL has to their schemas: the rows
	// of [ExtensionsQuery]. One that isn't listed is created where Names says.
	Extensions map[string]string
	// Compounds are those of the PostgreSQL table whose columns are being adopted.
	Compounds Compounds
	// FoldsTableNames says that MySQL's lower_case_table_names isn't 0.
	FoldsTableNames bool
	InnoDB          InnoDB
	// Strict says that the target takes no substitute, so that a column which would get nothing else takes no value.
	Strict bool

	// constraints, by column, and SQLite's strictTable are those of the table whose columns are being adopted.
	constraints map[string]constraint
	strictTable bool
}

// Table is how a source's table is kept in a target.
type Table struct {
	// Columns match those of the source's table, by position.
	Columns []Column
	// KeyHash is set if the key is too long for the target's indexes.
	KeyHash *KeyHash
	// KeyParts is the list for PRIMARY KEY: quoted columns, with any prefix length.
	// It is empty with a KeyHash, or without a key.
	KeyParts []string
	// Pack is the name of the invisible column that holds the values of those with a slot, if there are any.
	Pack string

	target Target
}

// KeyHash is an invisible column of a MySQL table that the server computes from
// the key. Its unique index takes the primary key's place, so upserts work as
// ever and no statement names it. Rows are still found by the key's own columns,
// through a plain index. It must be dropped before a column of the key is changed.
type KeyHash struct {
	// Name is that of the column, and of the plain index.
	Name string
	// Clauses define the column and both indexes: each goes in CREATE TABLE's
	// list, or after ADD in one ALTER TABLE.
	Clauses []string
	// Drop are the clauses of one ALTER TABLE that take all three away.
	Drop []string
}

// Outcome is a set of remarks on a converted value. It is nearly always empty.
type Outcome uint8

// The remarks.
const (
	// Substituted marks the documented stand-in for a value that has no equal.
	Substituted Outcome = 1 << iota
	// Expression marks data that is SQL for MySQL. It can't go by LOAD DATA.
	Expression
	// Lenient marks a value that MySQL takes only under [MySQLLenientMode], with
	// one warning 1265 each: an ENUM's invalid value. It can't go by LOAD DATA.
	Lenient
)

// Converter appends to dst the target's form of a source's value, which is not
// NULL. An error is a value that can't be carried: it says why, and leaves it
// to the caller to name the table, the column and the key.
type Converter func(dst, raw []byte) ([]byte, Outcome, error)

// Column is how a source's column is kept in a target. It is safe for concurrent use.
type Column struct {
	// Name is the column's name in the target, unquoted.
	Name string
	// Type is the type for DDL, with any character set and collation. In SQLite it
	// is empty for a column that must have no affinity.
	Type string
	// Convert is never nil. For PostgreSQL it gives the type's input text, for COPY
	// (which the caller escapes) or for [Column.Cast]. For MySQL it gives the data
	// for [Column.AppendLiteral] or LOAD DATA, and for SQLite for [Column.Bind].
	Convert Converter
	// Identity says that Convert only copies, with no remark, and may be skipped.
	Identity bool
	// Substitute says, for a warning, what stands in for which values. It is
	// empty if every value has an equal.
	Substitute string
	// LooseKey says that the target may take distinct values for equal ones, as
	// a user's column with a case-blind collation does. Never so in a mapped key.
	LooseKey bool
	// Translated says that the user's column has another form for values than rowrelay's own type, as bytea
	// has for bits. So that type may not hold what Convert gives, and a cast from it may give another value.
	Translated bool
	// Mismatch is set if the user's column takes no value of the source's type. Convert then fails with it.
	Mismatch error

	// family is that of the user's type, if values are converted to it.
	family family
	// respelled is for [Column.IsRespelled].
	respelled bool

	engine Engine
	origin schema.Engine
	source schema.Type
	form   form
	// cast is the PostgreSQL type that Cast names.
	cast string
	// indexBytes is the column's share of an index entry, or one of the constants below.
	indexBytes int
	// kept is MySQL's type, as far as sizes and labels go.
	kept schema.Type
	// key says that substitutes must keep values distinct.
	key bool
	// native says that the type and the values are the source's own.
	native bool
	// userTypes are the PostgreSQL types that the source's type is made of.
	userTypes []schema.UserType
	// plainEqual says that PostgreSQL's = holds only for the very same values.
	plainEqual bool
}

const (
	unindexable = -1
	unbounded   = 1 << 30
)

// form is how converted data is written.
type form uint8

const (
	textForm   form = iota
	numberForm      // digits that need no quotes
	bytesForm
	timeForm    // MySQL: quoted, and compared as it is
	floatForm   // MySQL: a double's literal; SQLite: REAL, but for NaN
	ordinalForm // MySQL: the number of a BIT, ENUM, SET or YEAR
	jsonForm    // MySQL
)

// Existing is a column of a table that the user made.
type Existing struct {
	Name string
	// Type is PostgreSQL's format_type, MySQL's COLUMN_TYPE, or SQLite's declared type.
	Type string
	// Base is format_type of the type below a PostgreSQL domain, and otherwise empty.
	Base string
	// Charset and Collation are MySQL's.
	Charset, Collation string
}

// Retype says how a column gets from one mapping to another.
type Retype uint8

// The ways.
const (
	// Unchanged needs no statement.
	Unchanged Retype = iota
	// Alter takes ALTER COLUMN TYPE, or MODIFY COLUMN, with the new Type.
	Alter
	// Recopy says that no statement leaves the values that a copy would give.
	Recopy
)

// TypeStatement is a step towards the user-defined types that a table needs.
type TypeStatement struct {
	SQL string
	// CommitFirst says that what it makes, a new enum label, can't be used until
	// it is committed. Such a statement is harmless ahead of the checkpoint.
	CommitFirst bool
}
