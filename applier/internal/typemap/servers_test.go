package typemap_test

import (
	"bytes"
	"database/sql"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"rowrelay/applier/internal/typemap"
	"rowrelay/applier/mysql/mytypes"
	"rowrelay/applier/postgres/pgtypes"
	"rowrelay/applier/sqlite/litetypes"
	"rowrelay/schema"
	"rowrelay/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// server is one session with a real target.
type server struct {
	typemap.Target
	engine engine
	conn   *sql.Conn
}

// engine is a kind of target, by the name that testenv has for it.
type engine string

const (
	onPostgres engine = "postgres"
	onMySQL    engine = "mysql"
	onMariaDB  engine = "mariadb"
	onSQLite   engine = "sqlite"
)

func (e engine) isMySQL() bool { return e == onMySQL || e == onMariaDB }

// offline has the mappings of servers that have every collation.
var offline = map[engine]typemap.Target{
	onPostgres: pgtypes.Target{}, onMySQL: mytypes.Target{}, onMariaDB: mytypes.Target{MariaDB: true}, onSQLite: litetypes.Target{},
}

func onServers(t *testing.T, test func(t *testing.T, s *server), engines ...engine) {
	if engines == nil {
		engines = []engine{onPostgres, onMySQL, onMariaDB, onSQLite}
	}
	for _, on := range engines {
		t.Run(string(on), func(t *testing.T) { test(t, connect(t, on)) })
	}
}

func connect(t *testing.T, on engine) *server {
	switch on {
	case onSQLite:
		db, err := sql.Open("sqlite", ":memory:")
		must(t, err)
		conn, err := db.Conn(t.Context())
		must(t, err)
		t.Cleanup(func() {
			_ = conn.Close()
			_ = db.Close()
		})
		return &server{Target: litetypes.Target{}, engine: on, conn: conn}
	case onPostgres:
		s := &server{engine: on, conn: testenv.Postgres(t).NewDatabase(t).Session(t)}
		s.exec(t, `SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET lc_monetary = 'C'; SET extra_float_digits = 3`)
		s.Target = pgtypes.Target{Collations: s.set(t, pgtypes.CollationsQuery)}
		return s
	}
	shared := testenv.Shared(t, testenv.Engine(on))
	s := &server{engine: on, conn: shared.NewDatabase(t).Session(t)}
	if shared.Engine == testenv.EngineMariaDB {
		s.engine = onMariaDB
	}
	s.exec(t, "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '"+mytypes.Mode+"', GLOBAL local_infile = ON")
	var major, minor, patch int
	_, err := fmt.Sscanf(s.rows(t, "SELECT VERSION()")[0], "%d.%d.%d", &major, &minor, &patch)
	must(t, err)
	target := mytypes.Target{MariaDB: s.engine == onMariaDB, Version: major*10000 + minor*100 + patch}
	target.Collations = s.set(t, target.CollationsQuery())
	s.Target = target
	return s
}

// set returns the values of a query's one column.
func (s *server) set(t *testing.T, query string) map[string]bool {
	values := map[string]bool{}
	for _, value := range s.rows(t, query) {
		values[value] = true
	}
	return values
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *server) exec(t *testing.T, statement string, args ...any) {
	t.Helper()
	if _, err := s.conn.ExecContext(t.Context(), statement, args...); err != nil {
		t.Fatalf("%v\nin: %.600q", err, statement)
	}
}

// rows returns the one column of a query.
func (s *server) rows(t *testing.T, query string) (values []string) {
	t.Helper()
	rows, err := s.conn.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatalf("%v\nin: %.600q", err, query)
	}
	defer rows.Close()
	for rows.Next() {
		var v sql.NullString
		must(t, rows.Scan(&v))
		if !v.Valid {
			v.String = testenv.Null
		}
		values = append(values, v.String)
	}
	must(t, rows.Err())
	return values
}

func (s *server) expect(t *testing.T, query string, want ...string) {
	t.Helper()
	if got := s.rows(t, query); !slices.Equal(got, want) {
		t.Errorf("%.400q\n got %.200q\nwant %.200q", query, got, want)
	}
}

// create makes the table t anew, and temporary where that is quicker.
func (s *server) create(t *testing.T, clauses ...string) {
	t.Helper()
	s.exec(t, "DROP TABLE IF EXISTS t")
	s.exec(t, "CREATE TEMPORARY TABLE t ("+strings.Join(clauses, ", ")+")")
}

func (s *server) declare(m *typemap.Table) (clauses []string) {
	for _, c := range m.Columns {
		clauses = append(clauses, s.Quote(c.Name)+" "+c.Type)
	}
	if m.KeyHash != nil {
		return append(clauses, m.KeyHash.Clauses...)
	}
	if m.KeyParts != nil {
		clauses = append(clauses, "PRIMARY KEY ("+strings.Join(m.KeyParts, ", ")+")")
	}
	return clauses
}

func convert(t *testing.T, c *typemap.Column, raw string) ([]byte, typemap.Outcome) {
	t.Helper()
	const prefix = "kept"
	data, outcome, err := c.Convert([]byte(prefix), []byte(raw))
	if err != nil || !bytes.HasPrefix(data, []byte(prefix)) {
		t.Fatalf("convert %q: %q, %v", raw, data, err)
	}
	data = data[len(prefix):]
	if c.Identity && (string(data) != raw || outcome != 0) || outcome&typemap.Substituted != 0 && c.Substitute == "" {
		t.Fatalf("%q gives %q, %b, with Identity %t and Substitute %q", raw, data, outcome, c.Identity, c.Substitute)
	}
	return data, outcome
}

// insert writes (id, v) as a literal.
func (s *server) insert(t *testing.T, c *typemap.Column, id int, data []byte, outcome typemap.Outcome) {
	t.Helper()
	if outcome&typemap.Lenient != 0 {
		s.exec(t, "SET sql_mode = '"+mytypes.LenientMode+"'")
		defer s.exec(t, "SET sql_mode = '"+mytypes.Mode+"'")
	}
	s.exec(t, fmt.Sprintf("INSERT INTO t (id, v) VALUES (%d, %s)", id, c.AppendLiteral(nil, data, outcome)))
}

// load writes (id, v) in the engine's bulk way.
func (s *server) load(t *testing.T, c *typemap.Column, id int, data []byte, outcome typemap.Outcome) {
	t.Helper()
	line := fmt.Sprintf("%d\t%s\n", id, strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`).Replace(string(data)))
	switch {
	case outcome&(typemap.Lenient|typemap.Expression) != 0:
		s.insert(t, c, id, data, outcome)
	case s.engine == onSQLite:
		s.exec(t, "INSERT INTO t (id, v) VALUES (?, ?)", id, litetypes.Bind(c, data))
	case s.engine == onPostgres:
		must(t, s.conn.Raw(func(conn any) error {
			_, err := conn.(*stdlib.Conn).Conn().PgConn().CopyFrom(t.Context(), strings.NewReader(line), "COPY t (id, v) FROM STDIN")
			return err
		}))
	default:
		mysql.RegisterReaderHandler("line", func() io.Reader { return strings.NewReader(line) })
		into := "(id, v)"
		if expression := mytypes.Load(c, "@v"); expression != "" {
			into = "(id, @v) SET v = " + expression
		}
		s.exec(t, "LOAD DATA LOCAL INFILE 'Reader::line' INTO TABLE t CHARACTER SET binary "+into)
		s.expect(t, "SELECT @@warning_count", "0")
	}
}

// read returns a column in the order of id. From MySQL and PostgreSQL it is in the forms that
// their codecs list. From SQLite, what isn't text has its storage class before it.
func (s *server) read(t *testing.T, column, columnType string) []string {
	t.Helper()
	from := " FROM t ORDER BY id"
	base, _, _ := strings.Cut(strings.ReplaceAll(columnType, "(", " "), " ")
	switch {
	case s.engine == onPostgres:
		return s.rows(t, "SELECT format('%s', "+column+")"+from)
	case s.engine == onSQLite:
		values := s.rows(t, "SELECT +"+column+from)
		for i, class := range s.rows(t, "SELECT typeof("+column+")"+from) {
			if class != "text" {
				values[i] = class + " " + values[i]
			}
		}
		return values
	case base == "double":
		return s.rows(t, "SELECT "+column+from)
	case base == "float":
		values := s.rows(t, fmt.Sprintf("SELECT IF(%[1]s = 0 AND atan2(%[1]s, -1) < 0, -1e-60, %[1]s * 1e0)", column)+from)
		for i := range values {
			f, _ := strconv.ParseFloat(values[i], 64)
			values[i] = strconv.FormatFloat(f, 'g', -1, 32)
		}
		return values
	case base == "enum" || base == "set" || base == "year":
		return s.rows(t, "SELECT CAST("+column+" AS UNSIGNED)"+from)
	case base == "json" || base == "uuid" || strings.HasPrefix(base, "inet"):
		return s.rows(t, "SELECT CAST("+column+" AS CHAR)"+from)
	}
	values := s.rows(t, "SELECT HEX(CAST("+column+" AS BINARY))"+from)
	for i := range values {
		decoded, _ := hex.DecodeString(values[i])
		values[i] = string(decoded)
	}
	return values
}

// tableOf defines a table with the columns id and v, or v0, v1 and so on.
func tableOf(engine schema.Engine, types ...schema.Type) *schema.Table {
	table := &schema.Table{Engine: engine, Name: schema.Name{Namespace: "public", Local: "t"}}
	table.Columns = []schema.Column{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int, Native: "integer", Base: "int", Length: 4}}}
	for i, of := range types {
		name := "v"
		if len(types) > 1 {
			name += strconv.Itoa(i)
		}
		table.Columns = append(table.Columns, schema.Column{ID: schema.ColumnID(i + 2), Name: name, Type: of})
	}
	return table
}

func (s *server) mapped(t *testing.T, table *schema.Table) *typemap.Table {
	t.Helper()
	m, err := s.Map(table)
	must(t, err)
	return m
}

var catalogNames = map[string]string{
	"boolean": "bool", "smallint": "int2", "integer": "int4", "bigint": "int8", "real": "float4", "double precision": "float8",
	"character varying": "varchar", "character": "bpchar", "bit varying": "varbit", `"char"`: "char",
	"time without time zone": "time", "time with time zone": "timetz",
	"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
}

// pg describes a built-in type as a PostgreSQL source does.
func pg(native string) schema.Type {
	of := pgtypes.ParseType(native)
	if of.Kind == schema.Array {
		of.Element = new(pg(of.Element.Native))
		of.Base = "_" + of.Element.Base
	} else if name, ok := catalogNames[of.Base]; ok {
		of.Base = name
	}
	switch of.Base {
	case "int2", "int4", "int8":
		of.Length = int(of.Base[3] - '0')
	case "oid":
		of.Kind = schema.Int
		of.Length = 4
		of.Unsigned = true
	case "name":
		of.Length = 0
	}
	return of
}

// my describes a type as a MySQL source does.
func my(native string, collation ...string) schema.Type {
	existing := typemap.Existing{Type: native, Collation: strings.Join(collation, "")}
	existing.Charset, _, _ = strings.Cut(existing.Collation, "_")
	of := mytypes.ParseType(existing)
	of.Unsigned = strings.Contains(native, "unsigned")
	if of.Kind == schema.Int {
		of.Length = map[string]int{"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8}[of.Base]
	}
	return of
}
