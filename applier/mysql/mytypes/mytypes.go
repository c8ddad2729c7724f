// Package mytypes is the type mapping of MySQL and MariaDB. Its converters give the data for a literal or for LOAD DATA.
//
// It expects a connection with utf8mb4, time_zone '+00:00' and the sql_mode [Mode].
package mytypes

import (
	"fmt"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// Mode is the sql_mode for writing, and LenientMode the one for a statement that holds
// a [typemap.Lenient] value. Each such value causes one warning 1265.
const (
	LenientMode = "ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
	Mode        = "STRICT_ALL_TABLES," + LenientMode
)

// Target describes one server. It implements [typemap.Target], which documents its methods.
type Target struct {
	typemap.NoUserTypes

	MariaDB bool
	// Version is major*10000 + minor*100 + patch: 80402, 101106.
	Version int
	// Collations are the rows of [Target.CollationsQuery]. With nil the server is taken to have any that a source names.
	Collations map[string]bool
	// FoldsTableNames says that lower_case_table_names isn't 0.
	FoldsTableNames bool
	InnoDB          InnoDB

	strict bool
	// constraints are the constraints of the table whose columns are being adopted, by column.
	constraints map[string]constraint
}

// CollationsQuery returns the query for [Target.Collations], with one column.
func (t Target) CollationsQuery() string {
	if !t.MariaDB {
		return `SELECT COLLATION_NAME FROM information_schema.COLLATIONS`
	}
	// Only this view has the UCA 14 collations, and under a name without their character set.
	return `SELECT IF(COLLATION_NAME LIKE 'uca%', CONCAT(CHARACTER_SET_NAME, '_', COLLATION_NAME), COLLATION_NAME) ` +
		`FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY`
}

func (t Target) hasCollation(name string) bool { return t.Collations == nil || t.Collations[name] }

// column is a mapping while it is being made.
type column struct {
	typemap.Column
	storage
}

// done returns the finished mapping.
func (c column) done() typemap.Column {
	c.Finish()
	c.Type = c.declared
	c.Native = c.native
	c.Storage = &c.storage
	c.Packing = nil
	if c.canPack() {
		c.Packing = &c.storage
	}
	return c.Column
}

// mapColumn maps one column, without regard to the limits on a whole table.
func (t Target) mapColumn(table *schema.Table, position int, name string) (column, error) {
	source := typemap.SourceOf(table, position)
	c := column{typemap.Column{Name: name, Source: source}, storage{source: source, mariaDB: t.MariaDB}}
	var err error
	if table.Engine == schema.MySQL {
		err = t.mapNative(&c)
	} else {
		err = t.mapForeign(&c)
	}
	if err != nil {
		return column{}, fmt.Errorf("column %s: %w", table.Columns[position].Name, err)
	}
	if t.MariaDB && c.form == floatForm {
		c.fitNegativeZero()
	}
	c.Finish()
	return c, nil
}

// Retype needs no expression, since MODIFY COLUMN casts by itself.
func (Target) Retype(from, to *typemap.Column) (how typemap.Retype, using string) {
	before, after := storageOf(from).form, storageOf(to).form
	casts := typemap.Casts{FromText: before == textForm, ToNumber: after == numberForm, SameForm: before == after}
	return typemap.HowToRetype(from, to, casts), ""
}
