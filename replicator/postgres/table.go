package postgres

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/schema"
)

// table is a mirrored table, as the log knows it at the stream's position.
type table struct {
	def  *schema.Table
	note note
	// settledWith is the catalog that def was made from, or nil if it came from a relation message.
	settledWith *catalog
	// truncatedBy is the last transaction whose TRUNCATE was streamed.
	truncatedBy uint32
	// staleIn is the last transaction that made the table stale.
	staleIn *schema.Origin
	// counted is when note.Changes was read, and recopyAt the earliest time to act on other counts.
	counted, recopyAt time.Time
	// reported is the count that last made the table stale.
	reported string
}

// note is a definition's memo: what it takes to tell later what has happened to the table.
type note struct {
	Version int    `json:"version"`
	OID     uint32 `json:"oid"`
	// Columns are all that exist, excluded ones too, and Attributes is the highest number used so far.
	Columns    []noteColumn `json:"columns"`
	Attributes int16        `json:"attributes"`
	// Members are the table and its partitions, by OID.
	Members   map[uint32]noteMember `json:"members"`
	Published string                `json:"published"`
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
	// Stamp is the attribute's when the table was last settled.
	Stamp uint32 `json:"stamp,omitempty"`
	// Excluded is set if the column is kept out of the log. Doubted says that it is only until the catalog tells which one it is.
	Excluded *exclusion.Origin `json:"excluded,omitempty"`
	Doubted  bool              `json:"doubted,omitempty"`
	// Unsent says that the stream lacks the column. Formula then computes it, if it is generated.
	Unsent  bool     `json:"unsent,omitempty"`
	Formula *formula `json:"formula,omitempty"`
	Facts   []string `json:"facts,omitempty"`
}

// exclusion returns why an attribute is kept out, or nil. It has a name in a relation message, or in its class, which may be nil.
func (c *capture) exclusion(old *table, now *class, number int16, name exclusion.Origin) *exclusion.Origin {
	if origin := now.origin(number); origin != nil {
		return origin
	}
	if a := now.live(number); a != nil && c.exclusions.Spares(now.name, a.name) {
		return nil
	}
	// It may have had a name that was excluded only between two catalogs.
	if old != nil {
		known := old.note.column(number)
		if known != nil && known.Excluded != nil && !known.Doubted && c.exclusions.Holds(*known.Excluded) {
			return known.Excluded
		}
	}
	return c.exclusions.OriginOf(nil, name.Table, name.Column)
}

func (n *note) column(number int16) *noteColumn {
	if at := slices.IndexFunc(n.Columns, func(c noteColumn) bool { return c.Number == number }); at >= 0 {
		return &n.Columns[at]
	}
	return nil
}

// column returns a column of the definition, or nil. The table may be nil.
func (t *table) column(number int16) *schema.Column {
	if t == nil {
		return nil
	}
	if at := t.def.Position(schema.ColumnID(number)); at >= 0 {
		return &t.def.Columns[at]
	}
	return nil
}

func (t *table) numbers(positions []int) []int16 {
	var numbers []int16
	for _, at := range positions {
		numbers = append(numbers, int16(t.def.Columns[at].ID))
	}
	return numbers
}

// positions is nil unless the definition has all of the attributes.
func (t *table) positions(numbers []int16) []int {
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
func (t *table) setKey(key []int16, rules exclusion.Rules) error {
	for _, number := range key {
		if column := t.note.column(number); column != nil && !column.Unsent && t.column(number) == nil {
			return fault.Refused(excludedKey(t.def.Name, column.Name), rules.KeyCure(t.def.Name, column.Name))
		}
	}
	t.def.Key = t.positions(key)
	for _, at := range t.def.Key {
		t.def.Columns[at].Nullable = false
	}
	return nil
}

func restored(def *schema.Table) (*table, error) {
	t := &table{def: def}
	if json.Unmarshal(def.Metadata, &t.note) != nil || t.note.Version != formatVersion {
		return nil, errNewerFormat
	}
	return t, nil
}

func (c *capture) restore(defs []*schema.Table) error {
	for _, def := range defs {
		t, err := restored(def)
		if err != nil {
			return err
		}
		c.tables[t.note.OID] = t
	}
	return nil
}

// draft starts a definition, which define makes the table's.
func (c *capture) draft(oid uint32, name schema.Name) *table {
	return &table{
		def:  &schema.Table{Engine: schema.Postgres, Database: c.config.Database, Name: name},
		note: note{Version: formatVersion, OID: oid},
	}
}

// revision is a draft that starts as a copy.
func (t *table) revision() *table { return &table{def: t.def.Clone(), note: t.note} }

// define logs a draft, unless it is what the log has already.
func (c *capture) define(draft *table) (t *table, changed bool, err error) {
	if draft.def.Metadata, err = json.Marshal(draft.note); err != nil {
		return nil, false, err
	}
	if conceal := c.options.Filter.Conceal; conceal != nil {
		conceal(draft.def)
	}
	if t = c.tables[draft.note.OID]; t == nil {
		t, draft.def.ID = &table{}, c.log.NewTableID()
		c.tables[draft.note.OID] = t
	} else {
		draft.def.ID, draft.def.Version = t.def.ID, t.def.Version
		draft.def.Follow(t.def)
		// The stored forms are compared, since the log's definitions have been through them.
		was, _ := json.Marshal(t.def)
		if now, _ := json.Marshal(draft.def); bytes.Equal(was, now) {
			return t, false, nil
		}
	}
	t.def, t.note, t.settledWith, c.rows.wrote = draft.def, draft.note, nil, true
	if t.def.Dropped {
		delete(c.tables, t.note.OID)
	}
	return t, true, c.log.Define(t.def)
}

func (c *capture) drop(t *table) error {
	draft := t.revision()
	draft.def.Dropped = true
	_, _, err := c.define(draft)
	return err
}

func (c *capture) stale(t *table, reason string) {
	if c.origin == nil || t.staleIn != c.origin {
		t.staleIn, c.rows.wrote = c.origin, true
		c.log.Stale(t.def.ID, reason)
	}
}
