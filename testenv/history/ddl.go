package history

import (
	"fmt"
	"slices"
	"strings"
)

// CreateTable adds a table with a few rows.
func (a *Author) CreateTable() {
	plain := func(*table) {}
	a.createTable(pick(a, []func(*table){plain, plain, plain, a.addParent, a.addParent, a.partition}))
}

func (a *Author) createTable(shape func(*table)) {
	for { // a server may refuse some mix of columns, but Write and Alter need a table
		t := a.randomTable()
		shape(t)
		if a.try(a.createStatements(t)...) {
			a.tables = append(a.tables, t)
			a.try(a.insert(t), a.insert(t))
			return
		}
		if a.Refused > 100+a.Accepted {
			panic("history: the source refuses everything:\n" + a.Log())
		}
	}
}

func (a *Author) randomTable() *table {
	t := &table{name: a.newName("t")}
	if len(a.dropped) > 0 && a.oneIn(2) {
		t.name = a.dropped[0]
		a.dropped = a.dropped[1:]
	}
	for range 2 + a.random.IntN(7) {
		t.columns = append(t.columns, column{a.newName("c"), pick(a, a.types)})
	}
	keyTypes := slices.DeleteFunc(slices.Clone(a.types), func(c columnType) bool { return !c.key })
	keyColumn := column{a.newName("k"), pick(a, keyTypes)}
	t.key = pick(a, [][]string{nil, {"id"}, {"id"}, {keyColumn.name}, {keyColumn.name, "id"}})
	if slices.Contains(t.key, keyColumn.name) {
		t.columns = append(t.columns, keyColumn)
	}
	return t
}

func (a *Author) createStatements(t *table) []string {
	parts := []string{"id int NOT NULL", "tag int NOT NULL"}
	for _, c := range t.columns {
		parts = append(parts, c.name+" "+c.sql)
	}
	if t.key != nil {
		parts = append(parts, "PRIMARY KEY ("+strings.Join(t.key, ", ")+")")
	}
	if t.parent != nil {
		parts = append(parts, a.foreignKey(t))
	}
	statements := []string{fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(parts, ", "))}
	if t.partitions != nil {
		statements[0] += a.partitionClause(t)
	}
	if a.postgres {
		for tag := range t.partitions {
			statements = append(statements, a.addPartition(t, tag))
		}
	}
	if a.postgres && (t.key == nil || a.oneIn(5)) {
		statements = append(statements, "ALTER TABLE "+t.name+" REPLICA IDENTITY FULL")
	}
	return statements
}

// Alter makes one random schema change.
func (a *Author) Alter() {
	change := pick(a, []func(*table){
		a.addColumn, a.addColumn, a.dropColumn, a.renameColumn, a.retypeColumn, a.retypeColumn, a.reorderOrAddLabel,
		a.changeKey, a.renameTable, a.swapTable, a.truncate, a.dropTable, func(*table) { a.CreateTable() },
		a.emptyPartition, a.emptyPartition, a.copyTable,
	})
	change(pick(a, a.tables))
}

func (a *Author) alter(t *table, format string, args ...any) bool {
	return a.try("ALTER TABLE " + t.name + " " + fmt.Sprintf(format, args...))
}

// plainColumn is the index of a random column outside the key, or -1.
func (a *Author) plainColumn(t *table) int {
	for _, i := range a.random.Perm(len(t.columns)) {
		if !slices.Contains(t.key, t.columns[i].name) {
			return i
		}
	}
	return -1
}

func (a *Author) addColumn(t *table) {
	c := column{a.newName("c"), pick(a, a.types)}
	definition := c.name + " " + c.sql
	if !a.oneIn(3) {
		value := pick(a, c.values)
		if !a.postgres && (c.large || strings.Contains(value, "(")) {
			value = "(" + value + ")" // MySQL takes these only as expressions
		}
		definition += " DEFAULT " + value
	}
	if !a.postgres {
		definition += pick(a, []string{"", " FIRST", " AFTER id"})
	}
	if a.alter(t, "ADD COLUMN %s", definition) {
		t.columns = append(t.columns, c)
	}
}

func (a *Author) dropColumn(t *table) {
	i := a.plainColumn(t)
	if i >= 0 && a.alter(t, "DROP COLUMN %s", t.columns[i].name) {
		t.columns = slices.Delete(t.columns, i, i+1)
	}
}

func (a *Author) renameColumn(t *table) {
	if len(t.columns) == 0 {
		return
	}
	c := &t.columns[a.random.IntN(len(t.columns))]
	name := a.newName("c")
	if IsSecret(unquote(c.name)) {
		name = a.newName("secret")
	}
	if a.alter(t, "RENAME COLUMN %s TO %s", c.name, name) {
		if i := slices.Index(t.key, c.name); i >= 0 {
			t.key[i] = name
		}
		c.name = name
	}
}

// retypeColumn converts to a type of the same family. On PostgreSQL it may instead rewrite every value.
func (a *Author) retypeColumn(t *table) {
	i := a.plainColumn(t)
	if i < 0 || t.columns[i].family == "" {
		return
	}
	c := &t.columns[i]
	to := pick(a, slices.DeleteFunc(slices.Clone(a.types), func(other columnType) bool { return other.family != c.family }))
	change := fmt.Sprintf("MODIFY %s %s", c.name, to.sql)
	if a.postgres {
		using := c.name + "::text"
		if a.oneIn(3) {
			to = pick(a, a.types)
			using = "(" + pick(a, to.values) + ")"
		}
		change = fmt.Sprintf("ALTER %[1]s DROP DEFAULT, ALTER %[1]s TYPE %[2]s USING %[3]s::%[2]s", c.name, to.sql, using)
	}
	if a.alter(t, "%s", change) {
		c.columnType = to
		c.retyped = true
	}
}

// reorderOrAddLabel does what only one of the engines can.
func (a *Author) reorderOrAddLabel(t *table) {
	if !a.postgres {
		a.alter(t, "MODIFY tag int NOT NULL %s", pick(a, []string{"FIRST", "AFTER id"}))
		return
	}
	label := fmt.Sprintf("'label %d'", a.next())
	a.try("ALTER TYPE mood ADD VALUE " + label + " BEFORE 'ok'")
	for _, user := range a.tables {
		for _, c := range user.columns {
			if c.sql == "mood" && !slices.Contains(user.key, c.name) {
				a.try("UPDATE " + user.name + " SET " + c.name + " = " + label + a.someRows())
			}
		}
	}
}

func (a *Author) changeKey(t *table) {
	key := pick(a, [][]string{nil, {"id"}, {"tag", "id"}})
	if a.isParent(t) || t.partitions != nil && len(key) == 1 {
		return
	}
	var statements, changes []string
	if t.key != nil && !a.postgres {
		changes = append(changes, "DROP PRIMARY KEY")
	} else if t.key != nil {
		// The constraint keeps the name of the table that it was made for.
		const dropKey = `DO $do$ DECLARE t regclass := '%s'; BEGIN EXECUTE format('ALTER TABLE %%s DROP CONSTRAINT %%I', ` +
			`t, (SELECT conname FROM pg_constraint WHERE conrelid = t AND contype = 'p')); END $do$`
		statements = append(statements, fmt.Sprintf(dropKey, strings.ReplaceAll(t.name, "'", "''")))
	}
	if key != nil {
		changes = append(changes, "ADD PRIMARY KEY ("+strings.Join(key, ", ")+")")
	} else if a.postgres {
		changes = append(changes, "REPLICA IDENTITY FULL")
	}
	if changes == nil {
		return
	}
	if !a.try(append(statements, "ALTER TABLE "+t.name+" "+strings.Join(changes, ", "))...) {
		return
	}
	former := t.key
	t.key = key
	for _, c := range t.columns { // so that it takes NULL like the others
		if !slices.Contains(former, c.name) {
			continue
		}
		if a.postgres {
			a.alter(t, "ALTER %s DROP NOT NULL", c.name)
		} else {
			a.alter(t, "MODIFY %s %s NULL", c.name, c.sql)
		}
	}
}

func (a *Author) renameTable(t *table) {
	name := a.newName("t")
	if a.alter(t, "RENAME TO %s", name) {
		t.name = name
	}
}

func (a *Author) truncate(t *table) { a.try("TRUNCATE TABLE "+t.name, a.insert(t)) }

func (a *Author) dropTable(t *table) {
	if len(a.tables) > 1 && !a.isParent(t) && a.try("DROP TABLE "+t.name) {
		a.tables = slices.DeleteFunc(a.tables, func(other *table) bool { return other == t })
		a.dropped = append(a.dropped, t.name)
	}
}
