package compare

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/testenv"
)

type column struct {
	name     string
	base     string // the type's bare name; a domain's base type
	declared string // the whole type
}

func (c column) String() string { return c.name + " " + c.declared }

// reader gives values as the document's "source text", but for these, which look the same in every engine:
// bytes are \x and hex, bits are zeros and ones, and floats are as formatFloat has them.
type reader struct {
	engine testenv.Engine
	conn   *sql.Conn
	// otherTypes is the [Side]'s.
	otherTypes bool
	tables     map[string][]column // in order of name, since not every engine can reorder columns
}

const (
	postgresSession = `SET DateStyle = 'ISO, YMD'; SET TimeZone = 'UTC'; SET IntervalStyle = 'postgres';
		SET extra_float_digits = 3; SET lc_monetary = 'C'; SET bytea_output = 'hex'`
	postgresCatalog = `
		SELECT c.relname, a.attname,
			(WITH RECURSIVE chain AS (
				SELECT typname, typbasetype FROM pg_type WHERE oid = a.atttypid
				UNION ALL SELECT t.typname, t.typbasetype FROM pg_type t JOIN chain ON t.oid = chain.typbasetype)
			SELECT typname FROM chain WHERE typbasetype = 0),
			format_type(a.atttypid, a.atttypmod)
		FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
		WHERE c.relnamespace = 'public'::regnamespace AND c.relkind IN ('r', 'p') AND NOT c.relispartition
			AND a.attnum > 0 AND NOT a.attisdropped`
	mysqlSession = `SET time_zone = '+00:00', sql_mode = ''`
	mysqlCatalog = `
		SELECT table_name, column_name, data_type, concat_ws(' ', column_type, collation_name)
		FROM information_schema.columns
		WHERE table_schema = database() AND column_name NOT IN ('rowrelay_key', 'rowrelay_row', 'rowrelay_pack') AND table_name IN
			(SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_type = 'BASE TABLE')`
	sqliteSession = `PRAGMA query_only = true`
	sqliteCatalog = `SELECT t.name, c.name, c.type, c.type FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'`
)

func openReader(ctx context.Context, side Side) (*reader, error) {
	conn, err := side.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{engine: side.Engine, conn: conn, otherTypes: side.OtherTypes, tables: map[string][]column{}}
	if err := r.readCatalog(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close keeps the session's settings out of the pool.
func (r *reader) Close() { _ = r.conn.Raw(func(any) error { return driver.ErrBadConn }) }

func (r *reader) readCatalog(ctx context.Context) error {
	session := mysqlSession
	catalog := mysqlCatalog
	switch r.engine {
	case testenv.EnginePostgres:
		session = postgresSession
		catalog = postgresCatalog
	case EngineSQLite:
		session = sqliteSession
		catalog = sqliteCatalog
	}
	if _, err := r.conn.ExecContext(ctx, session); err != nil {
		return err
	}
	rows, err := r.conn.QueryContext(ctx, catalog)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var table string
		var c column
		if err := rows.Scan(&table, &c.name, &c.base, &c.declared); err != nil {
			return err
		}
		r.tables[table] = append(r.tables[table], c)
	}
	for _, columns := range r.tables {
		slices.SortFunc(columns, func(a, b column) int { return strings.Compare(a.name, b.name) })
	}
	return rows.Err()
}

func (r *reader) quote(name string) string {
	quote := `"`
	if isMySQL(r.engine) {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

func isMySQL(engine testenv.Engine) bool {
	return engine == testenv.EngineMySQL || engine == testenv.EngineMariaDB
}

func (r *reader) expression(c column) string {
	name := r.quote(c.name)
	switch r.engine {
	case testenv.EnginePostgres: // format calls the output function, where a cast to text may not
		return fmt.Sprintf(`CASE WHEN num_nulls(%[1]s) = 0 THEN format('%%s', %[1]s) END`, name)
	case EngineSQLite: // an expression has no declared type for the driver to act on
		return "+" + name
	}
	switch c.base {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year":
		return "concat(" + name + " + 0)" // without ZEROFILL's zeros
	case "float", "double":
		return name + " * 1e0" // a FLOAT prints only six digits, and concat would cut a DOUBLE at 22 characters
	case "bit":
		return fmt.Sprintf("lpad(bin(%s), %s, '0')", name, strings.Trim(c.declared, "bit()"))
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection":
		return `concat('\\x', lower(hex(` + name + `)))`
	default:
		return "convert(" + name + " USING utf8mb4)"
	}
}

func (r *reader) rows(ctx context.Context, table string) (all []row, err error) {
	columns := r.tables[table]
	expressions := make([]string, len(columns))
	values := make([]any, len(columns))
	pointers := make([]any, len(columns))
	for i, c := range columns {
		expressions[i] = r.expression(c)
		pointers[i] = &values[i]
	}
	rows, err := r.conn.QueryContext(ctx, "SELECT "+strings.Join(expressions, ", ")+" FROM "+r.quote(table))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		texts := make(row, len(columns))
		for i, value := range values {
			if value != nil {
				texts[i] = sql.NullString{String: r.text(columns[i], value), Valid: true}
			}
		}
		all = append(all, texts)
	}
	return all, rows.Err()
}

func (r *reader) text(c column, value any) string {
	text := fmt.Sprint(value)
	switch value := value.(type) {
	case float64:
		if r.engine == EngineSQLite {
			return formatFloat(value, 64)
		}
	case []byte:
		if r.engine == EngineSQLite {
			return `\x` + hex.EncodeToString(value)
		}
		text = string(value)
	}
	if bits := floatBits[c.base]; bits != 0 {
		if number, err := strconv.ParseFloat(text, bits); err == nil {
			return formatFloat(number, bits)
		}
	}
	return text
}

var floatBits = map[string]int{"float4": 32, "float": 32, "float8": 64, "double": 64}

// formatFloat gives the shortest decimal that tells a float from every other of its size.
func formatFloat(number float64, bits int) string { return strconv.FormatFloat(number, 'e', -1, bits) }
