package setups

import (
	"fmt"
	"strings"

	"rowrelay/testenv"
)

// create makes a table in the source, as the owner of its other tables.
func (s *Setup) create(name string, columns ...string) {
	s.write(fmt.Sprintf("CREATE TABLE %s (%s)", name, strings.Join(columns, ", ")))
}

func (s *Setup) write(statement string) {
	s.log = append(s.log, fmt.Sprintf("source: %.400s;", statement))
	s.Source.db.Exec(s.t, statement)
}

// addOddTables may give the source tables whose names or widths a target has trouble with.
func (s *Setup) addOddTables() {
	postgres := s.Source.Engine == testenv.EnginePostgres
	if s.oneIn(4) {
		s.create("twins", "rowid int", "oid int", "_rowid_ int", "my_row_id int")
		if postgres {
			s.write("ALTER TABLE twins REPLICA IDENTITY FULL")
		}
		s.write("INSERT INTO twins VALUES (1, 1, 1, 1), (1, 1, 1, 1), (1, 1, 1, 2)")
	}
	if s.oneIn(4) {
		s.create("orders", "id int, CONSTRAINT named_otherwise PRIMARY KEY (id)")
		s.create("orders_pkey", "id int PRIMARY KEY")
		s.write("INSERT INTO orders_pkey VALUES (1)")
	}
	if postgres && s.oneIn(3) {
		s.addWideTable()
	}
}

func (s *Setup) addWideTable() {
	shape := pick(s, []struct {
		columns, length int
		sql             string
	}{{250, 39, "text"}, {250, 300, "text"}, {200, 100, "varchar(100)"}, {200, 30, "varchar(30)"}})
	columns := []string{"id int PRIMARY KEY"}
	values := []string{"1"}
	for i := range shape.columns {
		columns = append(columns, fmt.Sprintf("c%d %s", i, shape.sql))
		values = append(values, fmt.Sprintf("repeat('%c', %d)", 'a'+i%26, shape.length))
	}
	s.create("wide", columns...)
	s.write("INSERT INTO wide VALUES (" + strings.Join(values, ", ") + ")")
}
