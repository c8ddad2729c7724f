package setups

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
)

// pairsTable is made by hand in both source and target, with other types.
const pairsTable = "pairs"

// form is one way to keep a value. write turns the value's text into SQL, and read a column back into that text.
// A form with no write is only for targets.
// lacks is a value for which it holds the substitute "?".
type form struct{ sql, write, read, lacks string }

func plain(sql string) form { return form{sql: sql, write: "'%s'", read: "%s"} }

// tooSmall is a form that can't hold all of the values, so that it needs a cure.
func tooSmall(sql string) form { return form{sql: sql, read: "%s"} }

// kind is some values, with their forms in each engine.
type kind struct {
	values                  []string
	postgres, mysql, sqlite []form
}

func (k kind) forms(engine testenv.Engine) []form {
	switch engine {
	case testenv.EnginePostgres:
		return k.postgres
	case compare.EngineSQLite:
		return k.sqlite
	}
	return k.mysql
}

var kinds = []kind{
	{
		values:   []string{"0", "-7", "70000"},
		postgres: []form{plain("integer"), plain("bigint"), plain("numeric(9)"), plain("text"), tooSmall("smallint")},
		mysql: []form{
			plain("int"), plain("bigint"), plain("decimal(9)"), plain("varchar(9)"), tooSmall("smallint"), tooSmall("int unsigned"),
		},
		sqlite: []form{plain("INTEGER"), plain("TEXT")},
	},
	{
		values:   []string{"Bonn", "Zürich", "😀"},
		postgres: []form{plain("text"), plain("varchar(9)"), tooSmall("varchar(4)")},
		mysql: []form{
			plain("text CHARACTER SET utf8mb4"), plain("varchar(6) CHARACTER SET utf8mb4"),
			tooSmall("varchar(4) CHARACTER SET utf8mb4"), {sql: "varchar(9) CHARACTER SET latin1", read: "%s", lacks: "😀"},
		},
		sqlite: []form{plain("TEXT")},
	},
	{
		values: []string{"05", "ff", "00"},
		postgres: []form{
			{sql: "bit(8)", write: "x'%s'", read: "lpad(to_hex(%s::int), 2, '0')"},
			{sql: "bytea", read: "encode(%s, 'hex')"},
		},
		mysql: []form{
			{sql: "bit(8)", write: "x'%s'", read: "lower(lpad(hex(%s), 2, '0'))"},
			{sql: "varbinary(8)", read: "lower(hex(%s))"},
		},
		sqlite: []form{{sql: "BLOB", read: "lower(hex(%s))"}},
	},
	{
		values:   []string{"123e4567e89b12d3a456426614174000", strings.Repeat("f", 32)},
		postgres: []form{{sql: "uuid", write: "'%s'", read: "replace(%s::text, '-', '')"}},
		mysql:    []form{plain("char(32)"), {sql: "char(36)", read: "replace(%s, '-', '')"}},
		sqlite:   []form{{sql: "TEXT", read: "replace(%s, '-', '')"}},
	},
	{
		values:   []string{"1.5,-2", "0,0"},
		postgres: []form{{sql: "point", write: "'%s'", read: "trim(%s::text, '()')"}},
		mysql:    []form{{sql: "point", write: "point(%s)", read: "concat(ST_X(%[1]s), ',', ST_Y(%[1]s))"}},
	},
	{
		values:   []string{"", "x", "x,y"},
		postgres: []form{{sql: "text[]", write: "'{%s}'", read: "array_to_string(%s, ',')"}},
		mysql:    []form{plain("set('x','y')")},
	},
}

// pair is a column of the pairsTable.
type pair struct {
	name           string
	values         []string
	source, target form
}

// pairRows covers every value of each kind.
const pairRows = 3

func (s *Setup) addPairs() {
	source := []string{"id int PRIMARY KEY"}
	target := []string{"id int PRIMARY KEY"}
	for i, k := range kinds {
		forms := k.forms(s.Target.Engine)
		if len(forms) == 0 || s.oneIn(2) {
			continue
		}
		writable := slices.DeleteFunc(slices.Clone(k.forms(s.Source.Engine)), func(f form) bool { return f.write == "" })
		p := pair{name: fmt.Sprint("c", i), values: k.values, source: pick(s, writable), target: pick(s, forms)}
		s.pairs = append(s.pairs, p)
		source = append(source, p.name+" "+p.source.sql)
		target = append(target, p.name+" "+p.target.sql)
	}
	if s.oneIn(4) {
		source = append(source, "unmatched int")
	}
	target = append(target, pick(s, []string{"own int", "own int", "own int NOT NULL DEFAULT 1", "own int NOT NULL"}))
	s.random.Shuffle(len(target), func(i, j int) { target[i], target[j] = target[j], target[i] })
	s.create(pairsTable, source...)
	s.Run(s.Target, fmt.Sprintf("CREATE TABLE %s (%s)", pairsTable, strings.Join(target, ", ")))
	s.addPairRows(0)
}

// WritePairs puts each value into the hand-made table once more, and changes its older rows.
func (s *Setup) WritePairs() {
	s.addPairRows(pairRows)
	s.write("UPDATE " + pairsTable + " SET id = -1 WHERE id = 1")
	s.write("DELETE FROM " + pairsTable + " WHERE id = 0")
}

func (s *Setup) addPairRows(first int) {
	for id := first; id < first+pairRows; id++ {
		names := "id"
		values := fmt.Sprint(id)
		for _, p := range s.pairs {
			names += ", " + p.name
			values += ", " + fmt.Sprintf(p.source.write, p.values[id%len(p.values)])
		}
		s.write(fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", pairsTable, names, values))
	}
}

func (s *Setup) comparePairs() error {
	source := "id"
	target := "id"
	for _, p := range s.pairs {
		value := fmt.Sprintf(p.source.read, p.name)
		if p.target.lacks != "" {
			value = fmt.Sprintf("replace(%s, '%s', '?')", value, p.target.lacks)
		}
		source += ", " + value
		target += ", " + fmt.Sprintf(p.target.read, p.name)
	}
	const query = "SELECT %s FROM " + pairsTable + " ORDER BY id"
	want, err := testenv.QueryRows(s.Source.DB, fmt.Sprintf(query, source))
	if err != nil {
		return err
	}
	return testenv.ExpectRows(s.Target.DB, fmt.Sprintf(query, target), want...)
}

// AllowNull lets the target's own column be NULL in SQLite, for which no statement is printed, since few versions have one.
func (s *Setup) AllowNull() {
	s.Run(s.Target, fmt.Sprintf("ALTER TABLE %s DROP COLUMN own; ALTER TABLE %[1]s ADD COLUMN own int", pairsTable))
}
