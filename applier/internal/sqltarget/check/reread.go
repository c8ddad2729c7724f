package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/schema"
)

// Reread tries what no row shows by itself: the foreign keys to each table, and the rows that the table has already.
func (c *rowCheck) Reread(ctx context.Context, source applier.Rows) error {
	c.tx.SetContext(ctx)
	if err := c.endTrial(); err != nil {
		return err
	}
	if _, enforces := c.conn.(dialect.Referrer); !enforces && !c.assigner.Shares() {
		return nil
	}
	for _, definition := range c.selected {
		if !source.IsWhole(definition) {
			continue
		}
		if err := c.relate(definition, source); err != nil {
			return fmt.Errorf("try the keys of %s: %w", definition.Name, err)
		}
	}
	return nil
}

func (c *rowCheck) relate(definition *schema.Table, source applier.Rows) error {
	t, err := c.existingTrial(definition)
	if t == nil {
		return err
	}
	if c.assigner.Shares() {
		if err := t.findKeptDuplicates(source); err != nil {
			return err
		}
	}
	referrer, enforces := c.conn.(dialect.Referrer)
	if !enforces || len(t.found.Children) == 0 {
		return nil
	}
	references, err := referrer.ReferencesTo(c.tx.Context(), t.layout.Name)
	if err != nil {
		return err
	}
	var links []*link
	for _, reference := range references {
		if child := c.store.Tables().Holder(reference.Child); child != nil {
			links, err = t.appendLink(links, reference, child.Definition)
		} else {
			err = t.findHeldRows(reference, source)
		}
		if err != nil {
			return err
		}
	}
	return t.findOrphans(links, source)
}

// existingTrial returns nil unless the target has the table, and it is fit for the source's rows as it is.
func (c *rowCheck) existingTrial(definition *schema.Table) (*trial, error) {
	t, err := c.trialOf(definition)
	if err != nil || t.layout == nil || t.found == nil {
		return nil, err
	}
	return t, nil
}

// ask runs a query in a transaction of its own. It reports false if the server refuses it, as for a value that has its own finding.
func (c *rowCheck) ask(sql string, emit func([]schema.Value) error) (answered bool, _ error) {
	if err := c.tx.Sync(); err != nil {
		return false, err
	}
	err := c.conn.Scan(c.tx.Context(), sql, emit)
	if err != nil && c.conn.Classify(err) == dialect.Outage {
		return false, err
	}
	return err == nil, c.store.Rollback()
}

// errUnanswered ends a reading from which nothing can be concluded.
var errUnanswered = errors.New("the target refuses a query")

// conclusive is given the result of [applier.Rows.Read], and reports whether every row was read and judged.
func conclusive(whole bool, err error) (bool, error) {
	if errors.Is(err, errUnanswered) {
		return false, nil
	}
	return whole, err
}

// mayBeReplica reports whether the table may be written with its foreign keys off.
func (t *trial) mayBeReplica() bool { return len(t.found.Attached.Triggers) > 0 }

// positionsOf returns nil unless the pipeline gives each of the columns its values.
func (t *trial) positionsOf(columns []string) (positions []int) {
	for _, name := range columns {
		at := slices.IndexFunc(t.layout.Columns, func(c layout.Column) bool { return c.Name == name && !c.Computed })
		if at < 0 {
			return nil
		}
		positions = append(positions, at)
	}
	return positions
}

// tuples returns the values at some positions as SQL, for those of the rows that have no NULL there.
func (t *trial) tuples(positions []int, rows []schema.Row) (tuples [][]string, of []schema.Row) {
	for _, row := range rows {
		literals, has := t.literals(positions, row)
		if has && !slices.Contains(literals, "NULL") {
			tuples = append(tuples, literals)
			of = append(of, row)
		}
	}
	return tuples, of
}
