package typemap_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

func TestLongKeysAreUniqueWhole(t *testing.T) {
	onServers(t, func(t *testing.T, s *server) {
		table := tableOf(schema.Postgres, pg("text"), pg("bytea"), pg("real"), pg("timestamp with time zone"), pg("bit(3)"))
		table.Key = []int{1, 2, 3, 4, 5}
		m := s.mapped(t, table)
		s.exec(t, "CREATE TABLE t ("+strings.Join(s.declare(m), ", ")+")")
		long := strings.Repeat("😀", 1000)
		for id, key := range [][]string{
			{long + "a", `\x62`, "1.2345678"}, {long + "a", `\x62`, "1.2345679"}, {long + "ab", `\x`, "1.2345678"},
			{long + "a ", `\x62`, "1.2345678"}, {long + "a", `\x62`, "1.2345678"},
		} {
			row := []string{fmt.Sprint(id)}
			for i, raw := range append(key, "2020-01-01 00:00:00+00", "101") {
				data, outcome := convert(t, &m.Columns[i+1], raw)
				row = append(row, string(m.Columns[i+1].AppendLiteral(nil, data, outcome)))
			}
			s.exec(t, "INSERT INTO t (id, v0, v1, v2, v3, v4) VALUES ("+strings.Join(row, ", ")+") ON DUPLICATE KEY UPDATE id = VALUES(id)")
		}
		s.expect(t, "SELECT id FROM t ORDER BY id", "1", "2", "3", "4")
		s.exec(t, "ALTER TABLE t "+strings.Join(m.KeyHash.Drop, ", "))
		s.exec(t, "ALTER TABLE t ADD "+strings.Join(m.KeyHash.Clauses, ", ADD "))
	}, onMySQL, onMariaDB)
}

func TestWideTablesFit(t *testing.T) {
	tables := map[string][]schema.Type{
		"past the row":  slices.Repeat([]schema.Type{pg("character varying(5000)")}, 10),
		"past the page": slices.Repeat([]schema.Type{pg("character varying(60)")}, 100),
		"many numbers":  slices.Repeat([]schema.Type{pg("integer")}, 1000),
	}
	onServers(t, func(t *testing.T, s *server) {
		for name, types := range tables {
			table := tableOf(schema.Postgres, types...)
			for position := 1; position <= min(len(types), 20); position++ {
				table.Key = append(table.Key, position)
			}
			if name == "past the row" {
				table.Key = []int{1, 2, 3, 4}
			}
			m := s.mapped(t, table)
			s.exec(t, "CREATE TABLE "+s.Quote(name)+" ("+strings.Join(s.declare(m), ", ")+")")
			s.exec(t, "CREATE INDEX i ON "+s.Quote(name)+" ("+strings.Join(m.IndexParts([]int{0, 5, 6, 7, 8, 9}), ", ")+")")
		}
		if _, err := s.Map(tableOf(schema.Postgres, slices.Repeat([]schema.Type{pg("integer")}, 1017)...)); err == nil {
			t.Error("1018 columns were accepted")
		}
	}, onMySQL, onMariaDB)
}

func TestNamesAreAllowedAndDistinct(t *testing.T) {
	sources := map[schema.Engine][]string{
		schema.Postgres: {"a", "A", "a ", "e", "é", "É", "😀", "😁", "x`\"y", "DB_ROW_ID", "sqlite_stat", strings.Repeat("-", 63),
			strings.Repeat("-", 62)},
		schema.MySQL: {"ctid", strings.Repeat("n", 63) + "1", strings.Repeat("n", 63) + "2", strings.Repeat("語", 30) + "1",
			strings.Repeat("語", 30) + "2"},
	}
	onServers(t, func(t *testing.T, s *server) {
		taken := map[string]bool{}
		for from, names := range sources {
			table := tableOf(from)
			for i, name := range names {
				table.Columns = append(table.Columns, schema.Column{ID: schema.ColumnID(i + 2), Name: name, Type: table.Columns[0].Type})
			}
			m := s.mapped(t, table)
			s.create(t, s.declare(m)...)
			if from == schema.Postgres && m.Columns[1].Name != "a" {
				t.Errorf("the older column became %q", m.Columns[1].Name)
			}
			for _, name := range names {
				chosen := s.Name(name)
				if taken[s.FoldName(chosen)] {
					chosen = s.DistinctName(name)
				}
				taken[s.FoldName(chosen)] = true
				s.exec(t, "CREATE TABLE "+s.Quote(chosen)+" (id integer)")
			}
		}
	})
}

func TestRetypeGivesWhatACopyWould(t *testing.T) {
	cases := []struct {
		engine   schema.Engine
		from, to schema.Type
		// before is a value, and after is what the source's ALTER makes of it.
		before, after string
		// recopy lists the targets that can't follow.
		recopy string
	}{
		{schema.Postgres, pg("integer"), pg("bigint"), "5", "5", ""},
		{schema.Postgres, pg("integer"), pg("numeric(12,2)"), "5", "5.00", "sqlite"},
		{schema.Postgres, pg("integer"), pg("text"), "5", "5", "mysql mariadb sqlite"},
		{schema.Postgres, pg("numeric(5,1)"), pg("numeric(9,3)"), "1.5", "1.500", "sqlite"},
		{schema.Postgres, pg("numeric(5,1)"), pg("numeric"), "NaN", "NaN", "mysql mariadb"},
		{schema.Postgres, pg("real"), pg("double precision"), "0.1", "0.10000000149011612", "mysql mariadb sqlite"},
		{schema.Postgres, pg("character varying(3)"), pg("text"), "a ", "a ", ""},
		{schema.Postgres, pg("character(3)"), pg("text"), "a  ", "a", "mysql mariadb sqlite"},
		{schema.Postgres, pg("timestamp(0) without time zone"), pg("timestamp(3) without time zone"), "infinity", "infinity", ""},
		{schema.MySQL, my("int"), my("bigint unsigned"), "5", "5", "sqlite"},
		{schema.MySQL, my("varchar(3)", "latin1_bin"), my("text", "utf8mb4_bin"), "\xE9", "é", ""},
		{schema.MySQL, my("varchar(3)", "utf8mb4_bin"), my("char(3)", "utf8mb4_bin"), "a ", "a", "postgres sqlite"},
		{schema.MySQL, my("binary(1)"), my("binary(2)"), "a", "a\x00", "postgres sqlite"},
		{schema.MySQL, my("enum('a','b')", "ascii_bin"), my("enum('c','b','a')", "ascii_bin"), "1", "3", ""},
		{schema.MySQL, my("enum('a','b')", "ascii_bin"), my("varchar(5)", "ascii_bin"), "2", "b", ""},
		{schema.MySQL, my("set('a','b')", "ascii_bin"), my("set('b','a')", "ascii_bin"), "3", "3", "postgres sqlite"},
		{schema.MySQL, my("datetime"), my("datetime(2)"), "2020-01-01 00:00:00", "2020-01-01 00:00:00.00", "sqlite"},
		{schema.MySQL, my("bit(2)"), my("bit(3)"), "\x01", "\x01", "postgres sqlite"},
	}
	onServers(t, func(t *testing.T, s *server) {
		for _, test := range cases {
			t.Run(test.from.Native+" to "+test.to.Native, func(t *testing.T) {
				m := s.mapped(t, tableOf(test.engine, test.from))
				from, to := &m.Columns[1], &s.mapped(t, tableOf(test.engine, test.to)).Columns[1]
				if how, _ := s.Retype(from, from); how != typemap.Unchanged {
					t.Errorf("a column differs from itself: %d", how)
				}
				how, using := s.Retype(from, to)
				if (how == typemap.Recopy) != strings.Contains(test.recopy, string(s.engine)) {
					t.Fatalf("the way is %d", how)
				}
				if how == typemap.Recopy {
					return
				}
				s.create(t, s.declare(m)...)
				data, outcome := convert(t, from, test.before)
				s.insert(t, from, 1, data, outcome)
				if how == typemap.Alter && s.engine == onPostgres {
					s.exec(t, "ALTER TABLE t ALTER v TYPE "+to.Type+" USING "+using)
				} else if how == typemap.Alter {
					s.exec(t, "ALTER TABLE t MODIFY v "+to.Type)
				}
				data, outcome = convert(t, to, test.after)
				s.insert(t, to, 2, data, outcome)
				if got := s.read(t, "v", to.Type); got[0] != got[1] {
					t.Errorf("altered %q, copied %q", got[0], got[1])
				}
			})
		}
	})
}
