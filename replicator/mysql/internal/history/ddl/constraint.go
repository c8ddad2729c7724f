package ddl

import (
	"cmp"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"rowrelay/schema"
)

// constraint reads an index, a foreign key or a check.
func (r *reader) constraint(ts tokens) {
	var symbol, name string
	optional := false
	if ts.take("CONSTRAINT") {
		optional = ts.optional()
		if !ts.at(0).is("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
			symbol = ts.next().text
		}
	}
	kind := ts.next()
	if kind.is("CHECK") {
		return
	}
	ts.takeAny("KEY", "INDEX")
	optional = ts.optional() || optional
	if ts.at(0).isName() && !ts.startsWith("USING") {
		name = ts.next().text
	}
	hash := usesHash(ts)
	ts.untilAny("(")
	parts := liftParts(&ts)
	if kind.is("FOREIGN") {
		r.foreignKey(Change{Optional: optional, ForeignKey: &ForeignKey{Name: symbol, IndexName: name}}, parts, ts)
		return
	}
	spec := r.definition(append(tokens{raw("KEY")}, parts...))
	if spec == nil {
		return
	}
	index := &Index{
		Name: cmp.Or(name, symbol), Unique: kind.is("PRIMARY", "UNIQUE"),
		Special: kind.is("FULLTEXT", "SPATIAL", "VECTOR"), Hash: hash,
	}
	if kind.is("PRIMARY") {
		index.Name = Primary
	}
	for _, key := range spec.Constraint.Keys {
		part := Part{Prefix: max(key.Length, 0)}
		if key.Column != nil {
			part.Column = key.Column.Name.O
		}
		index.Parts = append(index.Parts, part)
	}
	r.change(Change{Op: AddIndex, Optional: optional, Index: index})
}

func usesHash(ts tokens) bool {
	ts.until(func(rest tokens) bool { return rest.at(0).is("USING", "TYPE") && rest.at(1).is("HASH") })
	return len(ts) > 0
}

// liftParts takes a list of key parts, and returns it with names quoted and expressions blanked.
func liftParts(ts *tokens) tokens {
	inside, found := ts.group()
	if !found {
		return nil
	}
	plain := tokens{raw("(")}
	for i, part := range inside.list() {
		if i > 0 {
			plain = append(plain, raw(","))
		}
		if _, expression := part.group(); expression {
			plain = append(plain, raw("(0)"))
		} else {
			plain = append(plain, identifier(part.next().text))
		}
		plain = append(plain, part...)
	}
	return append(plain, raw(")"))
}

func (r *reader) foreignKey(change Change, columns, ts tokens) {
	key := change.ForeignKey
	ts.take("REFERENCES")
	key.Parent = ts.tableName()
	parentColumns := liftParts(&ts)
	spec := r.definition(slices.Concat(tokens{raw("FOREIGN KEY")}, columns, tokens{raw("REFERENCES t")}, parentColumns, ts))
	if spec == nil {
		return
	}
	refer := spec.Constraint.Refer
	key.Columns, key.ParentColumns = columnNames(spec.Constraint.Keys), columnNames(refer.IndexPartSpecifications)
	key.OnDelete, key.OnUpdate = actions[refer.OnDelete.ReferOpt], actions[refer.OnUpdate.ReferOpt]
	// With MATCH, whether the actions count depends on the server.
	if len(key.Columns) == 0 || len(key.Columns) != len(key.ParentColumns) || refer.Match != ast.MatchNone {
		r.fail(errSyntax)
		return
	}
	change.Op = AddForeignKey
	r.change(change)
}

var actions = map[ast.ReferOptionType]schema.Action{
	ast.ReferOptionCascade: schema.CascadeAction,
	ast.ReferOptionSetNull: schema.SetNullAction,
}

func columnNames(parts []*ast.IndexPartSpecification) (names []string) {
	for _, part := range parts {
		if part.Column != nil {
			names = append(names, part.Column.Name.O)
		}
	}
	return names
}
