package check

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier"
	"rowrelay/applier/internal/findings"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// rowCheck converts rows as a copy would, and has the server judge those that pass.
// Its tally is about the source's rows, and its faults are about the target's.
type rowCheck struct {
	*Checker
	tally findings.Tally
	// unjudged names the tables whose [catalog.Rules.Checks] the server couldn't be asked about.
	unjudged []string
	// current is the trial of the table whose rows are coming.
	current *trial
	// planned has each table's, since planning takes many queries.
	planned map[schema.TableID]*trial
}

// trial is the check of one table's rows.
type trial struct {
	*rowCheck
	source *schema.Table
	// layout is nil for a table that is refused as a whole.
	layout *layout.Layout
	// found is nil if the table would be made or reshaped.
	found *catalog.Table
	rules *catalog.Rules
	// ours is as in [history].
	ours bool
	// standIn is nil if the server can't be asked, and then uniques stands in for its unique indexes.
	standIn *standIn
	uniques []*unique

	values []schema.Value
	data   []byte
	// packBytes is the size of the present row's pack so far.
	packBytes int
}

// Rows is [applier.Target.CheckRows]. The result closes the connection, and is an [applier.Rereader].
func (c *Checker) Rows(tables []*schema.Table) applier.RowCheck {
	c.selected = tables
	for _, definition := range tables {
		_, _ = c.assigner.Reserve(definition) // Tables reports one that gets no name
	}
	return &rowCheck{Checker: c, planned: map[schema.TableID]*trial{}}
}

func (c *rowCheck) Close() { c.conn.Close() }

func (c *rowCheck) Findings() ([]string, error) {
	warnings, err := c.tally.Report()
	if collator, is := c.conn.(dialect.Collator); is && len(c.unjudged) > 0 {
		const format = "the rows weren't tried against the CHECK constraints, generated columns or partitions of %s, " +
			"which takes a temporary table, and binlog_format ROW if the target has a binlog; run: %s"
		warnings = append(warnings, fmt.Sprintf(format, sqltext.ListSome(c.unjudged, maxNamed), collator.GrantStandIns()))
	}
	return append(warnings, c.warnings...), errors.Join(append(c.faults, err)...)
}

func (c *rowCheck) Try(ctx context.Context, table *schema.Table, rows []schema.Row) error {
	c.tx.SetContext(ctx)
	if c.current == nil || c.current.source != table {
		if err := c.beginTrial(table); err != nil {
			return fmt.Errorf("prepare to try the rows of %s: %w", table.Name, err)
		}
	}
	t := c.current
	if t.layout == nil {
		return nil
	}
	passed := make([]schema.Row, 0, len(rows))
	for _, row := range rows {
		if t.convert(row) {
			passed = append(passed, row)
		}
	}
	if err := t.askServer(passed); err != nil {
		return fmt.Errorf("try the rows of %s: %w", table.Name, err)
	}
	return nil
}

func (c *rowCheck) endTrial() error {
	if c.current == nil {
		return nil
	}
	c.current.uniques = nil // which may be large
	return c.current.dropStandIn()
}

func (c *rowCheck) beginTrial(definition *schema.Table) (err error) {
	if err := c.endTrial(); err != nil {
		return err
	}
	c.current, err = c.trialOf(definition)
	if err != nil || c.current.layout == nil {
		return err
	}
	return c.current.endPlanning(c.current.planStandIn())
}

func (c *rowCheck) trialOf(definition *schema.Table) (*trial, error) {
	if t := c.planned[definition.ID]; t != nil {
		return t, nil
	}
	t := &trial{rowCheck: c, source: definition, rules: &catalog.Rules{}}
	c.planned[definition.ID] = t
	return t, t.endPlanning(t.plan())
}

func (t *trial) endPlanning(err error) error {
	if fault.Of(err) != nil { // which Tables reports
		t.layout = nil
	} else if err != nil {
		return err
	}
	return t.store.Rollback()
}

func (t *trial) plan() error {
	reserved := t.store.Tables().Get(t.source.ID)
	if reserved == nil {
		return nil
	}
	l, err := t.mapper.Own(reserved.Name, t.source)
	if err != nil {
		return err
	}
	found, err := t.tx.Describe(l.Name)
	// What isn't fit makes way for a new table, at the latest when the user has followed the cure.
	if err == nil && found != nil && found.Unfit == "" {
		l, err = t.planExisting(l, found)
	}
	if err == nil && t.found == nil && l.IsTooWide() {
		l, err = t.planPack(l)
	}
	if err != nil {
		return err
	}
	t.layout = l
	return nil
}

func (t *trial) planPack(plain *layout.Layout) (*layout.Layout, error) {
	packed, err := t.mapper.Pack(plain.Source)
	if err != nil {
		return nil, err
	}
	return t.mapper.Own(plain.Name, packed)
}

func (t *trial) planExisting(own *layout.Layout, found *catalog.Table) (*layout.Layout, error) {
	h, err := t.historyOf(own.Name, found)
	if err != nil || h.willReshape(own.Source) {
		return own, err
	}
	visible, err := t.bind(own, found, h)
	if err != nil {
		return nil, err
	}
	t.found = found
	t.ours = h.ours
	t.rules, err = t.conn.Rules(t.tx.Context(), own.Name)
	return visible.Layout, err
}
