package typemap

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"rowrelay/schema"
)

// hashSuffix is the length of what makes a name distinct.
const hashSuffix = len("_01234567")

// Identifiers are a target's rules for names. They implement most of [Namer].
type Identifiers struct {
	QuoteMark string
	// FitTable and FitColumn return what the target allows of a name that will get a suffix of some length, or of 0 for none.
	FitTable, FitColumn func(name string, suffix int) string
	// FoldColumn returns a text that is equal for names of columns that the target can't tell apart. It may fold more than the target does.
	FoldColumn func(name string) string
	// ReservedColumns are the names, folded, that the target keeps for itself.
	ReservedColumns []string
}

// Quote implements [Namer].
func (r *Identifiers) Quote(name string) string {
	return r.QuoteMark + strings.ReplaceAll(name, r.QuoteMark, r.QuoteMark+r.QuoteMark) + r.QuoteMark
}

// Name implements [Namer].
func (r *Identifiers) Name(name string) string {
	if r.FitTable(name, 0) == name {
		return name
	}
	return r.DistinctName(name)
}

// DistinctName implements [Namer].
func (r *Identifiers) DistinctName(name string) string {
	return r.FitTable(name, hashSuffix) + nameHash(name)
}

// DistinctColumn returns another name for a column.
func (r *Identifiers) DistinctColumn(name string) string {
	return r.FitColumn(name, hashSuffix) + nameHash(name)
}

func nameHash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "_" + hex.EncodeToString(sum[:4])
}

// ColumnNames gives a table's columns allowed and distinct names.
// Of two that clash the older keeps its own, so that adding a column renames no other.
func (r *Identifiers) ColumnNames(table *schema.Table) []string {
	byAge := make([]int, len(table.Columns))
	for i := range byAge {
		byAge[i] = i
	}
	slices.SortStableFunc(byAge, func(a, b int) int { return cmp.Compare(table.Columns[a].ID, table.Columns[b].ID) })
	taken := map[string]bool{}
	for _, name := range r.ReservedColumns {
		taken[name] = true
	}
	names := make([]string, len(table.Columns))
	for _, i := range byAge {
		name := table.Columns[i].Name
		for r.FitColumn(name, 0) != name || taken[r.FoldColumn(name)] {
			name = r.DistinctColumn(name)
		}
		names[i] = name
		taken[r.FoldColumn(name)] = true
	}
	return names
}

// FoldASCII turns ASCII's letters, and no others, to lower case.
func FoldASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToLower(r)
		}
		return r
	}, name)
}
