package ddl

import (
	"errors"
	"math"
	"slices"

	"github.com/pingcap/tidb/pkg/parser"
)

// headLength is enough tokens to tell a statement's kind, or the tables that it writes.
const headLength = 1000

var errSyntax = errors.New("its syntax is not known")

// Parser reads statements, one at a time. The zero value is ready.
type Parser struct {
	tidb *parser.Parser // made at the first definition
}

// reader holds the statement that is being read.
type reader struct {
	*Parser
	Dialect
	Statement
}

// KindOf tells a statement's kind from its first words, in any character set of a client.
func KindOf(text string, dialect Dialect) Kind {
	r := reader{Dialect: dialect}
	ts := lex(text, dialect, headLength)
	return r.head(&ts)
}

// Parse reads a statement in UTF-8.
func (p *Parser) Parse(text string, dialect Dialect) Statement {
	r := reader{Parser: p, Dialect: dialect}
	ts := lex(text, dialect, headLength)
	cut := len(ts) == headLength
	r.Kind = r.head(&ts)
	if cut && r.Kind != Ignored && r.Kind != Write {
		ts = lex(text, dialect, math.MaxInt)
		r.head(&ts)
	}
	switch r.Kind {
	case Write:
		r.write(ts)
	case CreateTable:
		r.createTable(ts)
	case AlterTable:
		r.alter(ts)
	case RenameTables, DropTables, TruncateTable, RepairTables:
		r.tableList(ts)
	case CreateDatabase, AlterDatabase, DropDatabase:
		r.database(ts)
	case Ignored:
	}
	if r.MariaDB && r.Mode&(oracle|maxDB|emptyStringIsNull) != 0 && len(r.Changes) > 0 {
		r.fail(errors.New("its sql_mode changes what types and values mean"))
	}
	return r.Statement
}

func (r *reader) fail(err error) {
	if r.Unparsed == nil {
		r.Unparsed = err
	}
}

// head consumes the words that tell the kind. It leaves those of a write or an index.
func (r *reader) head(ts *tokens) Kind {
	if ts.take("SET", "STATEMENT") {
		ts.untilAny("FOR")
		ts.next()
	}
	if ts.take("ANALYZE") && !ts.at(0).is("FORMAT", "INSERT", "REPLACE", "UPDATE", "DELETE") {
		return Ignored // MariaDB's other ANALYZE runs the statement that follows it
	}
	switch {
	case ts.at(0).is("INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "SELECT", "DO", "CALL", "WITH", "FORMAT"):
		return Write
	case ts.take("CREATE"):
		return r.createHead(ts)
	case ts.take("ALTER"):
		ts.take("ONLINE")
		r.MovesRows = ts.take("IGNORE") // which deletes the rows that a new key finds double
		return object(ts, AlterTable, AlterDatabase)
	case ts.startsWith("DROP", "INDEX"):
		return AlterTable
	case ts.take("DROP"):
		r.Temporary = ts.take("TEMPORARY")
		return object(ts, DropTables, DropDatabase)
	case ts.take("RENAME"):
		return object(ts, RenameTables, Ignored)
	case ts.take("TRUNCATE"):
		ts.take("TABLE")
		return TruncateTable
	case ts.take("REPAIR"):
		return object(ts, RepairTables, Ignored)
	}
	return Ignored
}

func (r *reader) createHead(ts *tokens) Kind {
	whole := *ts
	ts.take("OR", "REPLACE")
	if ts.at(0).is("INDEX", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR") {
		*ts = append(tokens{raw("CREATE")}, whole...)
		return AlterTable
	}
	r.MovesRows = len(whole) != len(*ts) && ts.at(0).is("DATABASE", "SCHEMA")
	r.Temporary = ts.take("TEMPORARY")
	return object(ts, CreateTable, CreateDatabase)
}

func object(ts *tokens, ifTable, ifDatabase Kind) Kind {
	switch {
	case ts.takeAny("TABLE", "TABLES"):
		return ifTable
	case ts.takeAny("DATABASE", "SCHEMA"):
		return ifDatabase
	}
	return Ignored
}

func (r *reader) tableList(ts tokens) {
	r.Optional = ts.optional()
	for _, item := range ts.list() {
		r.Tables = append(r.Tables, item.tableName())
		if r.Kind == RenameTables {
			item.skipWait()
			item.next()
			r.Tables = append(r.Tables, item.tableName())
		}
	}
}

func (r *reader) database(ts tokens) {
	r.Optional = ts.optional()
	unnamed := ts.at(0).is("DEFAULT", "CHARACTER", "CHAR", "COLLATE", "READ") || ts.at(1).is("=")
	if r.Kind != AlterDatabase || !unnamed {
		r.Database = ts.next().text
	}
	for len(ts) > 0 {
		if !ts.encoding(&r.Encoding) {
			ts.next()
		}
	}
}

// write finds the tables that a statement may write to itself.
func (r *reader) write(ts tokens) {
	verb := ts.next()
	for ts.takeAny("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE") {
		continue
	}
	switch {
	case verb.is("INSERT", "REPLACE"):
		ts.take("INTO")
		r.Tables = append(r.Tables, ts.tableName())
	case verb.is("LOAD"):
		ts.untilAny("INTO")
		if ts.take("INTO", "TABLE") {
			r.Tables = append(r.Tables, ts.tableName())
		}
	case verb.is("UPDATE", "DELETE"):
		references := ts.untilAny("SET", "WHERE")
		if len(ts) == 0 && len(references) > headLength/2 {
			return // there may be more than was read
		}
		for len(references) > 0 {
			if references[0].isName() {
				r.Tables = append(r.Tables, references.tableName())
			} else {
				references.next()
			}
		}
	}
}

func (r *reader) createTable(ts tokens) {
	r.Optional = ts.optional()
	r.Tables = append(r.Tables, ts.tableName())
	r.Selects = slices.ContainsFunc(ts, func(t token) bool { return t.is("SELECT", "TABLE") })
	definitions, found := ts.group()
	if !found {
		definitions = ts
	}
	switch {
	case definitions.take("LIKE"):
		r.Like = new(definitions.tableName())
	case !found || r.Selects:
		r.Selects = true
	default:
		for _, definition := range definitions.list() {
			r.add(definition)
		}
		r.options(ts)
	}
	if r.Selects {
		r.fail(errors.New("its columns come from a query"))
	}
}

// options reads a table's options, of which few matter.
func (r *reader) options(ts tokens) {
	for len(ts) > 0 {
		switch {
		case ts.take("PARTITION", "BY"):
			// Partitions may name the engine, which the table then takes.
			if i := slices.IndexFunc(ts, func(t token) bool { return t.is("ENGINE") }); i >= 0 && r.Engine == "" {
				ts = ts[i+1:]
				r.Engine = ts.setting()
			}
			return
		case ts.encoding(&r.Encoding):
			continue
		case ts.take("ENGINE"):
			r.Engine = ts.setting()
		case ts.take("SYSTEM", "VERSIONING"):
			r.fail(errVersioning)
		case ts.take("SEQUENCE", "="):
			r.fail(errSyntax)
		case ts.startsWith("VALUES") && r.Kind == CreateTable:
			r.Selects = true
			return
		case ts.take("="):
			ts.next()
		default:
			if _, found := ts.group(); !found {
				ts.next()
			}
		}
	}
}
