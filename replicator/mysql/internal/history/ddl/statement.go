// Package ddl reads the statements of a MySQL or MariaDB binlog, as far as they
// concern the shapes of tables. It does no I/O.
//
// Statements are cut into clauses at the level of tokens. Definitions of columns
// and keys then go to the TiDB parser, less what it would reject or lose.
package ddl

import "rowrelay/schema"

// Dialect is how the session that ran a statement read it.
type Dialect struct {
	MariaDB bool
	// Version is as in version comments: 80402 for 8.4.2.
	Version int
	Mode    Mode
}

// Mode is a value of sql_mode.
type Mode uint64

// The modes that bear on DDL.
const (
	realAsFloat        Mode = 1 << 0
	ANSIQuotes         Mode = 1 << 2
	oracle             Mode = 1 << 9
	maxDB              Mode = 1 << 12
	noBackslashEscapes Mode = 1 << 20
	StrictTransTables  Mode = 1 << 21
	StrictAllTables    Mode = 1 << 22
	PadCharToLength    Mode = 1 << 31
	emptyStringIsNull  Mode = 1 << 32 // MariaDB's
)

// Kind is what a statement does.
type Kind uint8

// The kinds. CREATE INDEX and DROP INDEX count as AlterTable.
const (
	Ignored Kind = iota
	Write
	CreateTable
	AlterTable
	RenameTables
	DropTables
	TruncateTable
	RepairTables
	CreateDatabase
	AlterDatabase
	DropDatabase
)

// Statement is one statement. A name that it doesn't qualify has no Namespace.
type Statement struct {
	Kind Kind
	// Unparsed says why the statement wasn't understood in full. Only Kind,
	// Tables, Others, NewName and the flags of its first words are then known.
	Unparsed error
	// Tables are those that it is about; for RenameTables, old and new names by
	// turns. For a Write they may include aliases, and none means any table.
	Tables []schema.Name
	// Others are the tables that an ALTER TABLE trades rows with.
	Others []schema.Name
	// Database is empty in an ALTER DATABASE of the default one.
	Database string

	// Optional is IF NOT EXISTS or IF EXISTS.
	Optional, Temporary bool
	// Selects marks a CREATE TABLE that gets its rows from a query in its text.
	Selects bool
	// MovesRows says that rows come or go without events.
	MovesRows bool

	Like, NewName *schema.Name
	Engine        string
	// Encoding is the table's or database's new default, and Convert that of CONVERT TO.
	Encoding, Convert Encoding
	Changes           []Change
}

// Encoding is a character set and a collation, in lower case. Either may be
// empty, or "default".
type Encoding struct{ Charset, Collation string }

// Op is what a [Change] does.
type Op uint8

// The operations, with the fields that each has.
const (
	AddColumn      Op = iota // Column
	ChangeColumn             // Name, Column
	DropColumn               // Name
	RenameColumn             // Name, NewName
	SetDefault               // Name, Default
	AddIndex                 // Index
	DropIndex                // Name
	RenameIndex              // Name, NewName
	AddForeignKey            // ForeignKey
	DropForeignKey           // Name
	DropConstraint           // Name
)

// Change is one clause of an ALTER TABLE, or one definition in a CREATE TABLE.
type Change struct {
	Op            Op
	Name, NewName string
	// Optional is MariaDB's IF EXISTS or IF NOT EXISTS.
	Optional   bool
	Column     *Column
	Default    Literal
	Index      *Index
	ForeignKey *ForeignKey
}

// Unspecified is a Length or Scale that wasn't given.
const Unspecified = -1

// Column is a column's definition, as it was written.
type Column struct {
	Name string
	// Base is the type's name, with synonyms resolved.
	Base               string
	Length, Scale      int
	Unsigned, Zerofill bool
	// Boolean says that a TINYINT was spelled so.
	Boolean  bool
	Labels   []Literal
	Encoding Encoding
	// BinaryCollation is the attribute BINARY.
	BinaryCollation bool
	Null, NotNull   bool
	Default         Literal
	OnUpdate        bool
	AutoIncrement   bool
	Generated       bool
	Inputs          []string // the names in its expression
	Stored          bool
	Compressed      bool
	Comment         string
	First           bool
	After           string
}

// Index is an index's definition. The primary key is named PRIMARY.
type Index struct {
	Name   string
	Unique bool
	// Special marks a full-text, spatial or vector index.
	Special bool
	Hash    bool
	Parts   []Part
}

// Primary is the name of a primary key.
const Primary = "PRIMARY"

// Part is a column of an index, or an expression if Column is empty.
type Part struct {
	Column string
	Prefix int
}

// ForeignKey is a foreign key's definition.
type ForeignKey struct {
	Name, IndexName    string
	Columns            []string
	Parent             schema.Name
	ParentColumns      []string
	OnDelete, OnUpdate schema.Action
}

// Form is how a [Literal] was written.
type Form uint8

// The forms.
const (
	None Form = iota
	Null
	String
	Number
	Binary // hexadecimal or bits
	Now    // CURRENT_TIMESTAMP and its synonyms
	Expression
)

// Literal is a default or a label.
type Literal struct {
	Form Form
	// Text is a String without escapes, a Number with its sign, or a Binary's bytes.
	Text string
	// Charset is the introducer's, if there is one.
	Charset string
}
