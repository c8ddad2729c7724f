package check

import (
	"errors"
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/ddl"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// tableCheck rehearses the start of each table's copy.
type tableCheck struct {
	*Checker
	// unmadeIndexes names the source's indexes that rowrelay's tables won't have.
	unmadeIndexes []string
	// rights has the answers of [dialect.Rehearser.CheckRight] that hold for a whole namespace.
	rights map[namespaceRight]error
}

type namespaceRight struct {
	namespace string
	right     dialect.Right
}

// Tables is [applier.Target.Check].
func (c *Checker) Tables(tables []*schema.Table) (warnings []string, err error) {
	c.selected = tables
	t := &tableCheck{Checker: c, rights: map[namespaceRight]error{}}
	err = t.all()
	if len(t.unmadeIndexes) > 0 {
		c.warn("the target won't get these indexes, since they aren't on whole columns that it can index, or are too many: %s; "+
			"create those that its readers need", sqltext.ListSome(t.unmadeIndexes, maxNamed))
	}
	return c.warnings, errors.Join(append(c.faults, err)...)
}

// all fails only if it can't go on.
func (c *tableCheck) all() error {
	if server, is := c.conn.(dialect.SettingsChecker); is {
		if err := server.CheckSettings(); err != nil {
			return err
		}
	}
	if err := c.note(c.bookkeeping()); err != nil {
		return err
	}
	var names []schema.Name
	var named []*schema.Table
	for _, definition := range c.selected {
		name, err := c.assigner.Reserve(definition)
		if err != nil {
			c.faults = append(c.faults, err)
			continue
		}
		names = append(names, name)
		named = append(named, definition)
	}
	if len(names) == 0 {
		return nil
	}
	found, err := c.tx.DescribeAll(names...)
	if err != nil {
		return err
	}
	for i, definition := range named {
		if err := c.note(c.table(names[i], definition, found[i])); err != nil {
			return fmt.Errorf("check table %s: %w", names[i], err)
		}
		if err := c.store.Rollback(); err != nil {
			return err
		}
	}
	return nil
}

// may reports whether the user has a right, and notes the fault if not.
func (c *tableCheck) may(right dialect.Right, table schema.Name) (bool, error) {
	err := c.conn.CheckRight(c.tx.Context(), right, table)
	return err == nil, c.note(err)
}

// rightIn asks once for each namespace, about a table of rowrelay's own there.
func (c *tableCheck) rightIn(namespace string, right dialect.Right) error {
	key := namespaceRight{namespace, right}
	if _, asked := c.rights[key]; !asked {
		c.rights[key] = c.conn.CheckRight(c.tx.Context(), right, schema.Name{Namespace: namespace, Local: layout.Prefix + "absent"})
	}
	return c.rights[key]
}

// foreseeRight warns of a right that the first copy can do without.
func (c *tableCheck) foreseeRight(namespace string, right dialect.Right, need string) error {
	err := c.rightIn(namespace, right)
	if fault.Of(err) == nil {
		return err
	}
	c.warn("%s, but %s", need, err)
	return nil
}

func (c *tableCheck) bookkeeping() error {
	names := c.store.Names()
	for _, local := range []string{naming.EntriesTable, naming.CheckpointsTable} {
		if _, err := c.mayKeep(names.InHome(local)); err != nil {
			return err
		}
	}
	return c.foreseeRight(names.Home, dialect.ToDrop, "a table is copied again through a staging table")
}

// mayKeep reports whether the user may write a table of the bookkeeping, or create it if it is missing.
func (c *tableCheck) mayKeep(table schema.Name) (bool, error) {
	found, err := c.tx.Describe(table)
	if err != nil {
		return false, err
	}
	if found == nil {
		return c.may(dialect.ToCreate, table)
	}
	return c.may(dialect.ToWrite, table)
}

func (c *tableCheck) table(name schema.Name, definition *schema.Table, found *catalog.Table) error {
	own, err := c.mapper.Own(name, definition)
	if err != nil {
		return err
	}
	occupant, err := c.assigner.MovableOccupant(name, func() []*schema.Table { return c.selected })
	if err != nil {
		return err
	}
	if found != nil && occupant == nil {
		return c.existingTable(own, found)
	}
	c.noteUnmadeIndexes(own)
	if err := c.foreseeRight(name.Namespace, dialect.ToAlter, "indexes and schema changes alter tables"); err != nil {
		return err
	}
	allowed, err := c.may(dialect.ToCreate, name)
	if err != nil {
		return err
	}
	typed, err := c.tryTypes(definition)
	// An occupant would have to be renamed first, which locks its table.
	if err != nil || !allowed || !typed || occupant != nil {
		return err
	}
	return c.tryCreate(own)
}

// tryTypes makes the types that a table needs, until the next rollback. It reports whether the table has them all.
func (c *tableCheck) tryTypes(definition *schema.Table) (bool, error) {
	statements, err := c.editor.TypeStatements(definition)
	if err != nil {
		return false, c.note(err)
	}
	typed := true
	for _, statement := range statements {
		err := c.tx.TryExec(statement.SQL)
		if err == nil {
			continue
		}
		if !c.tx.IsRefusal(err) {
			return false, err
		}
		// Any but an extension may have failed only for want of an earlier one.
		if typed || ddl.IsExtension(statement) {
			c.faults = append(c.faults, c.editor.ExplainType(err, definition, statement))
		}
		typed = false
	}
	return typed, nil
}

func (c *tableCheck) tryCreate(l *layout.Layout) error {
	if err := c.tx.Sync(); err != nil {
		return err
	}
	if err := c.mapper.CheckWidth(l.Source); err != nil {
		return err
	}
	err := c.conn.TryCreate(c.tx.Context(), l)
	if err == nil {
		return nil
	}
	if c.tx.IsTooWide(err) { // so that it would get a pack
		_, err = c.mapper.Pack(l.Source)
		return err
	}
	refusal := c.tx.Explain(connection.OfStatement(err), "create", l.Name, dialect.ToCreate)
	if cause := c.conn.Classify(err); cause != dialect.Taken && cause != dialect.Duplicate {
		return refusal
	}
	// The pipeline that is checked may have made the table just now.
	if err := c.store.Rollback(); err != nil {
		return err
	}
	found, err := c.tx.Describe(l.Name)
	if err != nil || found != nil {
		return err
	}
	return refusal
}

func (c *tableCheck) noteUnmadeIndexes(own *layout.Layout) {
	source := own.Source
	names := slices.Clone(source.OtherIndexes)
	made := own.PlainIndexes()
	for _, index := range source.Indexes {
		if !own.Covers(made, index) {
			names = append(names, index.Name)
		}
	}
	for _, name := range names {
		c.unmadeIndexes = append(c.unmadeIndexes, name+" of "+source.Name.String())
	}
}
