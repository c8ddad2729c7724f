package expansion

import (
	"slices"

	"rowrelay/pipeline/changelog"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// Expander is the first step of a consumer's feed. A nil one leaves the records as they are.
type Expander struct {
	indexer *Indexer
	target  string
	// part is the last that was handed out of the next record.
	part uint64
	// awaited is a Cascade that the index had yet to reach.
	awaited uint64
}

// NewExpander is for a feed that starts after some part of its next record.
func (x *Indexer) NewExpander(target string, afterPart uint64) *Expander {
	return &Expander{indexer: x, target: target, part: afterPart}
}

// Ready reports whether Expand would get past the Cascade at which it last stopped.
func (x *Expander) Ready() bool {
	return x == nil || x.awaited == 0 || x.indexer.index.Saved() >= x.awaited
}

// Expand returns the start of some records with the changed rows in each Cascade's place, the last record that it has
// used up, and the bytes that it has added. It stops at a Cascade that the index has yet to reach,
// and in the middle of one once it has a batch.
func (x *Expander) Expand(records []schema.Record) (expanded []schema.Record, through uint64, size int, err error) {
	through = records[len(records)-1].Seq
	if x == nil || !slices.ContainsFunc(records, isCascade) {
		return records, through, 0, nil
	}
	index := x.indexer.index
	for _, r := range records {
		isDone := true
		switch {
		case r.Op != schema.Cascade:
			expanded = append(expanded, r)
		case index == nil || !index.Covers(r.Seq):
			err = x.reportUnindexed(&r)
		case index.Saved() < r.Seq:
			x.awaited = r.Seq
			isDone = false
		default:
			err = index.Expansion(r.Seq, x.part, x.indexer.state.Definition, func(change schema.Record) bool {
				isDone = size < changelog.BatchSize
				if isDone {
					expanded = append(expanded, change)
					size += changelog.SizeOf(&change)
					x.part = change.Part
				}
				return isDone
			})
		}
		if !isDone || err != nil {
			return expanded, r.Seq - 1, size, err
		}
		x.part = 0
	}
	return expanded, through, size, nil
}

// reportUnindexed is for a Cascade that is older than the index.
func (x *Expander) reportUnindexed(r *schema.Record) error {
	reason := "a foreign key's cascade into " + r.Table.Name.String() + " is older than the index of foreign keys"
	return x.indexer.state.Update(func(e *state.Edit) {
		e.AddCascadeGap(e.Target(x.target), e.ReachedFrom(r.Table.ID), r.Seq, reason)
	})
}
