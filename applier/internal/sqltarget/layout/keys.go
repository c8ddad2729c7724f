package layout

import (
	"slices"

	"rowrelay/schema"
)

// InKey reports whether a position is part of the key.
func (l *Layout) InKey(position int) bool { return slices.Contains(l.Source.Key, position) }

// IsKey reports whether a unique index on some columns is the one on the key.
func (l *Layout) IsKey(columns []string) bool {
	if l.KeyHash != nil {
		return slices.Equal(columns, []string{l.KeyHash.Name})
	}
	lacks := func(p int) bool { return !slices.Contains(columns, l.Columns[p].Name) }
	return len(columns) > 0 && len(columns) == len(l.Source.Key) && !slices.ContainsFunc(l.Source.Key, lacks)
}

// HasLooseKey reports whether the target may take two distinct keys for one.
func (l *Layout) HasLooseKey() bool {
	return slices.ContainsFunc(l.Source.Key, func(p int) bool { return l.Columns[p].LooseKey })
}

// KeyIsCut reports whether rowrelay's own layout indexes only a hash or a prefix of the key.
func (l *Layout) KeyIsCut() bool { return !slices.Equal(l.mapping.KeyParts, l.Names(l.Source.Key)) }

// HasPrimaryKey reports whether rowrelay's own layout makes a primary key of the source's key.
func (l *Layout) HasPrimaryKey() bool { return l.mapping.HasPrimaryKey() }

// PlainIndexes returns the source's indexes that the table can have. A primary key that isn't the key becomes one of them.
func (l *Layout) PlainIndexes() (plain []schema.Index) {
	source := l.Source
	primary := schema.Index{Name: source.Name.Local + "_key", Columns: ColumnIDs(source, source.PrimaryKey)}
	for _, index := range append(slices.Clone(source.Indexes), primary) {
		if !l.Covers(plain, index) && l.IndexParts(index) != nil && len(plain) < l.mapping.MaxIndexes() {
			plain = append(plain, index)
		}
	}
	return plain
}

// Covers reports whether the key, or one of some indexes, is on the columns of an index.
func (l *Layout) Covers(indexes []schema.Index, index schema.Index) bool {
	return slices.Equal(index.Columns, KeyIDs(l.Source)) ||
		slices.ContainsFunc(indexes, func(other schema.Index) bool { return slices.Equal(other.Columns, index.Columns) })
}

// IndexParts returns an index's parts as SQL, or nil if the table can't have it.
func (l *Layout) IndexParts(index schema.Index) []string {
	positions := Positions(l.Source, index.Columns)
	if len(positions) == 0 {
		return nil
	}
	return l.mapping.IndexParts(positions)
}
