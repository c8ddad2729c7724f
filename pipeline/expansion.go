package pipeline

import (
	"slices"

	"rowrelay/pipeline/cascade"
	"rowrelay/schema"
)

// expander is the stage of a feed that puts the changed rows in each Cascade's place.
type expander struct {
	pipeline *pipeline
	target   string
	// part is the last that was handed out of the next record.
	part uint64
	// awaited is a Cascade that the index had yet to reach.
	awaited uint64
}

// newExpander returns nil for a database, which repeats a cascade itself, and for a connector, which does as Debezium does.
func newExpander(d *delivery, after uint64) *expander {
	if d.pipeline.ledger.target(d.id).OnGap == "" {
		return nil
	}
	x := &expander{pipeline: d.pipeline, target: d.id}
	if within := d.within.Load(); within != nil && within.Seq == after {
		x.part = within.Part
	}
	return x
}

func (x *expander) isReady() bool {
	return x == nil || x.awaited == 0 || x.pipeline.cascades.Saved() >= x.awaited
}

// expand returns the first of some records, up to and with the number through, and the bytes that it has added.
// It stops at a Cascade that the index has yet to reach, and in the middle of one once it has a batch.
func (x *expander) expand(records []schema.Record) (expanded []schema.Record, through uint64, size int, err error) {
	through = records[len(records)-1].Seq
	if x == nil || !slices.ContainsFunc(records, isCascade) {
		return records, through, 0, nil
	}
	index := x.pipeline.cascades
	for _, r := range records {
		whole := true
		switch {
		case r.Op != schema.Cascade:
			expanded = append(expanded, r)
		case index == nil || !index.Covers(r.Seq):
			err = x.reportUnindexed(&r)
		case index.Saved() < r.Seq:
			x.awaited, whole = r.Seq, false
		default:
			err = index.Expansion(r.Seq, x.part, x.pipeline.ledger.definition, func(change schema.Record) bool {
				whole = size < batchSize
				if whole {
					expanded, size, x.part = append(expanded, change), size+sizeOf(&change), change.Part
				}
				return whole
			})
		}
		if !whole || err != nil {
			return expanded, r.Seq - 1, size, err
		}
		x.part = 0
	}
	return expanded, through, size, nil
}

// reportUnindexed is for a Cascade that is older than the index.
func (x *expander) reportUnindexed(r *schema.Record) error {
	l := x.pipeline.ledger
	return l.update(x.pipeline.ctx, func(e *edit) {
		reason := "a foreign key's cascade into " + r.Table.Name.String() + " is older than the index of foreign keys"
		e.cascadeGap(l.targets[x.target], cascade.Gap{Tables: l.reachedFrom(r.Table.ID), Since: r.Seq, Reason: reason})
	})
}

// reachedFrom returns a table, and all that a cascade into it may go on to. The caller holds mu or editing.
func (l *ledger) reachedFrom(table schema.TableID) []schema.TableID {
	return schema.Reach(table, func(id schema.TableID) []schema.TableID { return l.children[id] })
}

// partOf returns one of the changes that a Cascade stands for, if there is such a one.
func (p *pipeline) partOf(seq, part uint64) (found *schema.Record) {
	if p.cascades == nil {
		return nil
	}
	// After an error the refusal is traced at a later try.
	_ = p.cascades.Expansion(seq, part-1, p.ledger.definition, func(change schema.Record) bool {
		found = &change
		return false
	})
	return found
}
