package ddl

import (
	"errors"
	"slices"
)

var errVersioning = errors.New("it changes system versioning")

// alter reads an ALTER TABLE, or a CREATE INDEX or DROP INDEX.
func (r *reader) alter(ts tokens) {
	switch {
	case ts.take("DROP", "INDEX"):
		r.change(Change{Op: DropIndex, Optional: ts.optional(), Name: ts.next().text})
		ts.take("ON")
		r.Tables = append(r.Tables, ts.tableName())
	case ts.take("CREATE"):
		replaces := ts.take("OR", "REPLACE")
		head := ts.untilAny("ON")
		ts.next()
		r.Tables = append(r.Tables, ts.tableName())
		ts.skipWait()
		r.add(slices.Concat(head, ts))
		if replaces && len(r.Changes) == 1 && r.Changes[0].Index != nil {
			r.change(Change{Op: DropIndex, Optional: true, Name: r.Changes[0].Index.Name})
		}
	default:
		r.Optional = ts.optional()
		r.Tables = append(r.Tables, ts.tableName())
		ts.skipWait()
		clauses := ts.until(func(rest tokens) bool {
			return rest.startsWith("PARTITION", "BY") || rest.startsWith("REMOVE", "PARTITIONING") || rest.startsWith("ORDER", "BY")
		})
		r.clauses(clauses.list())
		if ts.take("ORDER", "BY") && slices.ContainsFunc(ts, func(t token) bool { return t.is(clauseVerbs...) }) {
			r.fail(errSyntax)
		}
	}
}

var clauseVerbs = []string{"ADD", "DROP", "MODIFY", "CHANGE", "ALTER", "RENAME", "CONVERT", "ENGINE", "CHARSET", "CHARACTER", "COLLATE"}

func (r *reader) change(c Change) { r.Changes = append(r.Changes, c) }

func (r *reader) clauses(clauses []tokens) {
	for _, ts := range clauses {
		if ts.at(1).is("PARTITION") || ts.at(0).is("DISCARD", "IMPORT") || ts.startsWith("CONVERT", "TABLE") {
			r.partitions(ts)
			return // the rest is a list of partitions
		}
		r.clause(ts)
	}
}

func (r *reader) partitions(ts tokens) {
	r.MovesRows = r.MovesRows || !ts.at(0).is("ADD", "COALESCE", "REORGANIZE", "REBUILD", "OPTIMIZE", "ANALYZE", "CHECK")
	// A list partition that is reorganised loses the rows whose values it no longer lists.
	if ts.at(0).is("REORGANIZE") && slices.ContainsFunc(ts, func(t token) bool { return t.is("IN") }) {
		r.MovesRows = true
	}
	ts.untilAny("TABLE")
	if ts.take("TABLE") {
		r.Others = append(r.Others, ts.tableName())
	}
}

func (r *reader) clause(ts tokens) {
	switch {
	case ts.at(1).is("SYSTEM") && ts.at(2).is("VERSIONING"):
		r.fail(errVersioning)
	case ts.take("ADD"):
		r.add(ts)
	case ts.take("DROP"):
		r.drop(ts)
	case ts.at(0).is("MODIFY", "CHANGE"):
		renames := ts.next().is("CHANGE")
		ts.take("COLUMN")
		c := Change{Op: ChangeColumn, Optional: ts.optional()}
		c.Name = ts.at(0).text
		if renames {
			ts.next()
		}
		r.column(c, ts)
	case ts.take("ALTER"):
		r.alterColumn(ts)
	case ts.take("RENAME"):
		r.rename(ts)
	case ts.take("CONVERT", "TO"):
		for ts.encoding(&r.Convert) {
			continue
		}
	default:
		r.options(ts)
	}
}

// add reads what follows ADD, which is also how CREATE TABLE lists things.
func (r *reader) add(ts tokens) {
	if ts.startsWith("PERIOD", "FOR") || ts.startsWith("PERIOD", "IF") {
		r.fail(errVersioning)
		return
	}
	if ts.at(0).is("CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK") ||
		ts.startsWith("VECTOR") && ts.at(1).is("INDEX", "KEY", "(") {
		r.constraint(ts)
		return
	}
	ts.take("COLUMN")
	optional := ts.optional()
	definitions, several := ts.group()
	if !several {
		r.column(Change{Op: AddColumn, Optional: optional}, ts)
		return
	}
	first := len(r.Changes)
	for _, definition := range definitions.list() {
		r.add(definition)
	}
	for i := first; i < len(r.Changes) && optional; i++ {
		r.Changes[i].Optional = true
	}
}

func (r *reader) drop(ts tokens) {
	op := DropColumn
	switch {
	case ts.take("PRIMARY", "KEY"):
		r.change(Change{Op: DropIndex, Name: Primary})
		return
	case ts.take("CHECK"):
		return
	case ts.startsWith("PERIOD", "FOR"), ts.startsWith("PERIOD", "IF"):
		r.fail(errVersioning)
	case ts.takeAny("INDEX", "KEY"):
		op = DropIndex
	case ts.take("FOREIGN", "KEY"):
		op = DropForeignKey
	case ts.take("CONSTRAINT"):
		op = DropConstraint
	default:
		ts.take("COLUMN")
	}
	r.change(Change{Op: op, Optional: ts.optional(), Name: ts.next().text})
	ts.takeAny("RESTRICT", "CASCADE")
	r.end(ts)
}

func (r *reader) alterColumn(ts tokens) {
	if ts.at(0).is("INDEX", "KEY", "CHECK", "CONSTRAINT") {
		return
	}
	ts.take("COLUMN")
	c := Change{Op: SetDefault, Optional: ts.optional(), Name: ts.next().text}
	switch {
	case ts.take("SET", "DEFAULT"):
		c.Default = r.literal(&ts)
		r.change(c)
	case ts.take("DROP", "DEFAULT"):
		r.change(c)
	case ts.startsWith("SET") && ts.at(1).is("VISIBLE", "INVISIBLE"): // which has no bearing on rows
		ts = ts[2:]
	}
	r.end(ts)
}

func (r *reader) rename(ts tokens) {
	if ts.at(0).is("COLUMN", "INDEX", "KEY") {
		c := Change{Op: RenameIndex}
		if ts.next().is("COLUMN") {
			c.Op = RenameColumn
		}
		c.Optional = ts.optional()
		c.Name = ts.next().text
		ts.take("TO")
		c.NewName = ts.next().text
		r.change(c)
	} else {
		ts.takeAny("TO", "AS", "=")
		r.NewName = new(ts.tableName())
	}
	r.end(ts)
}

func (r *reader) end(rest tokens) {
	if len(rest) > 0 {
		r.fail(errSyntax)
	}
}
