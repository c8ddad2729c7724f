package typemap_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/postgres/pgtypes"
	"rowrelay/schema"
	"rowrelay/testenv"
)

// sourceValue is a specimen as its server has stored it.
type sourceValue struct {
	specimen
	raw    string
	isText bool
}

// source is a column of a source, with its values.
type source struct {
	name   string
	table  *schema.Table
	values []sourceValue
}

// userColumn is a column of the target's table, which has one of each type.
type userColumn struct {
	typemap.Existing
	declared, aspect string
	roomy            bool
}

// TestEveryPairIsRightOrRefused tries each source's types against each target's. A pair is refused as a whole, or takes
// some specimen. A value that Convert passes is one that the server takes, that means the same there, and that verify finds equal.
func TestEveryPairIsRightOrRefused(t *testing.T) {
	postgres := connectPostGIS(t)
	mysql := connect(t, onMySQL)
	mariaDB := connect(t, onMariaDB)
	sources := slices.Concat(postgres.sources(t, postgresSources), mysql.sources(t, mysqlSources), mariaDB.sources(t, onlyMariaDBSources))
	// The system's PostGIS, which serves where there is no micromamba, comes without pgvector.
	var vectorColumns columnTypes
	if len(postgres.rows(t, "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")) > 0 {
		postgres.exec(t, "CREATE EXTENSION vector")
		sources = append(sources, postgres.sources(t, pgvectorSources)...)
		vectorColumns = pgvectorColumns
	}
	if mysql.engine == onMySQL {
		sources = append(sources, mysql.sources(t, onlyMySQLSources)...)
		t.Run("mysql", func(t *testing.T) { mysql.tryPairs(t, sources, "", mysqlColumns, onlyMySQLColumns) })
	}
	t.Run("postgres", func(t *testing.T) { postgres.tryPairs(t, sources, "", postgresColumns, vectorColumns) })
	t.Run("mariadb", func(t *testing.T) { mariaDB.tryPairs(t, sources, "", mysqlColumns, onlyMariaDBColumns) })
	t.Run("sqlite", func(t *testing.T) { connect(t, onSQLite).tryPairs(t, sources, "", sqliteColumns) })
	t.Run("sqlite strict", func(t *testing.T) { connect(t, onSQLite).tryPairs(t, sources, " STRICT", strictColumns) })
}

func TestArraysOfShapesHaveTheirOwnDelimiter(t *testing.T) {
	const shapes = "{0101000000000000000000F03F0000000000000040:NULL}"
	points, err := pgtypes.Target{}.Adopt(tableOf(schema.Postgres, pg("geometry[]")), 1, typemap.Existing{Name: "v", Type: "point[]"})
	must(t, err)
	geometries, err := pgtypes.Target{}.Adopt(tableOf(schema.Postgres, pg("point[]")), 1, typemap.Existing{Name: "v", Type: "geometry[]"})
	must(t, err)
	there, _ := convert(t, &points, shapes)
	back, _ := convert(t, &geometries, string(there))
	if string(there) != `{"(1,2)",NULL}` || strings.ReplaceAll(string(back), `"`, "") != shapes {
		t.Errorf("%s becomes %s, and then %s", shapes, there, back)
	}
}

func connectPostGIS(t *testing.T) *server {
	db := testenv.StartPostgres(t, testenv.WithPostGIS, "fsync=off").NewDatabase(t)
	s := &server{Target: pgtypes.Target{}, engine: onPostgres, conn: db.Session(t)}
	s.exec(t, `SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET lc_monetary = 'C'; SET extra_float_digits = 3;
		CREATE EXTENSION postgis; CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
		CREATE TYPE letter AS ENUM ('1', 'a'); CREATE TYPE couple AS (x integer, y integer); CREATE DOMAIN amount AS numeric(6,2)`)
	return s
}

// definedType describes a type of PostgreSQL's as its source does, whether it is built in or not.
func definedType(native string) (schema.Type, []schema.UserType) {
	of := pg(native)
	name := schema.Name{Namespace: "public", Local: strings.FieldsFunc(native, func(r rune) bool { return r == '(' || r == '[' })[0]}
	user := schema.UserType{Name: name, Form: schema.ExtensionForm}
	switch name.Local {
	case "letter":
		user.Form = schema.EnumForm
		user.Labels = []string{"1", "a"}
	case "couple":
		user.Form = schema.CompositeForm
		user.Fields = []schema.Column{{Name: "x", Type: pg("integer")}, {Name: "y", Type: pg("integer")}}
	case "citext", "geometry", "geography", "vector", "hstore", "ltree":
	default:
		return of, nil
	}
	kind := map[string]schema.Kind{"letter": schema.Enum, "citext": schema.Text}[name.Local]
	if kind == "" {
		kind = schema.Other
	}
	quoted := `"public"."` + name.Local + `"` + strings.TrimPrefix(native, name.Local)
	defined := schema.Type{Kind: kind, Native: strings.TrimSuffix(quoted, "[]"), Base: name.Local, Defined: &name, Labels: user.Labels}
	if of.Kind == schema.Array {
		return schema.Type{Kind: schema.Array, Native: quoted, Base: "_" + name.Local, Defined: &name,
			Element: &defined}, []schema.UserType{user}
	}
	return defined, []schema.UserType{user}
}

// sources has the server store the samples, and reads them back in a source's form and as it prints them.
func (s *server) sources(t *testing.T, types []sourceType) (all []source) {
	for _, one := range types {
		declared := one.name
		printer := "format('%s', v)"
		var table *schema.Table
		if s.engine == onPostgres {
			of, made := definedType(one.name)
			table = tableOf(schema.Postgres, of)
			table.Types = made
		} else {
			native, isLatin1 := strings.CutSuffix(one.name, " latin1_swedish_ci")
			of := my(native)
			if of.Kind == schema.Text || of.Labels != nil {
				of = my(native, map[bool]string{true: "latin1_swedish_ci", false: "utf8mb4_bin"}[isLatin1])
				declared = native + " COLLATE " + of.Collation
			}
			table = tableOf(schema.MySQL, of)
			printer = "CAST(v AS CHAR)"
			if of.Kind == schema.Geometry {
				printer = "ST_AsText(v)"
			}
		}
		rows := make([]string, len(one.samples))
		for i, specimen := range one.samples {
			rows[i] = fmt.Sprintf("(%d, %s)", i, specimen.literal)
		}
		s.create(t, "id integer", "v "+declared)
		s.exec(t, "INSERT INTO t VALUES "+strings.Join(rows, ", "))
		found := source{name: string(s.engine) + "'s " + one.name, table: table}
		kind := table.Columns[1].Type.Kind
		printed := s.rows(t, "SELECT "+printer+" FROM t ORDER BY id")
		for i, raw := range s.read(t, "v", declared) {
			v := sourceValue{specimen: one.samples[i], raw: raw, isText: kind == schema.Text || kind == schema.Enum || one.name == `"char"`}
			if _, has := v.means["text"]; !has {
				v.means = v.means.and("text", printed[i])
			}
			found.values = append(found.values, v)
		}
		all = append(all, found)
	}
	return all
}

// makeColumns makes the table, and describes it by the catalog.
func (s *server) makeColumns(t *testing.T, options string, types ...columnTypes) (typemap.Target, []userColumn) {
	var columns []userColumn
	declarations := []string{"id integer"}
	for _, some := range types {
		for _, aspect := range slices.Sorted(maps.Keys(some)) {
			for _, name := range some[aspect] {
				column := userColumn{Existing: typemap.Existing{Name: "c" + strconv.Itoa(len(columns))}, aspect: aspect}
				column.declared, column.roomy = strings.CutPrefix(name, "*")
				columns = append(columns, column)
				declarations = append(declarations, column.Name+" "+column.declared)
			}
		}
	}
	s.exec(t, "CREATE TABLE pairs ("+strings.Join(declarations, ", ")+")"+options)
	table := schema.Name{Local: "pairs"}
	catalog := "SELECT type, '', '', '' FROM pragma_table_info('pairs') WHERE cid > 0"
	switch s.engine {
	case onPostgres:
		table.Namespace = "public"
		catalog = "SELECT format_type(atttypid, atttypmod), CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod) END, '', '' " +
			"FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = 'pairs'::regclass AND attnum > 1 ORDER BY attnum"
	case onMySQL, onMariaDB:
		table.Namespace = s.rows(t, "SELECT database()")[0]
		catalog = "SELECT column_type, '', character_set_name, collation_name FROM information_schema.columns " +
			"WHERE table_schema = database() AND table_name = 'pairs' AND ordinal_position > 1 ORDER BY ordinal_position"
	}
	var existing []typemap.Existing
	for i, row := range s.table(t, catalog) {
		columns[i].Type = row[0]
		columns[i].Base = row[1]
		columns[i].Charset = row[2]
		columns[i].Collation = row[3]
		existing = append(existing, columns[i].Existing)
	}
	target := s.WithDetails(s.table(t, s.DetailsQuery(table, existing)))
	return target.WithStrict(true), columns
}

// table returns a query's rows, with NULL as the empty text.
func (s *server) table(t *testing.T, query string) (all [][]string) {
	t.Helper()
	rows, err := s.conn.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatalf("%v\nin: %.600q", err, query)
	}
	defer rows.Close()
	names, err := rows.Columns()
	must(t, err)
	for rows.Next() {
		values := make([]sql.NullString, len(names))
		pointers := make([]any, len(names))
		row := make([]string, len(names))
		for i := range values {
			pointers[i] = &values[i]
		}
		must(t, rows.Scan(pointers...))
		for i, value := range values {
			row[i] = value.String
		}
		all = append(all, row)
	}
	must(t, rows.Err())
	return all
}

// cell is a value that Convert has passed for a column.
type cell struct {
	name    string
	value   sourceValue
	column  userColumn
	adopted *typemap.Column
	literal string
}

func (s *server) tryPairs(t *testing.T, sources []source, options string, types ...columnTypes) {
	target, columns := s.makeColumns(t, options, types...)
	var rows [][]*cell
	refused := 0
	for _, from := range sources {
		first := len(rows)
		for range from.values {
			rows = append(rows, make([]*cell, len(columns)))
		}
		for n, column := range columns {
			adopted, err := target.Adopt(from.table, 1, column.Existing)
			must(t, err)
			taken := 0
			for i, v := range from.values {
				rows[first+i][n] = s.cellFor(t, from.name+" "+v.literal+" into "+column.declared, v, column, &adopted)
				if rows[first+i][n] != nil {
					taken++
				}
			}
			if adopted.Mismatch != nil {
				refused++
			} else if taken == 0 && !lacksSample(from, column) {
				t.Errorf("%s into %s takes no sample, and isn't refused", from.name, column.declared)
			}
		}
	}
	s.write(t, rows)
	checked := s.checkRows(t, rows, columns, options != "")
	t.Logf("%d pairs, of which %d are refused; %d values are right", len(sources)*len(columns), refused, checked)
}

func (s *server) cellFor(t *testing.T, name string, v sourceValue, column userColumn, adopted *typemap.Column) *cell {
	data, outcome, err := adopted.Convert(nil, []byte(v.raw))
	if outcome&typemap.Substituted != 0 && adopted.Substitute == "" {
		t.Errorf("%s has a substitute that nothing describes", name)
	}
	if err == nil && outcome&(typemap.Substituted|typemap.Lenient) == 0 {
		return &cell{name, v, column, adopted, string(adopted.AppendLiteral(nil, data, outcome))}
	}
	if _, has := v.expected(column.aspect, s.engine); has && column.roomy {
		t.Errorf("%s isn't taken: %v", name, err)
	}
	return nil
}

// write inserts all rows at once. Only if that fails does it try each cell, to name those that the server refuses.
func (s *server) write(t *testing.T, rows [][]*cell) {
	insert := func() error {
		tuples := make([]string, len(rows))
		for id, row := range rows {
			values := []string{strconv.Itoa(id)}
			for _, one := range row {
				if one == nil {
					values = append(values, "NULL")
				} else {
					values = append(values, one.literal)
				}
			}
			tuples[id] = "(" + strings.Join(values, ", ") + ")"
		}
		_, err := s.conn.ExecContext(t.Context(), "INSERT INTO pairs VALUES "+strings.Join(tuples, ", "))
		return err
	}
	if insert() == nil {
		return
	}
	for _, row := range rows {
		for n, one := range row {
			if one == nil {
				continue
			}
			if _, err := s.conn.ExecContext(t.Context(), "INSERT INTO pairs ("+one.column.Name+") VALUES ("+one.literal+")"); err != nil {
				t.Errorf("%s passes Convert, and the server refuses it: %v", one.name, err)
				row[n] = nil
			}
		}
	}
	s.exec(t, "DELETE FROM pairs")
	must(t, insert())
}

func (s *server) checkRows(t *testing.T, rows [][]*cell, columns []userColumn, strict bool) (checked int) {
	readers := make([]string, len(columns))
	for n, column := range columns {
		readers[n] = column.reader(s.engine)
	}
	var cells []*cell
	for id, readings := range s.table(t, "SELECT "+strings.Join(readers, ", ")+" FROM pairs ORDER BY id") {
		for n, one := range rows[id] {
			if one == nil {
				continue
			}
			want, has := one.value.expected(one.column.aspect, s.engine)
			right := has && agrees(one.column.aspect, readings[n], want)
			if s.engine == onSQLite {
				right = one.value.agreesInSQLite(one.column.aspect, readings[n], strict)
			}
			if !right {
				t.Errorf("%s is %q, want %q", one.name, readings[n], want)
			}
			cells = append(cells, one)
		}
	}
	s.checkComparisons(t, rows)
	return len(cells)
}

// checkComparisons does what verify does, and finds each row by its values as a change without a key would.
func (s *server) checkComparisons(t *testing.T, rows [][]*cell) {
	if s.engine.isMySQL() {
		s.exec(t, "SET character_set_results = NULL")
	}
	for id, row := range rows {
		cells := slices.DeleteFunc(slices.Clone(row), func(one *cell) bool { return one == nil })
		selected := []string{"id"}
		converted := make([][]byte, len(cells))
		hows := make([]typemap.Comparison, len(cells))
		for n, one := range cells {
			hows[n] = one.adopted.Comparison(one.column.Name)
			data, outcome, err := hows[n].Convert(nil, []byte(one.value.raw))
			must(t, err)
			reprint := "NULL"
			converted[n] = data
			if hows[n].Reprint != nil {
				reprint = hows[n].Reprint(data, outcome)
			}
			matches := "CASE WHEN " + one.adopted.Match(one.column.Name, one.literal) + " THEN 'yes' ELSE 'no' END"
			selected = append(selected, s.printed(hows[n].Select), s.printed(reprint), matches)
		}
		read := s.table(t, "SELECT "+strings.Join(selected, ", ")+" FROM pairs WHERE id = "+strconv.Itoa(id))[0][1:]
		for n, one := range cells {
			stored := []byte(read[3*n])
			expected := converted[n]
			if hows[n].Reprint != nil {
				expected = []byte(read[3*n+1])
			}
			if canonical := hows[n].Canonical; canonical != nil {
				stored, expected = canonical(nil, stored), canonical(nil, expected)
			}
			if !bytes.Equal(stored, expected) || read[3*n+2] != "yes" {
				t.Errorf("%s compares %q with %q, and matches: %s", one.name, stored, expected, read[3*n+2])
			}
		}
	}
}

// printed keeps PostgreSQL's driver from parsing a value.
func (s *server) printed(expression string) string {
	if s.engine == onPostgres {
		return "format('%s', " + expression + ")"
	}
	return expression
}

// lacksSample reports whether a pair may have values that the samples don't. Text, bytes and JSON may hold almost anything,
// and so may a value of unbounded size that has to be of one size.
func lacksSample(from source, column userColumn) bool {
	of := from.table.Columns[1].Type
	isFree := slices.Contains([]schema.Kind{schema.Text, schema.Bytes, schema.JSON, schema.Set}, of.Kind) || of.Base == "char"
	isUnbounded := of.Kind == schema.Other || of.Kind == schema.Array || of.Kind == schema.Geometry || of.Base == "varbit"
	isSized := strings.Contains(column.declared, "(") || column.declared == `"char"`
	return isFree || isUnbounded && isSized && column.aspect != "shape" || of.Base == "geometrycollection" && column.aspect == "shape"
}
