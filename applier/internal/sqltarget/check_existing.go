package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// tenancy is what the bookkeeping says of a table that exists.
type tenancy struct {
	claims []claim
	// ours says that a pipeline of this name has it. With no data folder to tell, that is taken to be this one.
	ours bool
	// made is the entry of a table that rowrelay made, and that this pipeline has or may take over.
	made *entry
}

func (s *session) tenancyOf(name schema.Name, found *Found) (t tenancy, err error) {
	t.claims, err = s.allClaimsOn(name, found)
	for _, c := range t.claims {
		ours := c.live && c.Pipeline == s.owner.Pipeline
		t.ours = t.ours || ours
		if (ours || !c.live) && c.describes(found) && c.Entry.Made {
			t.made = c.Entry
		}
	}
	return t, err
}

// willReshape reports whether the table is rowrelay's, and has yet to get the source's present columns.
func (t tenancy) willReshape(definition *schema.Table) bool {
	same := func(a, b schema.Column) bool { return a.Name == b.Name && a.Type.Native == b.Type.Native }
	return t.made != nil && !slices.EqualFunc(t.made.shape().Columns, definition.Columns, same)
}

// sinkFor returns the sink that a copy would find for a table that exists.
func (s *session) sinkFor(own *Layout, found *Found, t tenancy) (*sink, error) {
	e := entry{ID: own.Source.ID, Definition: own.Source, Name: own.Name, Made: t.made != nil, Shared: s.shares()}
	if e.Made {
		e.Definition = withSlots(own.Source, t.made.shape())
	}
	k, err := s.sinkAsFound(&e, found, false)
	if err != nil {
		return nil, err
	}
	return k, s.refuseMismatched(k.layout, own.Source)
}

// existing checks a table that is there.
func (c *checkup) existing(own *Layout, found *Found) error {
	name := own.Name
	if err := found.checkFit(name); err != nil {
		return err
	}
	writable, err := c.may(ToWrite, name)
	if err != nil {
		return err
	}
	t, err := c.tenancyOf(name, found)
	if err != nil {
		return err
	}
	if !t.ours {
		if err := c.note(c.adoption(name, found, t.claims, writable)); err != nil {
			return err
		}
	}
	if t.made != nil {
		c.noteUnmadeIndexes(own)
	}
	if t.willReshape(own.Source) {
		_, err := c.may(ToAlter, name)
		if err == nil {
			_, err = c.tryTypes(own.Source)
		}
		return err
	}
	// Types come last, since the reads before them may end the transaction that has them.
	k, err := c.columns(own, found, t)
	if err != nil {
		return err
	}
	typed, err := c.tryTypes(own.Source)
	if err != nil || k == nil || t.ours || !writable || !typed {
		return err
	}
	return c.staging(k, t)
}

// adoption checks that the pipeline may take a table which isn't yet its own.
func (c *checkup) adoption(name schema.Name, found *Found, claims []claim, readable bool) error {
	if !c.isHome(name.Namespace) {
		ledger := entriesName(name.Namespace)
		known := len(c.faults)
		allowed, err := c.mayKeep(ledger)
		if err != nil {
			return err
		}
		if !allowed {
			c.faults[known] = unsureOf(name, c.faults[known])
			return c.refuseClaimed(name, claims, c.shares())
		}
	}
	if !readable {
		return c.refuseClaimed(name, claims, c.shares())
	}
	_, err := c.checkAdoption(name, found, claims)
	return err
}

// columns checks those of a table that exists. It returns nil if one of them can take no value.
func (c *checkup) columns(own *Layout, found *Found, t tenancy) (*sink, error) {
	name, bound := own.Name, found.bind(own)
	rules, err := c.conn.Rules(c.ctx, name)
	if err != nil {
		return nil, err
	}
	for _, column := range found.unfilled(own, rules) {
		c.noteUnfilled(name, column, found, rules)
	}
	for _, column := range found.OwnColumns(own) {
		if grant := rules.Columns[column].GrantDefault; grant != "" {
			cause := fmt.Errorf("this user may not use the default of the column %s of table %s in the target", column, name)
			c.faults = append(c.faults, fault.Setup(cause, "run: "+grant))
		}
	}
	for p, existing := range bound {
		if existing == nil {
			c.warn("table %s lacks the column %s, which will be added; to do without it, exclude it", name, own.Source.Columns[p].Name)
		} else if t.made == nil {
			c.warnIfShort(own, p, existing, rules.Columns[existing.Name])
		}
	}
	if slices.Contains(bound, nil) {
		if _, err := c.may(ToAlter, name); err != nil {
			return nil, err
		}
	}
	k, err := c.sinkFor(own, found, t)
	if fault.Of(err) == nil {
		return k, err
	}
	// That is only the first, so each column is asked alone.
	for p := range bound {
		alone := make([]*FoundColumn, len(bound))
		alone[p] = bound[p]
		trial := *own
		trial.Columns = slices.Clone(own.Columns)
		if err := c.note(trial.adopt(alone)); err != nil {
			return nil, err
		}
	}
	return nil, err
}

// unfilled returns the names of the NOT NULL columns that get no value from an insert of a layout's row.
func (f *Found) unfilled(l *Layout, rules *Rules) []string {
	return slices.DeleteFunc(f.OwnColumns(l), func(name string) bool { return !rules.Columns[name].NotNull || rules.Columns[name].Filled })
}

func (c *checkup) noteUnfilled(table schema.Name, column string, found *Found, rules *Rules) {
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

var boundedText = regexp.MustCompile(`(?i)^(?:varchar|char|character|character varying)\((\d+)\)`)

// warnIfShort is about values to come. Those that the source has now are found in its rows.
func (c *checkup) warnIfShort(own *Layout, position int, existing *FoundColumn, rule ColumnRule) {
	source := own.Source.Columns[position].Type
	bound := boundedText.FindStringSubmatch(existing.Type)
	if bound == nil || source.Kind != schema.Text || rule.Retype == nil {
		return
	}
	if length, _ := strconv.Atoi(bound[1]); length < source.Length || source.Length == 0 {
		wider := c.traits.Types.Wider(&own.Columns[position].Column, existing.Existing)
		c.warn("the column %s of table %s is %s, which is too short for the source's %s; %s",
			existing.Name, own.Name, existing.Type, source.Native, rule.cureByType(wider, own.Columns[position].Type))
	}
}

// cureByType takes the result of [typemap.Target.Wider], and the type that rowrelay would have given the column.
func (r ColumnRule) cureByType(wider, own string) string {
	if wider == "" || r.Retype == nil {
		return widen("", own)
	}
	if statement := r.Retype(wider); statement != "" {
		return "run: " + statement
	}
	return "make the column as long as its values need and its index allows, or index only a prefix of it and make it " + wider
}

// staging checks the table through which the first copy reaches one that exists, if it needs any.
func (c *checkup) staging(visible *sink, t tenancy) error {
	l := visible.layout
	hasRows, err := c.tableHasRows(l.Name, visible.found)
	if err != nil {
		return err
	}
	e := entry{ID: l.Source.ID, Definition: l.Source, Made: t.made != nil, Shared: c.shares(), Checked: l.demands()}
	if !hasRows && !visible.needsStaging(&e, l.Source) {
		return nil
	}
	for _, right := range []Right{ToCreate, ToDrop} {
		if err := c.rightIn(c.traits.Namespace, right); err != nil {
			return fmt.Errorf("the copy of table %s goes through a staging table, but %w", l.Name, err)
		}
	}
	staging, err := c.stagingLayout(&e, l)
	if err != nil {
		return err
	}
	return c.tryCreate(staging)
}

func (t *target) Lacks(ctx context.Context, pipeline string, tables []*schema.Table) (lacking []schema.Name, err error) {
	s, err := t.look(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	defer s.conn.Close()
	all, err := s.describeUsual(tables)
	for i, found := range all {
		if found == nil {
			lacking = append(lacking, s.usualName(tables[i]))
		}
	}
	return lacking, err
}
