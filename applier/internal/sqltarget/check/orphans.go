package check

import (
	"slices"

	"rowrelay/applier"
	"rowrelay/applier/internal/findings"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/schema"
)

// link is a foreign key between two mirrored tables.
type link struct {
	catalog.Reference
	child                      *trial
	positions, parentPositions []int
	// wanted has the hashes of the child's values that no parent has been seen for.
	wanted map[string]struct{}
}

func (t *trial) appendLink(links []*link, reference catalog.Reference, definition *schema.Table) ([]*link, error) {
	child, err := t.existingTrial(definition)
	if child == nil || child.mayBeReplica() || slices.ContainsFunc(reference.ParentColumns, t.rules.MayChange) {
		return links, err
	}
	k := &link{
		Reference: reference, child: child, wanted: map[string]struct{}{},
		positions: child.positionsOf(reference.Columns), parentPositions: t.positionsOf(reference.ParentColumns),
	}
	if k.positions == nil || k.parentPositions == nil {
		return links, nil
	}
	return append(links, k), nil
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

// gather reads the child, and remembers at most so many of its values.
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
		child.warn("only the first %d values of table %s were tried against its foreign key %s; "+
			"watch `rowrelay status` after the start", most, k.Child, k.Name)
	}
	return err
}

func (k *link) noteOrphans(source applier.Rows) error {
	child := k.child
	var excused []string
	if child.assigner.Shares() { // a parent that is kept will do
		excused = append(excused, k.HashParents)
	}
	if !k.Validated { // an orphan that the target has already isn't written
		excused = append(excused, k.HashChildren)
	}
	for _, query := range excused {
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
