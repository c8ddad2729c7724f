package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"rowrelay/internal/fault"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// published is a definition that the log has, with what it was made from.
type published struct {
	definition *schema.Table
	// sources are the table's shape, then those of its parents and ancestors.
	sources  []*shape
	database database
}

// publish brings the log's definitions, and the tables that Lookup returns, into line with the shapes.
func (h *History) publish(statement string) error {
	mirrored := h.assignIDs()
	next := make(map[schema.TableID]published, len(mirrored))
	var changed []*schema.Table
	for _, s := range mirrored {
		p, err := h.republish(s, statement)
		if err != nil {
			return err
		}
		next[s.id] = p
		if p.definition != h.published[s.id].definition {
			changed = append(changed, p.definition)
		}
	}
	// Drops come first, since their names may be taken again.
	var dropped []*schema.Table
	for id, p := range h.published {
		if _, lives := next[id]; !lives {
			t := p.definition.Clone()
			t.Dropped = true
			t.DDL = ""
			t.Metadata = nil
			if len(p.sources) > 0 && h.mirrorsWhole(p.sources[0]) {
				t.DDL = statement
			}
			dropped = append(dropped, t)
			h.log.Warn(labelsWarning(id), "")
			h.log.Warn(engineWarning(id), "")
		}
	}
	byID := func(a, b *schema.Table) int { return cmp.Compare(a.ID, b.ID) }
	slices.SortFunc(dropped, byID)
	slices.SortFunc(changed, byID)
	for _, t := range slices.Concat(dropped, changed) {
		if err := h.log.Define(t); err != nil {
			return err
		}
	}
	h.published = next
	h.link(mirrored)
	return nil
}

// assignIDs gives an id to each shape that the filter selects, and to no other. It returns those shapes.
func (h *History) assignIDs() (mirrored []*shape) {
	unpublished := slices.SortedFunc(maps.Keys(h.touched), func(a, b key) int { return compareNames(schema.Name(a), schema.Name(b)) })
	for _, k := range unpublished {
		s := h.shapes[k]
		if s == nil {
			continue
		}
		if !h.selects(s.Name) || h.lacks(s) != "" {
			s.id = 0
		} else if s.id == 0 {
			s.id = h.log.NewTableID()
		}
	}
	clear(h.touched)
	for _, s := range h.shapes {
		// An exclusion may reach a table whose shape stays as it is.
		if s.id != 0 && h.lacks(s) != "" {
			s.id = 0
		}
		if s.id != 0 {
			mirrored = append(mirrored, s)
		}
	}
	return mirrored
}

// republish keeps the definition that the log has if the new one would be the same.
func (h *History) republish(s *shape, statement string) (published, error) {
	old := h.published[s.id]
	p := published{definition: old.definition, sources: []*shape{s}, database: h.databases[h.fold(s.Name.Namespace)]}
	for _, fk := range h.acting(s) {
		p.sources = append(p.sources, h.shapes[h.key(fk.Parent)])
	}
	ancestors := h.ancestors(s, nil)
	p.sources = append(p.sources, ancestors...)
	if slices.Equal(p.sources, old.sources) && p.database == old.database {
		return p, nil
	}
	t, err := h.definition(s)
	if err != nil {
		return p, err
	}
	t.Follow(old.definition)
	if h.filter.Conceal != nil {
		h.filter.Conceal(t)
	}
	t.Metadata, err = h.encodeMetadata(s, ancestors)
	if err != nil {
		return p, err
	}
	h.warnOfLabels(s)
	h.warnOfEngine(s)
	if old.definition != nil && sameDefinition(t, old.definition) {
		return p, nil
	}
	// The text may hold the default of an excluded column, or be about another table.
	if h.mirrorsWhole(s) && (len(old.sources) == 0 || old.sources[0] != s && h.mirrorsWhole(old.sources[0]) && !s.followed) {
		t.DDL = statement
	}
	p.definition = t
	return p, nil
}

func sameDefinition(fresh, logged *schema.Table) bool {
	bare := *logged
	bare.Version = 0
	bare.DDL = ""
	bare.Logged = nil
	a, errA := json.Marshal(fresh)
	b, errB := json.Marshal(&bare)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// mirrors reports whether a column's values reach the log.
func (h *History) mirrors(s *shape, c *column) bool {
	return h.selects(s.Name) && !h.omits(s.Name, c)
}

func (h *History) mirrorsWhole(s *shape) bool {
	return !slices.ContainsFunc(s.Columns, func(c column) bool { return h.Excludes(s.Name, c.Name) })
}

func (h *History) definition(s *shape) (*schema.Table, error) {
	t := &schema.Table{ID: s.id, Engine: schema.MySQL, Database: h.scope, Name: s.Name}
	t.Charset = charsetOf(s.Collation)
	for _, c := range s.Columns {
		if !h.omits(s.Name, &c) {
			t.Columns = append(t.Columns, c.Column)
		}
	}
	if len(t.Columns) == 0 {
		return nil, fault.Setup(fmt.Errorf("every column of %s is excluded", s.Name), "exclude the table instead")
	}
	keyIndex := s.keyIndex()
	if keyIndex != nil {
		if err := h.setKey(t, s, keyIndex); err != nil {
			return nil, err
		}
	}
	for _, x := range s.Indexes {
		if columns := plainColumns(t, x); columns != nil && (keyIndex == nil || x.Name != keyIndex.Name) {
			t.Indexes = append(t.Indexes, schema.Index{Name: x.Name, Columns: columns})
		}
	}
	slices.SortFunc(t.Indexes, func(a, b schema.Index) int { return cmp.Compare(a.Name, b.Name) })
	for _, fk := range h.acting(s) {
		if e := h.edge(s, fk); !e.blind {
			t.ForeignKeys = append(t.ForeignKeys, e.definition())
		}
	}
	return t, nil
}

func (h *History) setKey(t *schema.Table, s *shape, keyIndex *index) error {
	hasPrefixes := slices.ContainsFunc(keyIndex.Parts, func(p part) bool { return p.Prefix > 0 })
	for _, p := range keyIndex.Parts {
		at := t.Position(p.Column)
		if at < 0 {
			name := "an expression"
			if c := s.column(p.Column); c != nil {
				name = c.Name
			}
			return fault.Setup(fmt.Errorf("the excluded column %s is in the key of %s", name, s.Name), h.exclusions.KeyCure(s.Name, name))
		}
		t.Key = append(t.Key, at)
		if hasPrefixes {
			t.KeyPrefixes = append(t.KeyPrefixes, p.Prefix)
		}
	}
	if keyIndex.Name == ddl.Primary {
		t.PrimaryKey = slices.Clone(t.Key)
	}
	return nil
}

// plainColumns returns nil unless the index is on whole columns that are mirrored.
func plainColumns(t *schema.Table, x index) (columns []schema.ColumnID) {
	for _, p := range x.Parts {
		at := t.Position(p.Column)
		if x.Special || x.Hashed || at < 0 || p.Prefix > 0 || isLarge(t.Columns[at].Type) {
			return nil
		}
		columns = append(columns, p.Column)
	}
	return columns
}

func (h *History) layout(s *shape, definition *schema.Table) []Field {
	fields := make([]Field, len(s.Columns))
	for i, c := range s.Columns {
		fields[i] = Field{
			Name: c.Name, Type: c.Type, Position: -1, Nullable: c.Nullable, Omitted: c.omitted(),
			Generated: c.Generated, Virtual: c.Virtual, RowEnd: c.RowEnd, Compressed: c.Compressed, Doubtful: c.doubtfulLabels(),
			ChangesUnlogged: c.Virtual && h.mariaDB,
		}
		if definition != nil {
			fields[i].Position = definition.Position(c.ID)
		}
	}
	return append(fields, s.hiddenFields(h.server)...)
}
