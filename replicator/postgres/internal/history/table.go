package history

import (
	"encoding/json"
	"slices"

	"rowrelay/internal/fault"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
	"rowrelay/replicator/postgres/internal/excluded"
	"rowrelay/replicator/postgres/internal/stored"
	"rowrelay/schema"
)

// Table is a mirrored table, as the log knows it at the stream's position. Within the package it also serves as a draft of one.
type Table struct {
	def  *schema.Table
	note note
	// reconciledWith is the catalog that def was made from, or nil if it came from a relation message.
	reconciledWith *catalog.Catalog
	// truncatedBy is the last transaction whose TRUNCATE was streamed.
	truncatedBy uint32
	// staleIn is the last transaction that made the table stale.
	staleIn *schema.Origin
}

// note is stored as a definition's metadata. It has what it takes to tell later what has happened to the table.
type note struct {
	Version int    `json:"version"`
	OID     uint32 `json:"oid"`
	// Columns are all that exist, excluded ones too, and Attributes is the highest number used so far.
	Columns    []noteColumn `json:"columns"`
	Attributes int16        `json:"attributes"`
	// Members are the table and its partitions, by OID.
	Members map[uint32]noteMember `json:"members"`
	// Published is the [catalog.Publishing.ID].
	Published string `json:"published"`
	// Complete is Published once no transaction is left that wrote the table before that.
	Complete    string `json:"complete,omitempty"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// Full says that old rows come whole.
	Full         bool   `json:"full,omitempty"`
	PrimaryIndex uint32 `json:"primary_index,omitempty"`
	// Changes is the count of unpublished changes from just before the last copy.
	Changes string `json:"changes,omitempty"`
}

type noteMember struct {
	File       uint32 `json:"file"`
	AttachedBy uint32 `json:"attached_by,omitempty"`
}

// noteColumn is an attribute. Its number is the column's id.
type noteColumn struct {
	Number int16  `json:"number"`
	Name   string `json:"name"`
	Type   uint32 `json:"type"`
	// Stamp is the attribute's when the table was last reconciled.
	Stamp uint32 `json:"stamp,omitempty"`
	// Excluded is set if the column is kept out of the log. Doubted says that it is only until the catalog tells which one it is.
	Excluded *exclusion.Origin `json:"excluded,omitempty"`
	Doubted  bool              `json:"doubted,omitempty"`
	// Unsent says that the stream lacks the column. Formula then computes it, if it is generated.
	Unsent  bool     `json:"unsent,omitempty"`
	Formula *formula `json:"formula,omitempty"`
	Facts   []string `json:"facts,omitempty"`
}

func (n *note) column(number int16) *noteColumn {
	if at := slices.IndexFunc(n.Columns, func(c noteColumn) bool { return c.Number == number }); at >= 0 {
		return &n.Columns[at]
	}
	return nil
}

// Parse reads the note of one of the log's definitions. Any goroutine may call it.
func Parse(def *schema.Table) (*Table, error) {
	t := &Table{def: def}
	if json.Unmarshal(def.Metadata, &t.note) != nil || t.note.Version != stored.Version {
		return nil, stored.ErrUnreadable
	}
	return t, nil
}

// Definition returns the one that was logged last.
func (t *Table) Definition() *schema.Table { return t.def }

// OID returns the table's in the source.
func (t *Table) OID() uint32 { return t.note.OID }

// Count returns the last one given to [History.NoteCount], or "" if the table is published whole or hasn't been copied.
func (t *Table) Count() string { return t.note.Changes }

// PublishingID returns the [catalog.Publishing.ID] that the definition has.
func (t *Table) PublishingID() string { return t.note.Published }

// IsComplete reports whether no transaction is left that wrote the table before it was published.
func (t *Table) IsComplete() bool { return t.note.Complete == t.note.Published }

// IsReconciled reports whether the definition is a catalog's, and not only a relation message's.
func (t *Table) IsReconciled() bool { return t.reconciledWith != nil }

// Excludes reports whether the definition keeps an attribute out.
func (t *Table) Excludes(number int16) bool {
	noted := t.note.column(number)
	return noted != nil && noted.Excluded != nil
}

// revision returns a draft that starts as a copy.
func (t *Table) revision() *Table { return &Table{def: t.def.Clone(), note: t.note} }

// column returns a column of the definition, or nil. The table may be nil.
func (t *Table) column(number int16) *schema.Column {
	if t == nil {
		return nil
	}
	if at := t.def.Position(schema.ColumnID(number)); at >= 0 {
		return &t.def.Columns[at]
	}
	return nil
}

// numbers returns the attribute numbers of the definition's columns at some positions.
func (t *Table) numbers(positions []int) []int16 {
	var numbers []int16
	for _, at := range positions {
		numbers = append(numbers, int16(t.def.Columns[at].ID))
	}
	return numbers
}

// positions is the inverse of numbers. It is nil unless the definition has all of the attributes.
func (t *Table) positions(numbers []int16) []int {
	var positions []int
	for _, number := range numbers {
		at := t.def.Position(schema.ColumnID(number))
		if at < 0 {
			return nil
		}
		positions = append(positions, at)
	}
	return positions
}

// setKey refuses a key that has an excluded column.
func (t *Table) setKey(key []int16, rules exclusion.Rules) error {
	for _, number := range key {
		if noted := t.note.column(number); noted != nil && !noted.Unsent && t.column(number) == nil {
			return fault.Refused(excluded.InKey(t.def.Name, noted.Name), rules.KeyCure(t.def.Name, noted.Name))
		}
	}
	t.def.Key = t.positions(key)
	for _, at := range t.def.Key {
		t.def.Columns[at].Nullable = false
	}
	return nil
}

// addIndex leaves out the key's index, and one on a column that the log lacks.
func (t *Table) addIndex(i schema.Index) {
	positions := make([]int, len(i.Columns))
	for n, id := range i.Columns {
		positions[n] = t.def.Position(id)
	}
	if !slices.Contains(positions, -1) && !slices.Equal(positions, t.def.Key) {
		t.def.Indexes = append(t.def.Indexes, i)
	}
}
