package check

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"rowrelay/applier/internal/sqltarget/binding"
	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// existingTable checks a table that is there.
func (c *tableCheck) existingTable(own *layout.Layout, found *catalog.Table) error {
	name := own.Name
	if err := found.CheckFit(name); err != nil {
		return err
	}
	writable, err := c.may(dialect.ToWrite, name)
	if err != nil {
		return err
	}
	h, err := c.historyOf(name, found)
	if err != nil {
		return err
	}
	if !h.ours {
		if err := c.note(c.adoption(name, found, h.claims, writable)); err != nil {
			return err
		}
	}
	if h.made != nil {
		c.noteUnmadeIndexes(own)
	}
	if h.willReshape(own.Source) {
		_, err := c.may(dialect.ToAlter, name)
		if err == nil {
			_, err = c.tryTypes(own.Source)
		}
		return err
	}
	// Types come last, since the reads before them may end the transaction that has them.
	visible, err := c.columns(own, found, h)
	if err != nil {
		return err
	}
	typed, err := c.tryTypes(own.Source)
	if err != nil || h.ours || !writable || !typed {
		return err
	}
	return c.staging(visible, h)
}

// adoption checks that the pipeline may take a table which isn't yet its own.
func (c *tableCheck) adoption(name schema.Name, found *catalog.Table, claims []ownership.Claim, readable bool) error {
	if !c.store.Names().IsHome(name.Namespace) {
		known := len(c.faults)
		allowed, err := c.mayKeep(naming.EntriesOf(name.Namespace))
		if err != nil {
			return err
		}
		if !allowed {
			c.faults[known] = bookkeeping.UnsureOf(name, c.faults[known])
			return c.owners.Refuse(name, claims, c.assigner.Shares())
		}
	}
	if !readable {
		return c.owners.Refuse(name, claims, c.assigner.Shares())
	}
	_, err := c.assigner.CheckAdoption(name, found, claims)
	return err
}

// columns checks those of a table that exists. It fails if one of them can take no value.
func (c *tableCheck) columns(own *layout.Layout, found *catalog.Table, h history) (*rowbatch.Destination, error) {
	name := own.Name
	rules, err := c.conn.Rules(c.tx.Context(), name)
	if err != nil {
		return nil, err
	}
	for _, column := range unfilled(own, found, rules) {
		c.noteUnfilled(name, column, found, rules)
	}
	for _, column := range own.ExtraColumns(found) {
		if grant := rules.Columns[column.Name].GrantDefault; grant != "" {
			cause := fmt.Errorf("this user may not use the default of the column %s of table %s in the target", column.Name, name)
			c.faults = append(c.faults, fault.Setup(cause, "run: "+grant))
		}
	}
	bound := own.Bind(found)
	for p, existing := range bound {
		if existing == nil {
			c.warn("table %s lacks the column %s, which will be added; to do without it, exclude it", name, own.Source.Columns[p].Name)
		} else if h.made == nil {
			c.warnIfShort(own, p, existing, rules.Columns[existing.Name])
		}
	}
	if slices.Contains(bound, nil) {
		if _, err := c.may(dialect.ToAlter, name); err != nil {
			return nil, err
		}
	}
	visible, refusal := c.bind(own, found, h)
	if fault.Of(refusal) == nil {
		return visible, refusal
	}
	// That is only the first, so each column is asked alone.
	for p, existing := range bound {
		if err := c.note(own.TryAdopt(p, existing, c.binder.TypesQuerier(name))); err != nil {
			return nil, err
		}
	}
	return nil, refusal
}

func (c *tableCheck) noteUnfilled(table schema.Name, column string, found *catalog.Table, rules *catalog.Rules) {
	cause := fmt.Sprintf("the column %s of table %s in the target is NOT NULL and has no default, "+
		"and no mirrored column of the source has its name", column, table)
	cure := "give it a default, or allow NULL in it"
	if statement := rules.Columns[column].AllowNull; statement != "" {
		cure = "give it a default, or run: " + statement
	}
	if rules.MayChange(column) && !rules.NeedsValues {
		c.warn("%s; unless a trigger fills it, %s", cause, cure)
		return
	}
	if found.HiddenTriggers {
		cure = "if a trigger fills it, grant this user TRIGGER so that it shows; otherwise " + cure
	}
	c.faults = append(c.faults, fault.Setup(errors.New(cause), cure))
}

// warnIfShort is about values to come. Those that the source has now are found in its rows.
func (c *tableCheck) warnIfShort(own *layout.Layout, position int, existing *catalog.Column, rule catalog.ColumnRule) {
	source := own.Source.Columns[position].Type
	bound := boundedText.FindStringSubmatch(existing.Type)
	if bound == nil || source.Kind != schema.Text || rule.Retype == nil {
		return
	}
	if length, _ := strconv.Atoi(bound[1]); length < source.Length || source.Length == 0 {
		wider := c.tx.Traits().Types.Wider(&own.Columns[position].Column, existing.Existing)
		c.warn("the column %s of table %s is %s, which is too short for the source's %s; %s",
			existing.Name, own.Name, existing.Type, source.Native, cureByType(rule, wider, own.Columns[position].Type))
	}
}

// staging checks the table through which the first copy reaches one that exists, if it needs any.
func (c *tableCheck) staging(visible *rowbatch.Destination, h history) error {
	l := visible.Layout
	hasRows, err := c.binder.HasRows(l.Name, visible.Found)
	if err != nil {
		return err
	}
	e := bookkeeping.Entry{
		ID: l.Source.ID, Definition: l.Source, Made: h.made != nil, Shared: c.assigner.Shares(), Checked: l.Requirements(),
	}
	if !hasRows && !binding.NeedsStaging(visible, &e, l.Source) {
		return nil
	}
	for _, right := range []dialect.Right{dialect.ToCreate, dialect.ToDrop} {
		if err := c.rightIn(c.store.Names().Home, right); err != nil {
			return fmt.Errorf("the copy of table %s goes through a staging table, but %w", l.Name, err)
		}
	}
	staged, err := c.binder.Staging(&e, l)
	if err != nil {
		return err
	}
	return c.tryCreate(staged)
}
