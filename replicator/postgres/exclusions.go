package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/exclusion"
	"rowrelay/schema"
)

// exclusions knows what is kept out, by OID and attribute number. Those never change, so what a
// catalog teaches also holds for the stream behind it. Any goroutine may use it.
type exclusions struct {
	exclusion.Rules

	mu     sync.Mutex
	keeper *exclusion.Store
	// tables are those that have anything kept out. Each is replaced rather than modified.
	tables map[uint32]*exclusion.Table
	// seen has every table so far, and the generation of the last catalog that had it. It is nil until the first.
	seen map[uint32]int
	// newest is the generation of the latest catalog.
	newest int
	// identity is that of the database which the OIDs are of.
	identity string
	// strays are tables from before a restore into another database, whose OIDs mean nothing now.
	strays  []*exclusion.Table
	changed bool
}

// openExclusions starts from the log's record.
func (c *capture) openExclusions(ctx context.Context, state replicator.State) error {
	var identity string
	if c.options.Filter.HasExclusions() {
		var err error
		if identity, err = pgdb.Identity(ctx, c.keeper.conn); err != nil {
			return err
		}
	}
	keeper, record, err := exclusion.Open(c.log, c.options.Filter, state)
	if err != nil {
		return err
	}
	if state.Exclusions == nil {
		record = c.notedExclusions(state.Metadata)
	}
	x := &exclusions{Rules: keeper.Rules, keeper: keeper, tables: map[uint32]*exclusion.Table{}, identity: identity, changed: true}
	c.exclusions, c.watcher.exclusions = x, x
	if record.Identity != identity {
		x.strays = record.Tables
		return nil
	}
	x.seen = map[uint32]int{}
	for _, oid := range record.Seen {
		x.seen[oid] = 0
	}
	for _, t := range record.Tables {
		x.tables[t.OID] = t
	}
	return nil
}

// notedExclusions makes a record from the tables' notes, for a log of a release that kept none.
func (c *capture) notedExclusions(stored []byte) (record exclusion.Record) {
	for _, t := range c.tables {
		if noted := t.outline(); noted.Excludes() {
			record.Tables = append(record.Tables, noted)
		}
	}
	if record.Tables != nil {
		earlier, _ := parseMemo(stored) // the start refuses one that is damaged
		record.Identity, record.Seen = earlier.Identity, slices.Collect(maps.Keys(c.tables))
	}
	return record
}

func (t *table) outline() *exclusion.Table {
	outline := &exclusion.Table{OID: t.note.OID, Name: t.def.Name}
	for number := int16(1); number <= t.note.Attributes; number++ {
		c := exclusion.Column{Dropped: true}
		if noted := t.note.column(number); noted != nil {
			c = exclusion.Column{Name: noted.Name, Origin: noted.Excluded}
		}
		if column := t.column(number); column != nil {
			c.Kind = column.Type.Kind
		}
		outline.Columns = append(outline.Columns, c)
	}
	return outline
}

// follow learns from a catalog, and notes in it what is kept out.
func (x *exclusions) follow(cat *catalog) {
	if !x.HasExclusions() {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	d := newDescent(x, cat)
	d.run()
	if x.seen == nil {
		x.seen = map[uint32]int{}
	}
	for oid, t := range d.present {
		cat.classes[oid].excluded = t
		// A snapshot's catalog, which has no generation, may be older than the latest.
		known := x.tables[oid]
		if t.Excludes() && (cat.generation > 0 || known == nil) {
			x.tables[oid] = t
		} else if cat.generation > 0 {
			delete(x.tables, oid)
		}
		x.seen[oid] = cmp.Or(cat.generation, x.newest+1)
	}
	x.newest = max(x.newest, cat.generation)
	x.strays, x.changed = nil, true
}

// forget drops the tables that a catalog lacks, once the stream has passed it.
func (x *exclusions) forget(cat *catalog) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for oid, generation := range x.seen {
		if cat.classes[oid] == nil && generation < cat.generation {
			delete(x.seen, oid)
			delete(x.tables, oid)
			x.changed = true
		}
	}
}

// save has the next commit store what has been learned.
func (x *exclusions) save() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.changed && x.strays == nil {
		x.changed = false
		tables, seen := slices.Collect(maps.Values(x.tables)), slices.Sorted(maps.Keys(x.seen))
		x.keeper.Save(exclusion.Record{Tables: tables, Seen: seen, Identity: x.identity})
	}
}

// tell shows what is kept out of a catalog's tables with no pattern that names it.
func (x *exclusions) tell(cat *catalog) {
	var tables []*exclusion.Table
	for oid, c := range cat.classes {
		isLeftOut := c.isExcluded() && c.parent == nil && x.Includes(c.name, "") && !cat.isRepacks(c.name)
		if c.excluded != nil && (cat.unit[oid] != nil || isLeftOut) {
			tables = append(tables, c.excluded)
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.keeper.ClearIdle(tables)
	x.keeper.Tell(tables)
}

// check refuses a new exclusion that keeps nothing out, and any that is of a key.
func (x *exclusions) check(cat *catalog) error {
	var present []*exclusion.Table
	partitions := map[schema.Name]schema.Name{}
	for _, oid := range slices.Sorted(maps.Keys(cat.classes)) {
		if t := cat.classes[oid].excluded; t != nil {
			present = append(present, t)
		}
	}
	for _, u := range cat.units {
		for _, member := range u.members[1:] {
			partitions[member.name] = u.name
		}
		for _, number := range u.key {
			if u.origin(number) != nil {
				name := u.attributes[number-1].name
				return fault.Setup(excludedKey(u.name, name), x.KeyCure(u.name, name))
			}
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.changed = true
	err := x.keeper.Check(present, partitions)
	x.keeper.WarnIdle()
	return err
}

func (c *class) isExcluded() bool {
	return c != nil && c.excluded != nil && (c.excluded.Origin != nil || c.excluded.Lacks != "")
}

// errLeftOut says that a relation's rows can't be mirrored without an excluded column, and that this is no reason to stop.
var errLeftOut = errors.New("the table needs an excluded column")

// leavesOut reports whether a binding's draft lacks a column that it needs. It is false if a pattern
// names a column of the key that the table still has, since that is refused.
func (b *binding) leavesOut(rules exclusion.Rules) bool {
	var lacks bool
	for _, number := range b.key() {
		noted := b.draft.note.column(number)
		if noted == nil {
			continue
		}
		if noted.Excluded != nil && b.unit != nil && slices.Contains(b.unit.key, number) {
			return false
		}
		isDoubted := b.class == nil && b.old.def.ID == 0 && rules.OriginOf(b.guessed, b.rel.name, noted.Name) != nil
		lacks = lacks || noted.Excluded != nil || isDoubted
	}
	return lacks || b.unit == nil && len(b.draft.def.Columns) == 0 && len(b.draft.note.Columns) > 0
}

// origin returns why an attribute is kept out, or nil.
func (c *class) origin(number int16) *exclusion.Origin {
	if c == nil || c.excluded == nil || number < 1 || int(number) > len(c.excluded.Columns) {
		return nil
	}
	return c.excluded.Columns[number-1].Origin
}

// ofMessage returns what is kept out of a relation's columns, going by their names. It is
// for when the catalog can't say which attributes they are, as after the table was dropped.
func (x *exclusions) ofMessage(cat *catalog, rel *relation) *exclusion.Table {
	t := &exclusion.Table{OID: rel.oid, Name: rel.name, Queried: true}
	if !x.HasExclusions() {
		return t
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	holds := func(oid uint32) *exclusion.Origin { return cat.heldBy(oid, x.tables) }
	for _, sent := range rel.columns {
		kind := cat.describeType(typed{oid: sent.typeOID, modifier: sent.modifier}).Kind
		t.Columns = append(t.Columns, exclusion.Column{Name: sent.name, Kind: kind, Altered: true, Origin: holds(sent.typeOID)})
	}
	if known := x.tables[rel.oid]; known != nil {
		t.Origin = known.Origin
		x.Succeed(t, known)
	} else if _, seen := x.seen[rel.oid]; !seen {
		models := slices.SortedFunc(maps.Values(x.tables), func(a, b *exclusion.Table) int { return cmp.Compare(a.OID, b.OID) })
		for _, model := range models {
			x.Serve(t, model)
		}
		x.Recognize(t, models)
	}
	x.Match(t)
	return t
}

// heldBy returns the origin of something that is kept out, and that a type's values hold: a table's row has all its columns.
func (cat *catalog) heldBy(typeOID uint32, tables map[uint32]*exclusion.Table) *exclusion.Origin {
	t := cat.types[typeOID]
	if t == nil || t.builtIn() {
		return nil
	}
	if row := tables[t.class]; row != nil && row.Origin != nil {
		return &exclusion.Origin{Table: *row.Origin}
	} else if row != nil {
		return row.ColumnOrigin()
	}
	inner := []uint32{t.element, t.of.oid}
	if c := cat.classes[t.class]; c != nil && c.composite {
		for _, field := range c.attributes {
			inner = append(inner, field.oid)
		}
	}
	for _, oid := range inner {
		if origin := cat.heldBy(oid, tables); origin != nil {
			return origin
		}
	}
	return nil
}

// isRepacks reports whether a table is one that pg_repack makes while it rebuilds another: repack.table_OID or repack.log_OID.
// Neither ever takes the other's place, since pg_repack swaps their files, so they are never mirrored.
func (cat *catalog) isRepacks(name schema.Name) bool {
	role, digits, _ := strings.Cut(name.Local, "_")
	if name.Namespace != "repack" || role != "table" && role != "log" {
		return false
	}
	keyType := schema.Name{Namespace: "repack", Local: "pk_" + digits}
	for oid, c := range cat.classes {
		if digits == strconv.FormatUint(uint64(oid), 10) || c.composite && c.name == keyType {
			return true
		}
	}
	return false
}
