package history

import (
	"fmt"
	"slices"

	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/schema"
)

// The functions here say why a table's rows are no longer what the log makes of them, or "" if they are.

// storageChange compares the table with the catalog.
func (t *Table) storageChange(current *catalog.Table) string {
	if current.Published.ID != t.note.Published {
		return "it has been published in another way, and the changes before that may be missing"
	}
	var kept int
	var hasNewFile bool
	for _, member := range current.Members {
		was, known := t.note.Members[member.OID]
		if known && (was.AttachedBy == member.AttachedBy || member == current.Class) {
			kept++
			hasNewFile = hasNewFile || was.File != member.File
		} else if !member.BornPartition {
			return fmt.Sprintf("the partition %s was attached", member.Name)
		}
	}
	switch {
	case kept < len(t.note.Members):
		return "a partition was detached or dropped"
	case current.Partitioned && current.Full != t.note.Full:
		return "the replica identity of its partitions changed"
	case hasNewFile:
		return t.changeByRewrite(current)
	}
	return ""
}

// changeByRewrite is for a table with a new file. That alone is what TRUNCATE
// and VACUUM FULL leave. With a changed column the file may hold new values.
func (t *Table) changeByRewrite(current *catalog.Table) string {
	for _, a := range current.Attributes {
		known := t.note.column(a.Number)
		switch {
		case a.Dropped && known != nil && t.findsRowsBy(a.Number):
			return fmt.Sprintf("it was rewritten, and lost its column %s, by which rows were found", known.Name)
		case !a.Dropped && (known == nil || known.Stamp != a.Stamp):
			return "it was altered, and rewritten or truncated"
		}
	}
	return ""
}

// findsRowsBy reports whether a wrong value in a column would lead a change to the wrong row, or to none.
func (t *Table) findsRowsBy(number int16) bool {
	if len(t.def.Key) == 0 {
		return !t.def.InsertsOnly || t.note.Full
	}
	return slices.Contains(t.numbers(t.def.Key), number)
}

// unexplainedFile is for tables that can lose rows with no message in the
// stream. It holds only once the stream has passed the catalog's changes.
func (t *Table) unexplainedFile(current *catalog.Table) string {
	if !current.Partitioned && current.Published.Truncate && !current.Published.Implicit {
		return ""
	}
	for _, member := range current.Members {
		was, known := t.note.Members[member.OID]
		if !known {
			was = asCreated(member)
		}
		if was.File != member.File && member.Xmin != t.truncatedBy {
			return fmt.Sprintf("%s was truncated or rewritten", member.Name)
		}
	}
	return ""
}

// asCreated returns a partition's first state. Its file is named after its OID until it is truncated or rewritten.
func asCreated(partition *catalog.Class) noteMember {
	if partition.Partitioned {
		return noteMember{AttachedBy: partition.AttachedBy}
	}
	return noteMember{File: partition.OID, AttachedBy: partition.AttachedBy}
}

// columnChange compares the table with its next definition.
func (t *Table) columnChange(next *Table, now *catalog.Class) string {
	for _, column := range next.def.Columns {
		var reason string
		if known := t.column(int16(column.ID)); known != nil {
			reason = t.changeByKeptColumn(*known, column, next, now)
		} else {
			reason = t.changeByNewColumn(column, next, now)
		}
		if reason != "" {
			return reason
		}
	}
	return ""
}

func (t *Table) changeByNewColumn(column schema.Column, next *Table, now *catalog.Class) string {
	number := int16(column.ID)
	a := now.Live(number)
	switch {
	case a == nil && next.findsRowsBy(number):
		return fmt.Sprintf("its column %s came and went, and rows were found by it meanwhile", column.Name)
	case a == nil:
		return "" // whatever it holds will be dropped
	case t.note.column(number) != nil:
		return fmt.Sprintf("its column %s is no longer left out", column.Name)
	case number <= t.note.Attributes:
		return fmt.Sprintf("its column %s was dropped and is back, as after a restore", column.Name)
	}
	if _, agreed := backfill(now, a.Name, &t.note); !agreed || a.IsGenerated() {
		return fmt.Sprintf("its new column %s has no one value for the older rows", column.Name)
	}
	return ""
}

func (t *Table) changeByKeptColumn(known, column schema.Column, next *Table, now *catalog.Class) string {
	number := int16(column.ID)
	if now.Live(number) == nil && known.Type.Native == column.Type.Native {
		return "" // whatever it holds will be dropped
	}
	before := t.note.column(number)
	after := next.note.column(number)
	switch {
	case before.Type != after.Type && !sameText(known.Type, column.Type):
		return fmt.Sprintf("its column %s changed from %s to %s", column.Name, known.Type.Native, column.Type.Native)
	case after.Formula.readsSystemColumn() && !before.Formula.readsSystemColumn():
		return fmt.Sprintf("its generated column %s has another expression in a new partition", column.Name)
	case !containsAll(after.Facts, before.Facts):
		return fmt.Sprintf("the type or expression of its column %s changed, and with it the stored values", column.Name)
	}
	return ""
}

// sameText reports whether a stored value reads the same as either type.
func sameText(a, b schema.Type) bool {
	plain := []string{"text", "varchar"}
	return a.Base == b.Base || slices.Contains(plain, a.Base) && slices.Contains(plain, b.Base)
}

func containsAll(have, want []string) bool {
	return slices.Equal(have, want) || !slices.ContainsFunc(want, func(fact string) bool { return !slices.Contains(have, fact) })
}
