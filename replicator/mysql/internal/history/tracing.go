package history

import (
	"cmp"
	"slices"
	"strings"

	"rowrelay/replicator/internal/exclusion"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// trace carries the exclusions through the statement, before the shapes are. It
// goes by as much as was understood, and needs no shape: the catalog may tell the rest.
func (a *applying) trace() {
	if !a.filter.HasExclusions() || a.Temporary {
		return
	}
	hides := func(name schema.Name) bool { return a.excluded(name) != nil }
	hid := slices.ContainsFunc(a.Tables, hides)
	switch a.Kind {
	case ddl.CreateTable:
		a.traceCreate(a.Tables[0])
	case ddl.AlterTable:
		a.traceAlter(a.Tables[0])
	case ddl.RenameTables:
		a.traceRenames(a.Tables)
	case ddl.DropTables:
		for _, name := range a.Tables {
			if !a.temporary[a.key(name)] {
				a.untrack(name)
			}
		}
	case ddl.DropDatabase:
		for _, t := range a.tracked() {
			if a.fold(t.Name.Namespace) == a.fold(a.Database) {
				a.untrack(t.Name)
			}
		}
	default:
	}
	// The text may hold the default of an excluded column.
	if hid || slices.ContainsFunc(a.Tables, hides) || a.NewName != nil && hides(a.qualified(*a.NewName)) {
		a.statement = ""
	}
}

func (a *applying) traceCreate(name schema.Name) {
	if a.Optional && a.shapes[a.key(name)] != nil {
		return
	}
	t := &exclusion.Table{Name: name}
	if a.Like != nil {
		model := a.outline(a.qualified(*a.Like))
		t.Columns = model.Columns
		a.exclusions.PassTable(t, model)
	}
	if a.Selects {
		a.traceQuery(t)
	}
	a.traceColumns(t)
	// The server logs a table that is made from a query as SHOW CREATE TABLE spells it, and tools make their copies from that.
	isAtomic := strings.HasSuffix(a.statement, "START TRANSACTION")
	quotesNames := strings.Contains(a.statement, " (\n  `") || strings.Contains(a.statement, " (\n  \"")
	if !a.serve(t) && a.Like == nil && isSpelledByServer(a.statement) && (isAtomic || quotesNames) {
		// For a query it leaves out the options that weren't given.
		t.Queried = isAtomic || !strings.Contains(a.statement, "PRIMARY KEY") || !strings.Contains(a.statement, " DEFAULT CHARSET=")
		a.recognize(t, slices.DeleteFunc(a.tracked(), func(model *exclusion.Table) bool { return a.key(model.Name) == a.key(name) }))
	}
	if a.Optional && a.excluded(name) != nil {
		// Whether it was made isn't known, so what either would keep out is kept out.
		known := a.outline(name)
		a.exclusions.PassTable(known, t)
		a.exclusions.PassByName(known, t)
		t = known
	}
	a.track(t)
}

// traceQuery is for a table whose query is logged as its text. Until the catalog
// tells, it is taken to have the columns of the tables that the text names.
func (a *applying) traceQuery(t *exclusion.Table) {
	words := ddl.Names(a.statement, a.session.dialect())
	has := func(name string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return sameName(word, name) })
	}
	takesAll := strings.Contains(a.statement, "*") || !has("SELECT")
	for _, model := range a.tracked() {
		if !has(model.Name.Local) {
			continue
		}
		a.exclusions.PassTable(t, model)
		for _, c := range model.Columns {
			if takesAll || has(c.Name) {
				t.Columns = append(t.Columns, c)
			}
		}
	}
}

func (a *applying) traceAlter(name schema.Name) {
	t := a.outline(name)
	a.traceColumns(t)
	a.exclusions.Match(t)
	if a.NewName != nil {
		a.untrack(name)
		t.Name = a.qualified(*a.NewName)
	}
	a.track(t)
	// EXCHANGE PARTITION and its like move rows between tables with the same columns.
	for _, otherName := range a.Others {
		other := a.outline(otherName)
		if other.Columns == nil {
			other.Columns = slices.Clone(t.Columns)
		}
		a.exclusions.PassByName(other, t)
		a.track(other)
		t = t.Clone()
		a.exclusions.PassByName(t, other)
		a.track(t)
	}
}

// traceColumns applies the statement's clauses. As in the server, each names its column as it was before all of them.
func (a *applying) traceColumns(t *exclusion.Table) {
	x := a.exclusions
	before := t.Clone()
	var defined []ddl.Change
	for _, change := range a.Changes {
		at := slices.IndexFunc(before.Columns, func(c exclusion.Column) bool { return sameName(c.Name, change.Name) })
		next := exclusion.Column{Name: change.NewName}
		switch {
		case change.Op == ddl.DropColumn && at >= 0:
			t.Columns[at].Dropped = true
			continue
		case change.Op == ddl.AddColumn && x.Named(before, change.Column.Name) != nil && change.Optional:
			continue
		case change.Column != nil:
			next = exclusion.Column{Name: change.Column.Name, Kind: kindOf(change.Column.Base), Inputs: change.Column.Inputs}
			defined = append(defined, change)
		case change.Op != ddl.RenameColumn:
			continue
		case at >= 0:
			next.Kind = before.Columns[at].Kind
		}
		if change.Op != ddl.AddColumn {
			next.Origin = x.OriginOf(before, t.Name, change.Name)
		}
		if change.Op != ddl.AddColumn && at >= 0 {
			t.Columns[at] = next
		} else {
			t.Columns = append(t.Columns, next)
		}
	}
	t.Columns = slices.DeleteFunc(t.Columns, func(c exclusion.Column) bool { return c.Dropped })
	for _, change := range defined {
		moveColumn(t, change.Column)
	}
}

// moveColumn puts a column where its definition says.
func moveColumn(t *exclusion.Table, d *ddl.Column) {
	find := func(name string) int {
		return slices.IndexFunc(t.Columns, func(c exclusion.Column) bool { return sameName(c.Name, name) })
	}
	at := find(d.Name)
	if at < 0 || !d.First && d.After == "" {
		return
	}
	moved := t.Columns[at]
	t.Columns = slices.Delete(t.Columns, at, at+1)
	t.Columns = slices.Insert(t.Columns, find(d.After)+1, moved)
}

// traceRenames takes old and new names by turns. A name that a table has only within the statement excludes nothing.
func (a *applying) traceRenames(names []schema.Name) {
	moved := map[key]*exclusion.Table{}
	var arrivals []key
	for pair := range slices.Chunk(names, 2) {
		from, to := a.key(pair[0]), a.key(pair[1])
		t := cmp.Or(moved[from], a.outline(pair[0]))
		delete(moved, from)
		if !a.temporary[from] {
			a.untrack(pair[0])
		}
		t.Name = pair[1]
		moved[to] = t
		arrivals = append(arrivals, to)
	}
	for _, k := range arrivals {
		if moved[k] != nil {
			a.track(moved[k])
		}
	}
}
