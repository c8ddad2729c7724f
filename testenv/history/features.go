package history

import (
	"fmt"
	"slices"
	"strings"
)

// Marker is in every value of a secret column, and nowhere else. It has no repetition that compression could hide it by.
const Marker = "Zq7xK2vW9jH4pY8"

// secretType is of no family that a column could be retyped within.
var secretType = columnType{sql: "varchar(40)", values: []string{"'" + Marker + "'", "'" + Marker + " too'"}}

// IsSecret reports whether a column is one that the [Author.Exclusions] must keep out, whatever it has been renamed to or copied into.
func IsSecret(column string) bool { return strings.HasPrefix(column, "secret") }

// Begin makes the first tables: a parent with a secret, its child, a partitioned table, and any other with a secret.
func (a *Author) Begin() {
	a.createTable(func(t *table) {
		t.key = []string{"id"}
		a.addSecret(t)
	})
	a.createTable(a.addParent)
	a.createTable(a.partition)
	a.createTable(a.addSecret)
}

// Exclusions returns a pattern for each secret column, by its present name.
func (a *Author) Exclusions() (patterns []string) {
	for _, t := range a.tables {
		for _, c := range t.columns {
			if IsSecret(unquote(c.name)) {
				patterns = append(patterns, unquote(t.name)+"."+unquote(c.name))
			}
		}
	}
	return patterns
}

// Table is one of the present tables. Its names are unquoted, but for Quoted.
type Table struct {
	Name, Quoted string
	Key          []string
	// Retyped are the columns whose older events may have a value in another form.
	Retyped []string
}

// Tables lists the present ones.
func (a *Author) Tables() (tables []Table) {
	for _, t := range a.tables {
		listed := Table{Name: unquote(t.name), Quoted: t.name}
		for _, column := range t.key {
			listed.Key = append(listed.Key, unquote(column))
		}
		for _, c := range t.columns {
			if c.retyped {
				listed.Retyped = append(listed.Retyped, unquote(c.name))
			}
		}
		tables = append(tables, listed)
	}
	return tables
}

func (a *Author) addSecret(t *table) {
	t.columns = append(t.columns, column{a.quote("secret"), secretType})
}

// addParent gives a new table the column ref, with a foreign key that acts, if some table can be referred to.
func (a *Author) addParent(t *table) {
	parents := slices.DeleteFunc(slices.Clone(a.tables), func(p *table) bool {
		return !slices.Equal(p.key, []string{"id"}) || p.partitions != nil
	})
	if len(parents) > 0 {
		t.parent = pick(a, parents)
	}
}

func (a *Author) foreignKey(t *table) string {
	actions := []string{"CASCADE", "CASCADE", "SET NULL"}
	return fmt.Sprintf("ref int, FOREIGN KEY (ref) REFERENCES %s (id) ON DELETE %s ON UPDATE %s",
		t.parent.name, pick(a, actions), pick(a, actions))
}

func (a *Author) someParent(t *table) string {
	return fmt.Sprintf("(SELECT id FROM %s ORDER BY id LIMIT 1 OFFSET %d)", t.parent.name, a.random.IntN(4))
}

func (a *Author) isParent(t *table) bool {
	return slices.ContainsFunc(a.tables, func(child *table) bool { return child.parent == t })
}

// partition splits a new table by tag.
func (a *Author) partition(t *table) {
	t.key = pick(a, [][]string{nil, {"tag", "id"}, {"tag", "id"}})
	for range tags {
		t.partitions = append(t.partitions, fmt.Sprint("p", a.next()))
	}
}

func (a *Author) partitionClause(t *table) string {
	if a.postgres {
		return " PARTITION BY LIST (tag)"
	}
	var parts []string
	for tag, name := range t.partitions {
		parts = append(parts, fmt.Sprintf("PARTITION %s VALUES IN (%d)", name, tag))
	}
	return " PARTITION BY LIST (tag) (" + strings.Join(parts, ", ") + ")"
}

func (a *Author) addPartition(t *table, tag int) string {
	name := t.partitions[tag]
	if !a.postgres {
		return fmt.Sprintf("ALTER TABLE %s ADD PARTITION (PARTITION %s VALUES IN (%d))", t.name, name, tag)
	}
	return fmt.Sprintf("CREATE TABLE %s PARTITION OF %s FOR VALUES IN (%d); ALTER TABLE %[1]s REPLICA IDENTITY FULL", name, t.name, tag)
}

// emptyPartition takes rows away, and the source's log doesn't show which.
func (a *Author) emptyPartition(*table) {
	at := slices.IndexFunc(a.tables, func(t *table) bool { return t.partitions != nil })
	if at < 0 {
		return
	}
	t := a.tables[at]
	tag := a.random.IntN(tags)
	truncate := "TRUNCATE %[2]s"
	drop := "DROP TABLE %[2]s"
	if !a.postgres {
		truncate = "ALTER TABLE %s TRUNCATE PARTITION %s"
		drop = "ALTER TABLE %s DROP PARTITION %s"
	}
	if a.oneIn(2) {
		a.try(fmt.Sprintf(truncate, t.name, t.partitions[tag]))
		return
	}
	a.try(fmt.Sprintf(drop, t.name, t.partitions[tag]), a.addPartition(t, tag))
}

// likeStatements make an empty table in the image of another.
func (a *Author) likeStatements(t, model *table) []string {
	if a.postgres {
		create := fmt.Sprintf("CREATE TABLE %s (LIKE %s INCLUDING ALL)", t.name, model.name)
		return []string{create, "ALTER TABLE " + t.name + " REPLICA IDENTITY FULL"}
	}
	return []string{fmt.Sprintf("CREATE TABLE %s LIKE %s", t.name, model.name)}
}

// fill copies a table's rows into one with the same columns.
func fill(t, model *table) string {
	names := "id, tag"
	for _, c := range model.columns {
		names += ", " + c.name
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", t.name, names, model.name)
}

// copyTable keeps a backup beside a table.
func (a *Author) copyTable(t *table) {
	backup := &table{name: a.newName("t"), columns: slices.Clone(t.columns), key: slices.Clone(t.key)}
	if t.parent == nil && t.partitions == nil && a.try(append(a.likeStatements(backup, t), fill(backup, t))...) {
		a.tables = append(a.tables, backup)
	}
}

// swapTable replaces a table by an altered copy: as gh-ost does, as pt-online-schema-change does, or by hand.
func (a *Author) swapTable(t *table) {
	if a.isParent(t) || t.parent != nil || t.partitions != nil {
		return
	}
	ghost := &table{name: a.newName("ghost"), columns: slices.Clone(t.columns), key: slices.Clone(t.key)}
	old := a.newName("old")
	var create []string
	switch tool := a.random.IntN(3); {
	case tool == 0 && !a.postgres:
		ghost.name = a.quote("_" + unquote(t.name) + "_gho")
		old = a.quote("_" + unquote(t.name) + "_del")
		create = a.likeStatements(ghost, t)
	case tool == 1 && !a.postgres:
		ghost.name = a.quote("_" + unquote(t.name) + "_new")
		old = a.quote("_" + unquote(t.name) + "_old")
		create = a.createStatements(ghost)
	case slices.ContainsFunc(t.columns, func(c column) bool { return IsSecret(unquote(c.name)) }):
		create = a.likeStatements(ghost, t)
	default:
		create = a.createStatements(ghost)
	}
	if !a.try(append(create, fill(ghost, t))...) {
		return
	}
	a.addColumn(ghost)
	swap := "RENAME TABLE %[1]s TO %[2]s, %[3]s TO %[1]s; DROP TABLE %[2]s"
	if a.postgres {
		swap = "ALTER TABLE %[1]s RENAME TO %[2]s; ALTER TABLE %[3]s RENAME TO %[1]s; DROP TABLE %[2]s"
	}
	if a.try(fmt.Sprintf(swap, t.name, old, ghost.name)) {
		t.columns = ghost.columns
	}
}
