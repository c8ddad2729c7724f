package history

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// server is what doesn't change while a server runs.
type server struct {
	mariaDB bool
	version int
	// lowerCase is lower_case_table_names.
	lowerCase string
	// logsCascades is true from MySQL 9.6, unless InnoDB is told to do them.
	logsCascades  bool
	defaultEngine string
	transactional map[string]bool
	charsets      map[string]charset
	collations    map[uint16]string
	// labelSearchTimeout bounds the search for labels among all of a table's rows. It is less than the connection's timeout.
	labelSearchTimeout time.Duration
}

type charset struct {
	collation string // the default one
	maxBytes  int
}

// each runs a query, and calls use, if that is set, after scanning each row into fields.
func each(ctx context.Context, conn Conn, query string, args, fields []any, use func()) error {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return fmt.Errorf("read the catalog: %w", err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return fmt.Errorf("read the catalog: %w", err)
		}
		if use != nil {
			use()
		}
	}
	if err := rows.Err(); err != nil {
		return fmt.Errorf("read the catalog: %w", err)
	}
	return nil
}

// exec runs a statement that returns no rows.
func exec(ctx context.Context, conn Conn, statement string) error {
	return each(ctx, conn, statement, nil, nil, nil)
}

func showCreateTable(ctx context.Context, conn Conn, name schema.Name) (text string, err error) {
	var table string
	err = each(ctx, conn, "SHOW CREATE TABLE "+mydb.QuoteName(name), nil, []any{&table, &text}, nil)
	return text, err
}

// isInvisible reports whether an error says that a table or its column doesn't exist, or is hidden from this user.
func isInvisible(err error) bool {
	return mydb.IsMissing(err) || mydb.IsError(err, mydb.ErrTableDenied, mydb.ErrNoColumn)
}

// isOutage reports whether a query has failed without an answer from the server.
func isOutage(err error) bool { return err != nil && mydb.ErrorNumber(err) == 0 }

func readServer(ctx context.Context, conn Conn) (*server, error) {
	s := &server{
		transactional: map[string]bool{}, charsets: map[string]charset{}, collations: map[uint16]string{},
		labelSearchTimeout: 45 * time.Second,
	}
	var name string
	var text sql.NullString
	var number int
	for _, query := range []struct {
		text   string
		fields []any
		use    func()
	}{
		{`SHOW GLOBAL VARIABLES WHERE Variable_name IN
			('version', 'lower_case_table_names', 'default_storage_engine', 'innodb_native_foreign_keys')`,
			[]any{&name, &text}, func() { s.set(name, text.String) }},
		{`SELECT ENGINE, TRANSACTIONS FROM information_schema.ENGINES WHERE SUPPORT IN ('YES', 'DEFAULT')`,
			[]any{&name, &text}, func() { s.transactional[strings.ToLower(name)] = text.String == "YES" }},
		{`SELECT CHARACTER_SET_NAME, DEFAULT_COLLATE_NAME, MAXLEN FROM information_schema.CHARACTER_SETS`,
			[]any{&name, &text, &number}, func() { s.charsets[modern(name)] = charset{modern(text.String), number} }},
		{`SELECT COLLATION_NAME, ID FROM information_schema.COLLATIONS WHERE ID IS NOT NULL /*M!101000 UNION
			SELECT FULL_COLLATION_NAME, ID FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY */`,
			[]any{&name, &number}, func() { s.collations[uint16(number)] = modern(name) }},
	} {
		if err := each(ctx, conn, query.text, nil, query.fields, query.use); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *server) set(variable, value string) {
	switch variable {
	case "version":
		var major, minor, patch int
		_, _ = fmt.Sscanf(value, "%d.%d.%d", &major, &minor, &patch)
		s.version = major*10000 + minor*100 + patch
		s.mariaDB = strings.Contains(value, "MariaDB")
	case "lower_case_table_names":
		s.lowerCase = value
	case "default_storage_engine":
		s.defaultEngine = strings.ToLower(value)
	case "innodb_native_foreign_keys":
		s.logsCascades = value == "OFF"
	}
}

// modern spells out utf8, in the name of a character set or a collation.
func modern(name string) string {
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

func charsetOf(collation string) string {
	name, _, _ := strings.Cut(collation, "_")
	return name
}

// key is a table's name as the server compares it.
type key schema.Name

func (s *server) key(name schema.Name) key {
	return key{Namespace: s.fold(name.Namespace), Local: s.fold(name.Local)}
}

func (s *server) fold(name string) string {
	if s.lowerCase == "0" {
		return name
	}
	return strings.ToLower(name)
}

// stored is a name from a statement as the catalog will have it.
func (s *server) stored(name schema.Name) schema.Name {
	if s.lowerCase == "1" {
		return schema.Name(s.key(name))
	}
	return name
}

var engineSynonyms = map[string]string{"innobase": "innodb", "heap": "memory", "merge": "mrg_myisam", "maria": "aria"}

// engine resolves a name in a statement. For one that it lacks, the server takes another.
func (s *server) engine(name, otherwise string) string {
	name = cmp.Or(engineSynonyms[name], name)
	if _, exists := s.transactional[name]; exists {
		return name
	}
	return otherwise
}
