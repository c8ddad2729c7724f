package check

import (
	"crypto/sha256"
	"slices"

	"rowrelay/applier/internal/findings"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/schema"
)

// maxRemembered bounds the memory for one table's unique indexes, at about 50 MB.
const maxRemembered = 1 << 21

// unique finds the rows that a unique index takes for equal, where there is no stand-in to do it.
type unique struct {
	columns   []string
	positions []int
	seen      map[[12]byte]struct{}
}

// uniquesToWatch returns those of the table's unique indexes that are on whole, mirrored columns.
func (t *trial) uniquesToWatch() (all []*unique) {
	if t.found == nil {
		return nil
	}
	l := t.layout
	for _, columns := range t.found.Unique {
		at := l.Where(func(p int) bool { return !l.Columns[p].Computed && slices.Contains(columns, l.Columns[p].Name) })
		if len(at) > 0 && len(at) == len(columns) && t.mayCollide(columns) {
			all = append(all, &unique{columns: columns, positions: at, seen: map[[12]byte]struct{}{}})
		}
	}
	return all
}

func (t *trial) findCollisions(rows []schema.Row) error {
	for _, u := range t.uniques {
		if err := t.findCollisionsIn(u, rows); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) findCollisionsIn(u *unique, rows []schema.Row) error {
	// No index takes a NULL for equal to another.
	rows = slices.DeleteFunc(slices.Clone(rows), func(row schema.Row) bool {
		t.values = row.Values(t.values[:0])
		return slices.ContainsFunc(u.positions, func(p int) bool { return t.values[p].State != schema.Present })
	})
	entries := make([]schema.Row, len(rows))
	for _, position := range u.positions {
		weights, err := t.weights(position, rows)
		if err != nil {
			return err
		}
		for i, weight := range weights {
			entries[i] = entries[i].AppendData([]byte(weight))
		}
	}
	names := t.columnList(u.positions)
	for i, entry := range entries {
		sum := sha256.Sum256(entry)
		digest := [12]byte(sum[:12])
		_, taken := u.seen[digest]
		switch {
		case taken:
			t.tally.Add(t.problem(u.positions[0], "duplicate "+names), rows[i], func() findings.Finding {
				cause := "the target's unique index on " + names + " takes the row for a duplicate of an earlier one"
				return t.unlessTriggered(findings.Finding{Cause: cause, Cure: collisionCure}, u.columns...)
			})
		case len(u.seen) < maxRemembered/len(t.uniques):
			u.seen[digest] = struct{}{}
		default:
			t.warn("table %s has too many rows to find every duplicate in its unique indexes "+
				"without a temporary table; let the target's user create one", t.layout.Name)
		}
	}
	return nil
}

// weights returns what an index compares of a column's values, which have all been converted before.
func (t *trial) weights(position int, rows []schema.Row) ([]string, error) {
	column := &t.layout.Columns[position]
	texts := make([][]byte, len(rows))
	plain := make([]string, len(rows))
	for i, row := range rows {
		t.values = row.Values(t.values[:0])
		data, _, err := column.Convert(nil, t.values[position].Data)
		if err != nil {
			return nil, err
		}
		texts[i] = data
		plain[i] = string(data)
	}
	collator, is := t.conn.(dialect.Collator)
	if is && column.Existing.Collation != "" && boundedText.MatchString(column.Existing.Type) {
		return collator.Weights(t.tx.Context(), column, texts)
	}
	return plain, nil
}
