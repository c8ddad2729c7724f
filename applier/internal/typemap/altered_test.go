package typemap_test

import (
	"database/sql"
	"strings"
	"testing"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/mysql/mytypes"
	"rowrelay/schema"
)

// existing returns the column v of the table t as the catalog has it.
func (s *server) existing(t *testing.T) typemap.Existing {
	switch s.engine {
	case onPostgres:
		const query = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'v'"
		return typemap.Existing{Type: s.rows(t, query)[0]}
	case onSQLite:
		return typemap.Existing{Type: s.rows(t, "SELECT type FROM pragma_table_info('t') WHERE name = 'v'")[0]}
	}
	var columnType, collation, other sql.NullString
	row := s.conn.QueryRowContext(t.Context(), "SHOW FULL COLUMNS FROM t LIKE 'v'")
	must(t, row.Scan(&other, &columnType, &collation, &other, &other, &other, &other, &other, &other))
	charset, _, _ := strings.Cut(collation.String, "_")
	return typemap.Existing{Type: columnType.String, Charset: charset, Collation: collation.String}
}

func TestColumnsAsMadeAreNotAltered(t *testing.T) {
	forExamples(t, func(t *testing.T, s *server, table *schema.Table, _ []sample) {
		m := s.mapped(t, table)
		s.create(t, s.declare(m)...)
		if found := s.existing(t); m.Columns[1].IsAltered(found) {
			t.Errorf("%s is taken for another type than %+v", m.Columns[1].Type, found)
		}
	})
}

func TestAlteredLabelsAreNoticed(t *testing.T) {
	m, err := mytypes.Target{}.Map(tableOf(schema.MySQL, my("enum('a','b')", "ascii_bin")))
	must(t, err)
	for columnType, want := range map[string]bool{"enum('a','b','c')": false, "enum('b','a')": true, "enum('a')": true} {
		if got := m.Columns[1].IsAltered(typemap.Existing{Type: columnType, Charset: "ascii", Collation: "ascii_bin"}); got != want {
			t.Errorf("%s: got %t", columnType, got)
		}
	}
}

func TestComparisonTellsAnIntegerFromAReal(t *testing.T) {
	onServers(t, func(t *testing.T, s *server) {
		if s.engine != onSQLite {
			return
		}
		for source, wrong := range map[string]string{"double": "1", "bigint unsigned": "1.0"} {
			m := s.mapped(t, tableOf(schema.MySQL, my(source)))
			c := &m.Columns[1]
			s.create(t, s.declare(m)...)
			s.insert(t, c, 1, []byte("1"), 0)
			s.exec(t, "INSERT INTO t VALUES (2, "+wrong+")")
			if got := s.rows(t, "SELECT "+c.Comparison("v").Select+" FROM t ORDER BY id"); got[0] != "1" || got[1] == "1" {
				t.Errorf("a %s is read as %q", source, got)
			}
		}
	})
}
