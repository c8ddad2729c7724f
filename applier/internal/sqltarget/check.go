package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// Peeker is a Dialect whose Open would change something, such as making a file.
type Peeker interface {
	Peek(ctx context.Context) (Conn, error)
}

// checkup is a session that rehearses the start of each table's copy, and commits nothing.
type checkup struct {
	*session
	selected []*schema.Table
	warnings []string
	faults   []error
	// unmadeIndexes names those of the source's that rowrelay's tables won't have.
	unmadeIndexes []string
	// rights has the answers of [Rehearser.CheckRight] that hold for a whole namespace.
	rights map[namespaceRight]error
}

type namespaceRight struct {
	namespace string
	right     Right
}

// look returns a session that only looks. Its caller closes the connection.
func (t *target) look(ctx context.Context, pipeline string) (*session, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return nil, err
	}
	s := newSession(ctx, t, conn, applier.Owner{Pipeline: pipeline})
	s.forgetEntries()
	if s.traits.OneWriter { // whose Begin takes the lock that all other writers wait for
		traits := *s.traits
		traits.Begin = traits.Snapshot
		s.traits = &traits
	}
	return s, nil
}

func (t *target) Check(ctx context.Context, pipeline string, tables []*schema.Table) ([]string, error) {
	s, err := t.look(ctx, pipeline)
	if err != nil {
		return nil, &applier.Unconnected{Err: err}
	}
	defer s.conn.Close()
	c := &checkup{session: s, selected: tables, rights: map[namespaceRight]error{}}
	err = c.all(tables)
	if len(c.unmadeIndexes) > 0 {
		c.warn("the target won't get these indexes, since they aren't on whole columns that it can index, or are too many: %s; "+
			"create those that its readers need", listSome(c.unmadeIndexes))
	}
	return c.warnings, errors.Join(append(c.faults, err)...)
}

// all fails only if it can't go on.
func (c *checkup) all(tables []*schema.Table) error {
	if server, is := c.conn.(SettingsChecker); is {
		if err := server.CheckSettings(); err != nil {
			return err
		}
	}
	if err := c.note(c.bookkeeping()); err != nil {
		return err
	}
	var names []schema.Name
	var named []*schema.Table
	for _, definition := range tables {
		name, err := c.reserveName(definition)
		if err != nil {
			c.faults = append(c.faults, err)
			continue
		}
		names, named = append(names, name), append(named, definition)
	}
	if len(names) == 0 {
		return nil
	}
	found, err := c.describeAll(names...)
	if err != nil {
		return err
	}
	for i, definition := range named {
		if err := c.note(c.table(names[i], definition, found[i])); err != nil {
			return fmt.Errorf("check table %s: %w", names[i], err)
		}
		if err := c.rollback(); err != nil {
			return err
		}
	}
	return nil
}

// reserveName gives a table the name that it would get after those before it.
func (s *session) reserveName(definition *schema.Table) (schema.Name, error) {
	name, _, err := s.nameFor(definition)
	if err == nil {
		s.keep(entry{ID: definition.ID, Definition: definition, Name: name, Wanted: s.options.Names.Of(definition)})
	}
	return name, err
}

// note keeps a fault, and returns any other error.
func (c *checkup) note(err error) error {
	if fault.Of(err) == nil {
		return err
	}
	c.faults = append(c.faults, err)
	return nil
}

func (c *checkup) warn(format string, args ...any) {
	c.warnings = appendNew(c.warnings, fmt.Sprintf(format, args...))
}

// may reports whether the user has a right, and notes the fault if not.
func (c *checkup) may(right Right, table schema.Name) (bool, error) {
	err := c.conn.CheckRight(c.ctx, right, table)
	return err == nil, c.note(err)
}

// rightIn asks once for each namespace, about a table of rowrelay's own there.
func (c *checkup) rightIn(namespace string, right Right) error {
	key := namespaceRight{namespace, right}
	if _, asked := c.rights[key]; !asked {
		c.rights[key] = c.conn.CheckRight(c.ctx, right, schema.Name{Namespace: namespace, Local: prefix + "absent"})
	}
	return c.rights[key]
}

// foreseeRight warns of a right that the first copy can do without.
func (c *checkup) foreseeRight(namespace string, right Right, need string) error {
	err := c.rightIn(namespace, right)
	if fault.Of(err) == nil {
		return err
	}
	c.warn("%s, but %s", need, err)
	return nil
}

func (c *checkup) bookkeeping() error {
	for _, local := range []string{"tables", "checkpoints"} {
		if _, err := c.mayKeep(c.ledgerName(local)); err != nil {
			return err
		}
	}
	return c.foreseeRight(c.traits.Namespace, ToDrop, "a table is copied again through a staging table")
}

// mayKeep reports whether the user may write a table of the bookkeeping, or create it if it is missing.
func (c *checkup) mayKeep(ledger schema.Name) (bool, error) {
	found, err := c.describe(ledger)
	if err != nil {
		return false, err
	}
	if found == nil {
		return c.may(ToCreate, ledger)
	}
	return c.may(ToWrite, ledger)
}

func (c *checkup) table(name schema.Name, definition *schema.Table, found *Found) error {
	own, err := c.ownLayout(name, definition)
	if err != nil {
		return err
	}
	occupant, err := c.movableOccupant(name, func() []*schema.Table { return c.selected })
	if err != nil {
		return err
	}
	if found != nil && occupant == nil {
		return c.existing(own, found)
	}
	c.noteUnmadeIndexes(own)
	if err := c.foreseeRight(name.Namespace, ToAlter, "indexes and schema changes alter tables"); err != nil {
		return err
	}
	allowed, err := c.may(ToCreate, name)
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
func (c *checkup) tryTypes(definition *schema.Table) (bool, error) {
	statements, err := c.typeStatements(definition)
	if err != nil {
		return false, c.note(err)
	}
	typed := true
	for _, statement := range statements {
		err := c.tentatively(func() error { return c.exec(statement.SQL) })
		if c.cause(err) == Outage {
			if err != nil {
				return false, err
			}
			continue
		}
		// Any but an extension may have failed only for want of an earlier one.
		if typed || isExtension(statement.SQL) {
			c.faults = append(c.faults, c.explainTypes(err, definition, statement.SQL))
		}
		typed = false
	}
	return typed, nil
}

func isExtension(statement string) bool { return strings.HasPrefix(statement, "CREATE EXTENSION") }

func (c *checkup) tryCreate(l *Layout) error {
	if err := c.sync(); err != nil {
		return err
	}
	if err := c.traits.Types.CheckWidth(l.Source); err != nil {
		return unfit(l.Source, err)
	}
	err := c.conn.TryCreate(c.ctx, l)
	if c.isTooWide(err) { // so that it would get a pack
		_, err = c.packRecord(&schema.Record{Table: l.Source})
		return err
	}
	if err == nil {
		return nil
	}
	refusal := c.explainDDL(&statementError{err}, "create", l.Name, ToCreate)
	if cause := c.conn.Classify(err); cause != Taken && cause != Duplicate {
		return refusal
	}
	// The pipeline that is checked may have made the table just now.
	if err := c.rollback(); err != nil {
		return err
	}
	found, err := c.describe(l.Name)
	if err != nil || found != nil {
		return err
	}
	return refusal
}

func (c *checkup) noteUnmadeIndexes(own *Layout) {
	source := own.Source
	names, made := slices.Clone(source.OtherIndexes), own.plainIndexes()
	for _, index := range source.Indexes {
		if !own.covers(made, index) {
			names = append(names, index.Name)
		}
	}
	for _, name := range names {
		c.unmadeIndexes = append(c.unmadeIndexes, name+" of "+source.Name.String())
	}
}

// listSome keeps a message short, however many names it has.
func listSome(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s, and %d more", list(names[:most]), len(names)-most)
	}
	return list(names)
}
