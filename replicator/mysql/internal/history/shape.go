package history

import (
	"slices"
	"strings"

	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// shape is all that is known of a table, whether it is mirrored or not. Once it
// has been published it is never modified.
type shape struct {
	// id is 0 unless the table is mirrored.
	id schema.TableID
	// followed says that it differs from the one before only by a parent's names.
	followed bool

	Name schema.Name `json:"name"`
	// Engine is in lower case.
	Engine      string          `json:"engine"`
	Collation   string          `json:"collation"`
	Columns     []column        `json:"columns"`
	LastColumn  schema.ColumnID `json:"last_column"`
	Indexes     []index         `json:"indexes,omitempty"` // in the server's order
	ForeignKeys []foreignKey    `json:"foreign_keys,omitempty"`
	// Versioned marks a system-versioned table of MariaDB.
	Versioned bool `json:"versioned,omitempty"`
	// GuessedAt is the server's Unix time when the shape was read from the catalog
	// with no lock, or 0. It may already show any statement that began by then.
	GuessedAt int64 `json:"guessed_at,omitempty"`
	// Assumed says that Collation comes from a database which was itself guessed.
	Assumed bool `json:"assumed,omitempty"`
}

type column struct {
	schema.Column
	// inputs are the names in a generated column's expression, if it was read from the catalog.
	inputs []string

	Generated  bool `json:"generated,omitempty"`
	Virtual    bool `json:"virtual,omitempty"`
	RowEnd     bool `json:"row_end,omitempty"`
	Compressed bool `json:"compressed,omitempty"`
	// Pack marks a column for which [IsPack] holds.
	Pack bool `json:"pack,omitempty"`
	// Redacted says that its default and labels were kept out of the log, and are lost.
	Redacted bool `json:"redacted,omitempty"`
	// Doubtful says that a question mark in a label may stand for another character.
	Doubtful bool `json:"doubtful,omitempty"`
	// Seen are the positions of a doubtful column's labels with a question mark that some row has shown to be right.
	Seen []int `json:"seen,omitempty"`
	// Unsearched says that the table was too large to search for rows with the others.
	Unsearched bool `json:"unsearched,omitempty"`
}

type index struct {
	Name    string `json:"name"`
	Parts   []part `json:"parts"`
	Unique  bool   `json:"unique,omitempty"`
	Special bool   `json:"special,omitempty"`
	// Hashed marks a unique key that MariaDB keeps by a hidden column.
	Hashed bool `json:"hashed,omitempty"`
	// Implicit marks one made for a foreign key, which goes when another can serve.
	Implicit bool `json:"implicit,omitempty"`
}

// part is a column of an index, or with Column 0 an expression.
type part struct {
	Column schema.ColumnID `json:"column,omitempty"`
	Prefix int             `json:"prefix,omitempty"`
}

type foreignKey struct {
	Name          string            `json:"name"`
	Columns       []schema.ColumnID `json:"columns"`
	Parent        schema.Name       `json:"parent"`
	ParentColumns []string          `json:"parent_columns"`
	OnDelete      schema.Action     `json:"on_delete,omitempty"`
	OnUpdate      schema.Action     `json:"on_update,omitempty"`
}

// database holds a database's default collation.
type database struct {
	Collation string `json:"collation,omitempty"`
	// GuessedAt is as in a shape.
	GuessedAt int64 `json:"guessed_at,omitempty"`
}

// clone's slices may be modified, but not those of their elements.
func (s *shape) clone() *shape {
	c := *s
	c.followed = false
	c.Columns = slices.Clone(s.Columns)
	c.Indexes = slices.Clone(s.Indexes)
	c.ForeignKeys = slices.Clone(s.ForeignKeys)
	return &c
}

func (s *shape) newColumnID() schema.ColumnID {
	s.LastColumn++
	return s.LastColumn
}

// named returns the column of that name, or nil.
func (s *shape) named(name string) *column {
	return s.at(s.position(name))
}

func (s *shape) position(name string) int {
	return slices.IndexFunc(s.Columns, func(c column) bool { return sameName(c.Name, name) })
}

// column returns the column with that id, or nil.
func (s *shape) column(id schema.ColumnID) *column {
	return s.at(slices.IndexFunc(s.Columns, func(c column) bool { return c.ID == id }))
}

func (s *shape) at(i int) *column {
	if i < 0 {
		return nil
	}
	return &s.Columns[i]
}

// sameName compares names of columns and constraints.
func sameName(a, b string) bool { return strings.EqualFold(a, b) }

func (s *shape) index(name string) int {
	return slices.IndexFunc(s.Indexes, func(x index) bool { return sameName(x.Name, name) })
}

func (s *shape) foreignKey(name string) int {
	return slices.IndexFunc(s.ForeignKeys, func(k foreignKey) bool { return sameName(k.Name, name) })
}

// keyIndex returns the index that the server takes for the primary key, or nil.
func (s *shape) keyIndex() *index {
	for i, x := range s.Indexes {
		unfit := func(p part) bool {
			c := s.column(p.Column)
			return c == nil || c.Nullable || c.Virtual || p.Prefix > 0
		}
		if x.Name == ddl.Primary || x.Unique && !x.Hashed && !slices.ContainsFunc(x.Parts, unfit) {
			return &s.Indexes[i]
		}
	}
	return nil
}

// sortIndexes puts them as the server does, whose order picks the key of a table with no primary one.
func (s *shape) sortIndexes() {
	rank := func(x index) (rank int) {
		switch {
		case x.Name == ddl.Primary:
			return 0
		case !x.Unique:
			return 6
		case x.Hashed:
			return 5
		}
		if slices.ContainsFunc(x.Parts, func(p part) bool { return p.Column == 0 || s.column(p.Column).Nullable }) {
			rank += 2
		}
		if slices.ContainsFunc(x.Parts, func(p part) bool { return p.Prefix > 0 }) {
			rank++
		}
		return rank + 1
	}
	slices.SortStableFunc(s.Indexes, func(a, b index) int { return rank(a) - rank(b) })
}

// hiddenFields returns the fields that follow the columns in a row image.
func (s *shape) hiddenFields(on *server) (fields []Field) {
	if s.Versioned && !slices.ContainsFunc(s.Columns, func(c column) bool { return c.RowEnd }) {
		instant := newType("timestamp", "timestamp(6)", "", 6, 0)
		rowStart := Field{Type: instant, Position: -1, Hidden: true}
		rowEnd := Field{Type: instant, Position: -1, Hidden: true, RowEnd: true}
		fields = append(fields, rowStart, rowEnd)
	}
	computed := Field{Position: -1, Hidden: true, Nullable: true, Generated: true, Virtual: true}
	for _, x := range s.Indexes {
		if x.Hashed {
			fields = append(fields, computed)
		}
		for _, p := range x.Parts {
			if p.Column == 0 && on.version < 80018 { // later ones leave a functional index's value out
				fields = append(fields, computed)
			}
		}
	}
	return fields
}
