package sqltarget_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"rowrelay/schema"
)

// model is a source that makes random changes, and knows what its tables hold.
type model struct {
	*rand.Rand
	tables  []*modelTable
	records []schema.Record
	counter int
	// newTable decides the engine.
	newTable func(schema.TableID, string, ...string) *schema.Table
}

type modelTable struct {
	*schema.Table
	rows    []map[schema.ColumnID]string
	copying bool
}

func (m *model) next() int {
	m.counter++
	return m.counter
}

func (m *model) log(records ...schema.Record) { m.records = append(m.records, records...) }

// text returns a row as [row] takes it, with the values that fail a test left absent.
func (t *modelTable) text(values map[schema.ColumnID]string, has func(position int) bool) string {
	parts := make([]string, len(t.Columns))
	for p, column := range t.Columns {
		parts[p] = values[column.ID]
		if has != nil && !has(p) {
			parts[p] = "?"
		}
	}
	return strings.Join(parts, "|")
}

func (m *model) value(t *modelTable, position int) string {
	if !slices.Contains(t.Key, position) && m.IntN(6) == 0 {
		return "-"
	}
	return fmt.Sprint(m.next())
}

// freeName draws from few names, so that they are used again.
func (m *model) freeName(taken func(name string) bool) string {
	for {
		if name := fmt.Sprint("n", m.IntN(6)); !taken(name) {
			return name
		}
	}
}

func (m *model) tableName() string {
	return m.freeName(func(name string) bool {
		return slices.ContainsFunc(m.tables, func(t *modelTable) bool { return t.Name.Local == name })
	})
}

func (m *model) copy(t *modelTable) {
	m.log(beginCopy(t.Table))
	for _, values := range t.rows {
		m.log(read(t.Table, t.text(values, nil)))
	}
	t.copying = true
}

func (m *model) endCopy(t *modelTable) {
	if t.copying {
		m.log(endCopy(t.Table))
	}
	t.copying = false
}

func (m *model) step() {
	if len(m.tables) == 0 || len(m.tables) < 4 && m.IntN(20) == 0 {
		t := &modelTable{Table: m.newTable(schema.TableID(m.next()), m.tableName(), "n0 int key", "n1 text", "n2 int")}
		m.tables = append(m.tables, t)
		m.copy(t)
		return
	}
	t := m.tables[m.IntN(len(m.tables))]
	other := m.tables[m.IntN(len(m.tables))]
	n := m.IntN(100)
	switch {
	case n < 60:
		m.write(t)
	case n < 75:
		m.alter(t)
	case n < 87:
		m.endCopy(t)
	case n < 91:
		m.copy(t)
	case n < 94:
		t.Table = renamed(t.Table, m.tableName())
		m.log(define(t.Table))
	case n < 97 && t != other:
		t.Table, other.Table = renamed(t.Table, other.Name.Local), renamed(other.Table, t.Name.Local)
		m.log(define(t.Table), define(other.Table))
	case n < 98:
		t.rows = nil
		m.log(truncate(t.Table))
	default:
		m.tables = slices.DeleteFunc(m.tables, func(o *modelTable) bool { return o == t })
		m.log(dropped(t.Table))
	}
}

func (m *model) write(t *modelTable) {
	values := map[schema.ColumnID]string{}
	if len(t.rows) == 0 || m.IntN(5) < 2 {
		duplicate := len(t.Key) == 0 && len(t.rows) > 0 && m.IntN(2) == 0
		for p, column := range t.Columns {
			values[column.ID] = m.value(t, p)
			if duplicate {
				values[column.ID] = t.rows[0][column.ID]
			}
		}
		t.rows = append(t.rows, values)
		m.log(insert(t.Table, t.text(values, nil)))
		return
	}
	at := m.IntN(len(t.rows))
	inKey := func(p int) bool { return len(t.Key) == 0 || slices.Contains(t.Key, p) }
	before := t.text(t.rows[at], inKey)
	if m.IntN(4) == 0 {
		t.rows = slices.Delete(t.rows, at, at+1)
		m.log(remove(t.Table, before))
		return
	}
	changed := m.IntN(len(t.Columns))
	whole := m.IntN(2) == 0
	t.rows[at][t.Columns[changed].ID] = m.value(t, changed)
	m.log(update(t.Table, before, t.text(t.rows[at], func(p int) bool { return whole || p == changed || inKey(p) })))
}

// alter makes one definition of several changes.
func (m *model) alter(t *modelTable) {
	t.Table = renamed(t.Table, t.Name.Local)
	var key schema.ColumnID
	if len(t.Key) > 0 {
		key = t.Columns[t.Key[0]].ID
	}
	types := map[schema.Engine]map[string]schema.Type{schema.Postgres: postgresTypes, schema.MySQL: mysqlTypes}[t.Engine]
	name := func() string {
		return m.freeName(func(name string) bool {
			return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Name == name })
		})
	}
	for range 1 + m.IntN(3) {
		at := m.IntN(len(t.Columns))
		column := &t.Columns[at]
		other := &t.Columns[m.IntN(len(t.Columns))]
		n := m.IntN(8)
		switch {
		case n == 0 && len(t.Columns) < 5:
			added := schema.Column{ID: schema.ColumnID(1000 + m.next()), Name: name(), Type: types[[]string{"int", "text"}[m.IntN(2)]]}
			fill := "-"
			if m.IntN(2) == 0 {
				added.Backfill = &schema.Value{Data: []byte("0")}
				fill = "0"
			}
			for _, values := range t.rows {
				values[added.ID] = fill
			}
			t.Columns = slices.Insert(t.Columns, at, added)
		case n == 1 && len(t.Columns) > 1:
			t.Columns = slices.Delete(t.Columns, at, at+1)
		case n == 2:
			column.Name = name()
		case n == 3:
			column.Name, other.Name = other.Name, column.Name
		case n == 4:
			*column, *other = *other, *column
		case n == 5:
			column.Type = types[[]string{"long", "text"}[m.IntN(2)]]
		case n == 6:
			t.Indexes = []schema.Index{{Name: "by", Columns: []schema.ColumnID{column.ID}}}
		case t.isUnique(column.ID):
			key = column.ID
		default:
			key = 0
		}
	}
	t.Key = []int{t.Position(key)}
	if t.Key[0] < 0 {
		t.Key = nil
	}
	t.PrimaryKey = t.Key
	m.log(define(t.Table))
}

func (t *modelTable) isUnique(id schema.ColumnID) bool {
	seen := map[string]bool{"-": true}
	for _, values := range t.rows {
		if seen[values[id]] {
			return false
		}
		seen[values[id]] = true
	}
	return true
}
