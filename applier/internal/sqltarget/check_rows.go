package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/findings"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// rowCheck converts rows as a copy would, and has the server judge those that pass.
type rowCheck struct {
	*session
	selected []*schema.Table
	tally    findings.Tally
	warnings []string
	// faults are about the target's rows rather than the source's.
	faults []error
	// unjudged names the tables whose [Rules.Checks] the server couldn't be asked about.
	unjudged []string
	// trial is the present table's.
	trial *trial
	// planned has each table's, since planning takes many queries.
	planned map[schema.TableID]*trial
}

// trial is the check of one table's rows.
type trial struct {
	*rowCheck
	source *schema.Table
	// layout is nil for a table that is refused as a whole.
	layout *Layout
	// found is nil if the table would be made or reshaped.
	found *Found
	rules *Rules
	// ours is as in [tenancy].
	ours bool
	// standIn is nil if the server can't be asked, and then uniques stands in for its unique indexes.
	standIn *standIn
	uniques []*unique

	values []schema.Value
	data   []byte
	// packBytes is the size of the present row's pack so far.
	packBytes int
}

func (t *target) CheckRows(ctx context.Context, owner applier.Owner, tables []*schema.Table) (applier.RowCheck, error) {
	s, err := t.look(ctx, owner.Pipeline)
	if err != nil {
		return nil, err
	}
	for _, definition := range tables {
		_, _ = s.reserveName(definition) // Check reports a table that gets none
	}
	return &rowCheck{session: s, selected: tables, planned: map[schema.TableID]*trial{}}, nil
}

func (c *rowCheck) Close() { c.conn.Close() }

func (c *rowCheck) Findings() ([]string, error) {
	warnings, err := c.tally.Report()
	if collator, is := c.conn.(Collator); is && len(c.unjudged) > 0 {
		warnings = append(warnings, fmt.Sprintf("the rows weren't tried against the CHECK constraints, generated columns or partitions of %s, "+
			"which takes a temporary table, and binlog_format ROW if the target has a binlog; run: %s",
			listSome(c.unjudged), collator.GrantStandIns()))
	}
	return append(warnings, c.warnings...), errors.Join(append(c.faults, err)...)
}

func (c *rowCheck) Try(ctx context.Context, table *schema.Table, rows []schema.Row) error {
	c.ctx = ctx
	if c.trial == nil || c.trial.source != table {
		if err := c.begin(table); err != nil {
			return fmt.Errorf("prepare to try the rows of %s: %w", table.Name, err)
		}
	}
	t := c.trial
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
	if c.trial == nil {
		return nil
	}
	c.trial.uniques = nil // which may be large
	return c.trial.dropStandIn()
}

func (c *rowCheck) begin(definition *schema.Table) (err error) {
	if err := c.endTrial(); err != nil {
		return err
	}
	c.trial, err = c.trialOf(definition)
	if err != nil || c.trial.layout == nil {
		return err
	}
	return c.trial.endPlanning(c.trial.planStandIn())
}

func (c *rowCheck) trialOf(definition *schema.Table) (*trial, error) {
	if t := c.planned[definition.ID]; t != nil {
		return t, nil
	}
	t := &trial{rowCheck: c, source: definition, rules: &Rules{}}
	c.planned[definition.ID] = t
	return t, t.endPlanning(t.plan())
}

func (t *trial) endPlanning(err error) error {
	if fault.Of(err) != nil { // which Check reports
		t.layout, err = nil, nil
	}
	if err != nil {
		return err
	}
	return t.rollback()
}

func (t *trial) plan() error {
	held := t.tables[t.source.ID]
	if held == nil {
		return nil
	}
	l, err := t.ownLayout(held.Name, t.source)
	if err != nil {
		return err
	}
	found, err := t.describe(l.Name)
	// What isn't fit makes way for a new table, at the latest when the user has followed the cure.
	if err == nil && found != nil && found.Unfit == "" {
		l, err = t.planExisting(l, found)
	}
	if err == nil && t.found == nil && l.mapping.IsTooWide() {
		l, err = t.planPack(l)
	}
	if err != nil {
		return err
	}
	t.layout = l
	return nil
}

func (t *trial) planPack(plain *Layout) (*Layout, error) {
	packed, err := t.packRecord(&schema.Record{Table: plain.Source})
	if err != nil {
		return nil, err
	}
	return t.ownLayout(plain.Name, packed.Table)
}

func (t *trial) planExisting(own *Layout, found *Found) (*Layout, error) {
	tenancy, err := t.tenancyOf(own.Name, found)
	if err != nil || tenancy.willReshape(own.Source) {
		return own, err
	}
	k, err := t.sinkFor(own, found, tenancy)
	if err != nil {
		return nil, err
	}
	t.found, t.ours = found, tenancy.ours
	t.rules, err = t.conn.Rules(t.ctx, own.Name)
	return k.layout, err
}

// convert notes what is wrong with each of a row's values, and reports whether a copy would send the row.
func (t *trial) convert(row schema.Row) bool {
	passed := true
	t.values, t.packBytes = row.Values(t.values[:0]), 0
	for p, value := range t.values {
		switch {
		case t.layout.Columns[p].Computed:
		case value.State != schema.Present:
			passed = t.passesNull(row, p) && passed
		default:
			passed = t.passesValue(row, p, value.Data) && passed
		}
	}
	return passed && t.passesSize(row, findings.WholeRow, "the pack that holds the row's virtual columns", t.packBytes)
}

func (t *trial) problem(position int, kind string) findings.Problem {
	return findings.Problem{Table: t.source, Position: position, Kind: kind}
}

func (t *trial) passesNull(row schema.Row, position int) bool {
	column := &t.layout.Columns[position]
	rule := t.rules.Columns[column.Name]
	if !column.FillsNull && !rule.NotNull {
		return true
	}
	t.tally.Add(t.problem(position, "null"), row, func() findings.Finding {
		if column.FillsNull {
			return findings.Finding{Cause: errFilledNull.Error(), Cure: cureFor(ValueError{errFilledNull})}
		}
		finding := findings.Finding{Cause: "the target's column is NOT NULL", Cure: "change the rows at the source, or allow NULL there"}
		if rule.AllowNull != "" {
			finding.Cure = "change the rows at the source, or run: " + rule.AllowNull
		}
		return t.unlessTriggered(finding, column.Name)
	})
	return false
}

// unlessTriggered is for a finding that a trigger could prevent, by changing one of some columns first.
func (t *trial) unlessTriggered(finding findings.Finding, columns ...string) findings.Finding {
	if t.rules.Opaque || slices.ContainsFunc(columns, t.rules.MayChange) {
		finding.Cure, finding.Warning = "unless a trigger sees to that, "+finding.Cure, true
	}
	return finding
}

func (t *trial) passesValue(row schema.Row, position int, raw []byte) bool {
	column := &t.layout.Columns[position]
	data, outcome, err := column.Convert(t.data[:0], raw)
	t.data = data
	if err != nil {
		t.tally.Add(t.problem(position, "refused"), row, func() findings.Finding {
			return findings.Finding{Cause: reply(err), Cure: t.cureForValue(position, raw)}
		})
		return false
	}
	if !t.passesSize(row, position, "the value", len(data)) {
		return false
	}
	if column.Packed() {
		t.packBytes += column.SlotBytes(len(data))
	}
	if outcome&typemap.Substituted != 0 {
		t.tally.Add(t.problem(position, "substitute"), row, func() findings.Finding { return t.explainSubstitute(position, raw) })
		return !t.options.Strict
	}
	return true
}

func (t *trial) passesSize(row schema.Row, position int, what string, size int) bool {
	refusal := fault.Of(t.conn.CheckSize(what, size))
	if refusal == nil {
		return true
	}
	t.tally.Add(t.problem(position, "size"), row, func() findings.Finding {
		return findings.Finding{Cause: refusal.Cause.Error(), Cure: refusal.Cure}
	})
	return false
}

func (t *trial) explainSubstitute(position int, raw []byte) findings.Finding {
	cause := noEqual{}.Error()
	refusal, is := errors.AsType[noEqual](t.layout.substitute(position, raw, 0))
	if is {
		return findings.Finding{Cause: cause, Cure: refusal.cure + ", or change the rows at the source"}
	}
	cure := "since strict is false, it gets a substitute (" + t.layout.Columns[position].Substitute + ")"
	return findings.Finding{Cause: cause, Cure: cure, Warning: true}
}

// cureForValue offers a wider column if the one that rowrelay would have made holds the value.
func (t *trial) cureForValue(position int, raw []byte) string {
	const atSource = "change the rows at the source, or "
	column, own := &t.layout.Columns[position], &t.layout.mapping.Columns[position]
	if !holds(own, raw) || column.Existing.Type == "" {
		return atSource + "exclude the column"
	}
	wider := t.layout.widerFor(position, raw)
	if wider == column.Existing.Type {
		wider = ""
	}
	return atSource + t.rules.Columns[column.Name].cureByType(wider, own.Type)
}
