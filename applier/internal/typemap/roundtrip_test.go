package typemap_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/postgres/pgtypes"
	"rowrelay/schema"
)

// wanted returns what a target should hold for a sample, and whether that is a substitute.
func (s *server) wanted(from schema.Engine, c *typemap.Column, v sample) (text string, substitute bool) {
	switch {
	case s.engine == onMariaDB && v.raw == "-0" && c.Type != "float":
		text = "~0"
	case s.engine == onSQLite:
		text = v.sqlite
	case (s.engine == onPostgres) != (from == schema.Postgres), !c.Native && c.Source.Kind == schema.Text:
		text = v.other
	}
	if text == emptyText {
		return "", false
	}
	return strings.CutPrefix(cmp.Or(text, v.raw), "~")
}

func forExamples(t *testing.T, test func(t *testing.T, s *server, table *schema.Table, values []sample)) {
	onServers(t, func(t *testing.T, s *server) {
		for from, examples := range map[schema.Engine][]example{schema.Postgres: postgresExamples, schema.MySQL: mysqlExamples} {
			for _, e := range examples {
				t.Run(fmt.Sprintf("%s %.30s %s", from, e.Native, e.Charset), func(t *testing.T) {
					test(t, s, tableOf(from, e.Type), e.values)
				})
			}
		}
	})
}

func TestValuesArriveAndAreFound(t *testing.T) {
	forExamples(t, func(t *testing.T, s *server, table *schema.Table, values []sample) {
		m := s.mapped(t, table)
		c := &m.Columns[1]
		s.create(t, s.declare(m)...)
		var want []string
		for i, v := range values {
			data, outcome := convert(t, c, v.raw)
			s.insert(t, c, 2*i, data, outcome)
			s.load(t, c, 2*i+1, data, outcome)
			text, substitute := s.wanted(table.Engine, c, v)
			want = append(want, text, text)
			if substitute != (outcome&typemap.Substituted != 0) {
				t.Errorf("%q has the outcome %b", v.raw, outcome)
			}
		}
		if got := s.read(t, "v", c.Type); !slices.Equal(got, want) {
			t.Fatalf("as %s:\n got %.200q\nwant %.200q", c.Type, got, want)
		}
		s.exec(t, "INSERT INTO t (id) VALUES (-1)")
		s.expect(t, "SELECT id FROM t WHERE "+c.Match("v", "NULL"), "-1")
		s.expect(t, "SELECT count(*) FROM t WHERE "+c.Match("v", "v"), strconv.Itoa(len(want)+1))
		s.expect(t, "SELECT count(DISTINCT "+c.Exact("v")+") FROM t", strconv.Itoa(len(slices.Compact(slices.Sorted(slices.Values(want))))))
		for i, v := range values {
			var ids []string
			for id, text := range want {
				if text == want[2*i] {
					ids = append(ids, strconv.Itoa(id))
				}
			}
			data, outcome := convert(t, c, v.raw)
			s.expect(t, "SELECT id FROM t WHERE "+c.Match("v", string(c.AppendLiteral(nil, data, outcome)))+" ORDER BY id", ids...)
		}
		if parts := m.IndexParts([]int{1, 0}); parts != nil {
			s.exec(t, "CREATE INDEX i ON t ("+strings.Join(parts, ", ")+")")
		}
	})
}

func TestDefaultsFillOldRows(t *testing.T) {
	forExamples(t, func(t *testing.T, s *server, table *schema.Table, values []sample) {
		c := &s.mapped(t, table).Columns[1]
		s.create(t, "id integer")
		s.exec(t, "INSERT INTO t (id) VALUES (1)")
		for i, v := range values {
			if sql, ok := c.Default([]byte(v.raw)); ok {
				name := fmt.Sprint("v", i)
				s.exec(t, "ALTER TABLE t ADD "+name+" "+c.Type+" DEFAULT "+sql)
				want, _ := s.wanted(table.Engine, c, v)
				if got := s.read(t, name, c.Type)[0]; got != want {
					t.Errorf("got %.200q, want %.200q", got, want)
				}
			}
		}
	})
}

// mayBeKey reports whether a source can have a key on the column v.
func mayBeKey(t *testing.T, table *schema.Table) bool {
	if table.Engine == schema.MySQL {
		of := table.Columns[1].Type
		return of.Kind != schema.JSON && of.Kind != schema.Geometry && of.Kind != schema.Vector && of.Native != "char(0)"
	}
	m, err := pgtypes.Target{}.Map(table)
	must(t, err)
	return m.IndexParts([]int{1}) != nil
}

func TestKeysStayDistinct(t *testing.T) {
	forExamples(t, func(t *testing.T, s *server, table *schema.Table, values []sample) {
		if !mayBeKey(t, table) {
			return
		}
		table.Key = []int{1}
		m := s.mapped(t, table)
		c := &m.Columns[1]
		s.create(t, s.declare(m)...)
		for id, v := range values {
			data, outcome, err := c.Convert(nil, []byte(v.raw))
			if _, substitute := s.wanted(table.Engine, c, v); v.raw == "-0" || substitute && errors.Is(err, typemap.ErrKeyHasNoEqual) {
				continue // -0 is 0 in any key
			}
			must(t, err)
			s.insert(t, c, id, data, outcome)
			s.expect(t, "SELECT id FROM t WHERE v = "+string(c.AppendLiteral(nil, data, outcome)), strconv.Itoa(id))
		}
	})
}

func TestSubstitutesDontMergeKeys(t *testing.T) {
	cases := []struct {
		from   schema.Engine
		of     schema.Type
		values []string
	}{
		{schema.MySQL, my("varchar(2)", "utf8mb4_0900_bin"),
			[]string{"\x00", "\uFFFD", "\uFFFF", "\uFFFF00", "\xED\xA0\x80", "\xED\xA0\x81"}},
		{schema.MySQL, my("varchar(2)", "cp932_bin"), []string{"\x87\x90", "\x81\xE0", "\x85\x40", "\x85\x41"}},
		{schema.MySQL, my("varchar(2)", "sjis_bin"), []string{"\x5C", "\x81\x5F"}},
		{schema.MySQL, my("date"),
			[]string{"0000-00-00", "0000-00-01", "0000-01-00", "2021-02-30", "2021-02-31", "2021-03-02", "9999-12-00"}},
		{schema.Postgres, pg("date"), []string{"-infinity", "0001-01-01", "9999-12-31", "infinity"}},
	}
	onServers(t, func(t *testing.T, s *server) {
		for _, test := range cases {
			table := tableOf(test.from, test.of)
			table.Key = []int{1}
			m := s.mapped(t, table)
			if m.Columns[1].Native {
				continue
			}
			s.create(t, s.declare(m)...)
			for id, raw := range test.values {
				data, outcome := convert(t, &m.Columns[1], raw)
				s.insert(t, &m.Columns[1], id, data, outcome)
			}
			s.expect(t, "SELECT count(*) FROM t", strconv.Itoa(len(test.values)))
		}
	})
}

func TestJSONKeepsEveryDouble(t *testing.T) {
	s := connect(t, onMySQL)
	random := rand.New(rand.NewPCG(1, 2))
	var doubles []string
	for range 1500 {
		short := math.Round(random.Float64()*1e15) / math.Pow10(random.IntN(30))
		anyBits := math.Float64frombits(random.Uint64() &^ (1 << 52))
		doubles = append(doubles, fmt.Sprintf("SELECT %s", strconv.FormatFloat(short, 'e', random.IntN(17), 64)),
			fmt.Sprintf("SELECT %s", strconv.FormatFloat(anyBits, 'e', -1, 64)))
	}
	want := s.rows(t, "SELECT CAST(JSON_ARRAY(d) AS CHAR) FROM (SELECT 0e0 AS d UNION ALL "+strings.Join(doubles,
		" UNION ALL ")+") AS doubles")
	m := s.mapped(t, tableOf(schema.MySQL, my("json")))
	c := &m.Columns[1]
	s.create(t, s.declare(m)...)
	var rows []string
	for id, document := range want {
		data, outcome := convert(t, c, document)
		rows = append(rows, fmt.Sprintf("(%d, %s)", id, c.AppendLiteral(nil, data, outcome)))
	}
	s.exec(t, "INSERT INTO t VALUES "+strings.Join(rows, ", "))
	for i, got := range s.read(t, "v", c.Type) {
		if got != want[i] {
			t.Errorf("%s became %s", want[i], got)
		}
	}
	if s.engine == onMySQL {
		s.expect(t, "SELECT DISTINCT JSON_TYPE(v->'$[0]') FROM t", "DOUBLE")
	}
}

func TestEverydayValuesDontAllocate(t *testing.T) {
	dst := make([]byte, 0, 1<<14)
	for on, target := range offline {
		for from, examples := range map[schema.Engine][]example{schema.Postgres: postgresExamples, schema.MySQL: mysqlExamples} {
			for _, e := range examples {
				m, err := target.Map(tableOf(from, e.Type))
				must(t, err)
				c := &m.Columns[1]
				raw := []byte(e.values[0].raw)
				allocations := testing.AllocsPerRun(3, func() {
					data, outcome, _ := c.Convert(dst, raw)
					if on != onSQLite {
						c.AppendLiteral(data, data, outcome)
					}
				})
				if allocations > 0 {
					t.Errorf("%s %.30s into %s: %v allocations", from, e.Native, on, allocations)
				}
			}
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, seed := range []string{"", "1", "2021-02-31", `{"a": [1.10, "\"]`, `\x00`, "1); DROP TABLE t; --", "{1,\"2\"}"} {
		f.Add([]byte(seed))
	}
	columns := map[engine][]typemap.Column{}
	for on, target := range offline {
		for from, examples := range map[schema.Engine][]example{schema.Postgres: postgresExamples, schema.MySQL: mysqlExamples} {
			for _, e := range examples {
				table := tableOf(from, e.Type, e.Type)
				table.Key = []int{2}
				m, err := target.Map(table)
				must(f, err)
				columns[on] = append(columns[on], m.Columns[1:]...)
			}
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		for on, mapped := range columns {
			for _, c := range mapped {
				data, outcome, err := c.Convert(nil, raw)
				if err != nil {
					continue
				}
				if sql := c.AppendLiteral(nil, data, outcome); !staysInItsPlace(sql, on.isMySQL()) {
					t.Errorf("%q as %s gives %q", raw, c.Type, sql)
				}
			}
		}
	})
}

// staysInItsPlace reports whether SQL closes its quotes and has no comment or second statement.
func staysInItsPlace(sql []byte, backslashes bool) bool {
	quoted := false
	for i := 0; i < len(sql); i++ {
		switch {
		case sql[i] == '\'':
			quoted = !quoted
		case quoted && backslashes && sql[i] == '\\':
			i++
		case !quoted && (strings.IndexByte(";#/", sql[i]) >= 0 || strings.HasPrefix(string(sql[i:]), "-- ")):
			return false
		}
	}
	return !quoted
}
