package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/findings"
	"rowrelay/schema"
)

// Reread tries what no row shows by itself: the foreign keys to each table, and the rows that the table has already.
func (c *rowCheck) Reread(ctx context.Context, source applier.Rows) error {
	c.ctx = ctx
	if err := c.endTrial(); err != nil {
		return err
	}
	if _, enforces := c.conn.(Referrer); !enforces && !c.shares() {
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
	if c.shares() {
		if err := t.findKeptDuplicates(source); err != nil {
			return err
		}
	}
	referrer, enforces := c.conn.(Referrer)
	if !enforces || len(t.found.Children) == 0 {
		return nil
	}
	references, err := referrer.ReferencesTo(c.ctx, t.layout.Name)
	if err != nil {
		return err
	}
	var links []*link
	for _, reference := range references {
		if child := c.holder(reference.Child); child != nil {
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
	if err := c.sync(); err != nil {
		return false, err
	}
	err := c.conn.Scan(c.ctx, sql, emit)
	if err != nil && c.conn.Classify(err) == Outage {
		return false, err
	}
	return err == nil, c.rollback()
}

// mayBeReplica reports whether the table may be written with its foreign keys off.
func (t *trial) mayBeReplica() bool { return len(t.found.Attached.Triggers) > 0 }

// positionsOf returns nil unless the pipeline gives each of the columns its values.
func (t *trial) positionsOf(columns []string) (positions []int) {
	for _, name := range columns {
		at := slices.IndexFunc(t.layout.Columns, func(c Column) bool { return c.Name == name && !c.Computed })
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
		literals, has := t.layout.literals(positions, row)
		if has && !slices.Contains(literals, "NULL") {
			tuples, of = append(tuples, literals), append(of, row)
		}
	}
	return tuples, of
}

// link is a foreign key between two mirrored tables.
type link struct {
	Reference
	child                      *trial
	positions, parentPositions []int
	// wanted has the hashes of the child's values that no parent has been seen for.
	wanted map[string]struct{}
}

func (t *trial) appendLink(links []*link, reference Reference, definition *schema.Table) ([]*link, error) {
	child, err := t.existingTrial(definition)
	if child == nil || child.mayBeReplica() || slices.ContainsFunc(reference.ParentColumns, t.rules.MayChange) {
		return links, err
	}
	k := &link{Reference: reference, child: child, wanted: map[string]struct{}{}}
	k.positions, k.parentPositions = child.positionsOf(reference.Columns), t.positionsOf(reference.ParentColumns)
	if k.positions == nil || k.parentPositions == nil {
		return links, nil
	}
	return append(links, k), nil
}

// errUnanswered ends a reading from which nothing can be concluded.
var errUnanswered = errors.New("the target refuses a query")

// conclusive takes the result of [applier.Rows.Read], and reports whether every row was read and judged.
func conclusive(whole bool, err error) (bool, error) {
	if errors.Is(err, errUnanswered) {
		return false, nil
	}
	return whole, err
}

// hashes has the server hash the values at some positions, since only it knows which are equal.
func (t *trial) hashes(k *link, positions []int, rows []schema.Row, emit func(hash string, row schema.Row)) error {
	tuples, rows := t.tuples(positions, rows)
	if len(tuples) == 0 {
		return nil
	}
	answered, err := t.ask(k.HashValues(tuples), func(values []schema.Value) error {
		emit(string(values[0].Data), rows[0])
		rows = rows[1:]
		return nil
	})
	if err == nil && !answered {
		return errUnanswered
	}
	return err
}

// findOrphans reads each child before and after the parent. The source may be written meanwhile, but a value that
// the child has both times had no parent in between.
func (t *trial) findOrphans(links []*link, source applier.Rows) error {
	for _, k := range links {
		if err := k.gather(source, maxRemembered/len(links)); err != nil {
			return err
		}
	}
	isMet := func(k *link) bool { return len(k.wanted) == 0 }
	links = slices.DeleteFunc(links, isMet)
	if len(links) == 0 {
		return nil
	}
	whole, err := conclusive(source.Read(t.source, func(rows []schema.Row) error {
		for _, k := range links {
			if err := t.hashes(k, k.parentPositions, rows, func(hash string, _ schema.Row) { delete(k.wanted, hash) }); err != nil {
				return err
			}
		}
		return nil
	}))
	if !whole {
		return err
	}
	for _, k := range slices.DeleteFunc(links, isMet) {
		if err := k.noteOrphans(source); err != nil {
			return err
		}
	}
	return nil
}

func (k *link) gather(source applier.Rows, most int) error {
	child := k.child
	_, err := conclusive(source.Read(child.source, func(rows []schema.Row) error {
		return child.hashes(k, k.positions, rows, func(hash string, _ schema.Row) {
			if len(k.wanted) < most {
				k.wanted[hash] = struct{}{}
			}
		})
	}))
	if len(k.wanted) == most {
		child.warnings = append(child.warnings, fmt.Sprintf("only the first %d values of table %s were tried against its foreign key %s; "+
			"watch `rowrelay status` after the start", most, k.Child, k.Name))
	}
	return err
}

func (k *link) noteOrphans(source applier.Rows) error {
	child := k.child
	// A parent that is kept will do, and an orphan that the target has already isn't written.
	for query, counts := range map[string]bool{k.HashParents: child.shares(), k.HashChildren: !k.Validated} {
		if !counts {
			continue
		}
		answered, err := child.ask(query, func(values []schema.Value) error {
			delete(k.wanted, string(values[0].Data))
			return nil
		})
		if !answered {
			return err
		}
	}
	position := findings.WholeRow
	if len(k.positions) == 1 {
		position = k.positions[0]
	}
	finding := findings.Finding{
		Cause: "the target's foreign key " + k.Name + " finds no parent for the row",
		Cure:  "change the rows at the source, or run: " + k.Drop,
	}
	_, err := conclusive(source.Read(child.source, func(rows []schema.Row) error {
		return child.hashes(k, k.positions, rows, func(hash string, row schema.Row) {
			if _, is := k.wanted[hash]; is {
				child.tally.Add(child.problem(position, "orphan of "+k.Name), row, func() findings.Finding { return finding })
			}
		})
	}))
	return err
}
