package excluded

import (
	"maps"
	"slices"
	"strings"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/postgres/internal/catalog"
)

// inference works out what is kept out of one catalog's tables. PostgreSQL doesn't say what a table was
// made from, so a new one is compared with the others: as they were last seen, and as they are now.
type inference struct {
	exclusion.Rules
	cat *catalog.Catalog
	// known are the tables that had anything kept out so far, and present are all of the catalog's.
	known, present map[uint32]*exclusion.Table
	// oids identify the present tables, oldest first.
	oids []uint32
}

// infer returns all of a catalog's tables, with their origins. Known, seen and strays are as in [Tracker].
func infer(rules exclusion.Rules, cat *catalog.Catalog, known map[uint32]*exclusion.Table, seen map[uint32]int,
	strays []*exclusion.Table,
) map[uint32]*exclusion.Table {
	in := &inference{Rules: rules, cat: cat, known: known, present: map[uint32]*exclusion.Table{}}
	for _, oid := range slices.Sorted(maps.Keys(cat.Classes)) {
		if c := cat.Classes[oid]; !c.Composite {
			in.present[oid] = in.outline(c)
			in.oids = append(in.oids, oid)
		}
	}
	in.findStrays(strays)
	in.propagate()
	models := in.recognizeNew(seen)
	in.recognizeWorkingTables(models)
	in.propagate()
	for oid, t := range in.present {
		c := cat.Classes[oid]
		if column, isNamed := in.Vital(t, c.Names(c.IdentityColumns())); !isNamed {
			t.Lacks = column
		}
	}
	return in.present
}

// outline returns a class with the origins that it and its attributes have had so far.
func (in *inference) outline(c *catalog.Class) *exclusion.Table {
	t := &exclusion.Table{OID: c.OID, Name: c.Name, Queried: true}
	known := in.known[c.OID]
	for i, a := range c.Attributes {
		column := exclusion.Column{Dropped: true}
		if !a.Dropped {
			isDeclared := a.NotNull && !a.Altered
			column = exclusion.Column{
				Name:     a.Name,
				Kind:     in.cat.Describe(a.Type).Kind,
				Altered:  a.Altered,
				Nullable: !a.NotNull,
				Required: isDeclared && a.Expression == "",
				Key:      slices.Contains(c.PrimaryKey().Columns, a.Number),
			}
			// A query makes no NOT NULL. A column with a default may have been added after the query's, in the same transaction.
			if column.Required || isDeclared && i == 0 {
				t.Queried = false
			}
		}
		for _, number := range a.Inputs {
			if input := c.Live(number); input != nil {
				column.Inputs = append(column.Inputs, input.Name)
			}
		}
		if known != nil && i < len(known.Columns) {
			column.Origin = known.Columns[i].Origin
		}
		t.Columns = append(t.Columns, column)
	}
	if known != nil {
		t.Origin = known.Origin
	}
	in.Match(t)
	return t
}

// recognizeNew compares each table that wasn't seen before with all older ones. It returns all that a table may be a copy of.
func (in *inference) recognizeNew(seen map[uint32]int) (models []*exclusion.Table) {
	for _, oid := range slices.Sorted(maps.Keys(in.known)) {
		model := in.known[oid].Clone()
		model.Gone = in.present[oid] == nil
		model.Steady = in.isSteady(oid)
		models = append(models, model)
	}
	var fresh []*exclusion.Table
	for _, oid := range in.oids {
		_, wasSeen := seen[oid]
		// A partition has its shape from its parent.
		if wasSeen || seen == nil || in.cat.Classes[oid].BornPartition {
			models = append(models, in.asModel(in.present[oid]))
		} else {
			fresh = append(fresh, in.present[oid])
		}
	}
	for _, t := range fresh {
		for _, model := range models {
			// It was dropped and made again.
			if model.Name == t.Name {
				in.PassTable(t, model)
				in.PassByName(t, model)
			}
		}
		in.Recognize(t, models)
		models = append(models, in.asModel(t))
	}
	return models
}

// asModel marks the columns that have been renamed since the table was last seen, since a copy may have a name in between.
func (in *inference) asModel(t *exclusion.Table) *exclusion.Table {
	model := t.Clone()
	model.Steady = in.isSteady(t.OID)
	known := in.known[t.OID]
	for i := range model.Columns {
		model.Columns[i].Altered = known != nil && i < len(known.Columns) && known.Columns[i].Name != model.Columns[i].Name
	}
	return model
}

// isSteady reports whether a table's columns are as they were last seen, or else as they were made.
func (in *inference) isSteady(oid uint32) bool {
	now := in.present[oid]
	if now == nil {
		return false
	}
	known := in.known[oid]
	if known == nil {
		return !slices.ContainsFunc(now.Columns, func(c exclusion.Column) bool { return c.Dropped || c.Altered })
	}
	return slices.EqualFunc(known.Columns, now.Columns, func(a, b exclusion.Column) bool {
		return a.Name == b.Name && a.Kind == b.Kind && a.Nullable == b.Nullable
	})
}

// recognizeWorkingTables is for the tables that a tool may have made to rebuild another. Their names start with "_".
func (in *inference) recognizeWorkingTables(models []*exclusion.Table) {
	for _, oid := range in.oids {
		t := in.present[oid]
		if !strings.HasPrefix(t.Name.Local, "_") {
			continue
		}
		for _, model := range models {
			if model.OID != t.OID && model.Excludes() {
				in.Serve(t, model)
			}
		}
	}
}

// findStrays finds the tables of a restored dump by their names, or else by their shapes.
func (in *inference) findStrays(strays []*exclusion.Table) {
	for _, stray := range strays {
		at := slices.IndexFunc(in.oids, func(oid uint32) bool { return in.present[oid].Name == stray.Name })
		if at >= 0 {
			namesake := in.present[in.oids[at]]
			in.PassTable(namesake, stray)
			in.Succeed(namesake, stray)
			continue
		}
		stray.Gone = true
		for _, t := range in.present {
			in.Recognize(t, []*exclusion.Table{stray})
		}
	}
}

// propagate passes origins along all that the catalog does tell, until there is nothing to add.
func (in *inference) propagate() {
	for before := -1; before != in.countOrigins(); {
		before = in.countOrigins()
		for _, oid := range in.oids {
			in.propagateAround(in.cat.Classes[oid], in.present[oid])
		}
	}
}

// propagateAround follows a table's inheritance, its partitioning and the types of its columns.
func (in *inference) propagateAround(c *catalog.Class, t *exclusion.Table) {
	for _, parent := range c.Inherits {
		if from := in.present[parent]; from != nil {
			in.PassTable(t, from)
			in.PassByName(t, from)
		}
	}
	// A partition's rows are mirrored as those of its parent.
	if c.Parent != nil {
		in.PassByName(in.present[c.Parent.OID], t)
	}
	for i, a := range c.Attributes {
		in.Pass(in.cat.ExclusionIn(a.Type.OID, in.present), t, &t.Columns[i])
	}
	in.Match(t)
}

func (in *inference) countOrigins() (count int) {
	for _, t := range in.present {
		if t.Origin != nil {
			count++
		}
		for _, c := range t.Columns {
			if c.Origin != nil {
				count++
			}
		}
	}
	return count
}
