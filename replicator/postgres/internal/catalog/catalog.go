// Package catalog reads a database's structure: its tables, types and publications, and which of the tables are to be mirrored.
//
// A [Catalog] is plain data from one snapshot. A [Cache] keeps the latest one, and says which transactions that has seen.
package catalog

import (
	"slices"
	"strconv"
	"strings"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/schema"
)

// Catalog is the database's structure in one snapshot. A capture never modifies one once it is read.
type Catalog struct {
	// Generation rises with each catalog that a [Cache] keeps. It is 0 for that of a copy's snapshot.
	Generation int
	// Version is the server's major version.
	Version int
	// Role is the session's current user. Its rights count, so a cure must grant them to it.
	Role         string
	Classes      map[uint32]*Class
	Types        map[uint32]*Type
	Publications map[string]*Publication
	// Tables are those to mirror, in the order of their names.
	Tables []*Table
	// Unlogged are the classes that would be among the Tables if they wrote WAL.
	Unlogged []*Class

	tableByOID map[uint32]*Table
}

// Table returns one of the tables to mirror, or nil.
func (cat *Catalog) Table(oid uint32) *Table { return cat.tableByOID[oid] }

// TablesByName returns a new map of the tables to mirror.
func (cat *Catalog) TablesByName() map[schema.Name]*Table {
	byName := map[schema.Name]*Table{}
	for _, t := range cat.Tables {
		byName[t.Name] = t
	}
	return byName
}

// HasVirtualColumns reports whether the server is PostgreSQL 18 or later.
func (cat *Catalog) HasVirtualColumns() bool { return cat.Version >= 18 }

// IsRepackTable reports whether a table is one that pg_repack makes while it rebuilds another: repack.table_OID or repack.log_OID.
// Neither ever replaces the other table, since pg_repack swaps their files, so they are never mirrored.
func (cat *Catalog) IsRepackTable(name schema.Name) bool {
	role, digits, _ := strings.Cut(name.Local, "_")
	if name.Namespace != "repack" || role != "table" && role != "log" {
		return false
	}
	keyType := schema.Name{Namespace: "repack", Local: "pk_" + digits}
	for oid, c := range cat.Classes {
		if digits == strconv.FormatUint(uint64(oid), 10) || c.Composite && c.Name == keyType {
			return true
		}
	}
	return false
}

// Class is a row of pg_class: a table, a partition or a composite type.
type Class struct {
	OID         uint32
	Name        schema.Name
	Partitioned bool
	Composite   bool
	// Unlogged covers foreign partitions too.
	Unlogged bool
	// ReplicaIdentity is pg_class.relreplident.
	ReplicaIdentity byte
	File            uint32
	// Xmin is the transaction that last changed the pg_class row.
	Xmin uint32
	// Parent is the table that it is a partition of, and AttachedBy the transaction that made it one.
	Parent     *Class
	AttachedBy uint32
	// BornPartition says that it was created as a partition, and so had no rows of its own.
	BornPartition bool
	// Inherits has the tables that it is a child or a partition of.
	Inherits []uint32
	// Excluded is what is kept out of it. It is nil for a type, and if nothing at all is excluded.
	Excluded *exclusion.Table
	// Owned and SchemaUsable are the rights of [Catalog.Role].
	Owned, SchemaUsable bool
	// Attributes holds attribute n at n-1, dropped ones included.
	Attributes []Attribute
	Indexes    []Index

	namespace   uint32
	partitions  []*Class
	inExtension bool
	rowSecurity bool
}

// Attribute is a column of a [Class].
type Attribute struct {
	Number int16
	Name   string
	Type   TypeRef
	// Stamp is the transaction that last changed, or dropped, the attribute.
	Stamp            uint32
	Dropped, NotNull bool
	Collation        schema.Name
	Identity         bool
	// Stored and Virtual are the two kinds of generated column.
	Stored, Virtual bool
	// Altered says that it was added or changed after the statement that made its table.
	Altered bool
	// Expression is the default or the generation expression, and Inputs are the attributes in the latter.
	Expression    string
	ExpressionOID uint32
	Inputs        []int16
	// Missing is the value of the rows that are older than the attribute.
	Missing *string

	// denied says that [Catalog.Role] may not read it.
	denied bool
}

// IsGenerated reports whether it is stored or virtual.
func (a *Attribute) IsGenerated() bool { return a.Stored || a.Virtual }

// Index is a valid index on plain columns, of all of a table's rows.
type Index struct {
	OID  uint32
	Name string
	// Identity says that REPLICA IDENTITY USING INDEX names it, and Immediate that it isn't deferrable.
	Primary, Identity, Immediate bool
	Columns                      []int16
}

// Live returns an attribute, or nil if it is dropped. The class may be nil.
func (c *Class) Live(number int16) *Attribute {
	if c == nil || number < 1 || int(number) > len(c.Attributes) || c.Attributes[number-1].Dropped {
		return nil
	}
	return &c.Attributes[number-1]
}

// Named is [Class.Live] by name.
func (c *Class) Named(name string) *Attribute {
	if c == nil {
		return nil
	}
	for i := range c.Attributes {
		if a := &c.Attributes[i]; a.Name == name && !a.Dropped {
			return a
		}
	}
	return nil
}

// Names returns the names of some attributes, sorted.
func (c *Class) Names(numbers []int16) []string {
	names := make([]string, len(numbers))
	for i, n := range numbers {
		names[i] = c.Attributes[n-1].Name
	}
	slices.Sort(names)
	return names
}

// PrimaryKey returns the zero index if there is none.
func (c *Class) PrimaryKey() Index {
	for _, i := range c.Indexes {
		if i.Primary {
			return i
		}
	}
	return Index{}
}

// HasFullIdentity reports whether it has REPLICA IDENTITY FULL.
func (c *Class) HasFullIdentity() bool { return c.ReplicaIdentity == 'f' }

// IdentityColumns returns the key that identifies a row in the stream, or nil. With a full identity that is the primary key.
func (c *Class) IdentityColumns() []int16 {
	usesIndex := c.ReplicaIdentity == 'i'
	usesPrimaryKey := c.ReplicaIdentity == 'd' || c.HasFullIdentity()
	for _, i := range c.Indexes {
		if i.Immediate && (usesIndex && i.Identity || usesPrimaryKey && i.Primary) {
			return i.Columns
		}
	}
	return nil
}

// Family returns the class and its partitions at every level.
func (c *Class) Family() []*Class {
	family := []*Class{c}
	for i := 0; i < len(family); i++ {
		family = append(family, family[i].partitions...)
	}
	return family
}

// BypassesWAL reports whether it has rows whose changes no stream has.
func (c *Class) BypassesWAL() bool { return c.Unlogged && !c.Partitioned }

// IsForeign tells a foreign partition by its lack of a file.
func (c *Class) IsForeign() bool { return c.BypassesWAL() && c.File == 0 }

// IsExcluded reports whether the whole class is kept out. It may be nil.
func (c *Class) IsExcluded() bool {
	return c != nil && c.Excluded != nil && (c.Excluded.Origin != nil || c.Excluded.Lacks != "")
}

// Exclusion returns why an attribute is kept out, or nil. The class may be nil.
func (c *Class) Exclusion(number int16) *exclusion.Origin {
	if c == nil || c.Excluded == nil || number < 1 || int(number) > len(c.Excluded.Columns) {
		return nil
	}
	return c.Excluded.Columns[number-1].Origin
}
