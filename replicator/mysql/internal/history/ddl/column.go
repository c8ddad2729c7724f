package ddl

import (
	"errors"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literals
	"github.com/pingcap/tidb/pkg/parser/types"
)

// definition has the TiDB parser read one column or key. Its errors quote the
// text, and so are not passed on.
func (r *reader) definition(ts tokens) (spec *ast.AlterTableSpec) {
	defer func() {
		if recover() != nil {
			r.tidb = nil // its state is unknown
			spec = nil
			r.fail(errors.New("the parser failed on it"))
		}
	}()
	if r.tidb == nil {
		r.tidb = parser.New()
	}
	r.tidb.SetSQLMode(mysql.SQLMode(r.Mode & realAsFloat))
	node, _ := r.tidb.ParseOneStmt("ALTER TABLE t ADD "+ts.String(), "", "")
	if alter, ok := node.(*ast.AlterTableStmt); ok && len(alter.Specs) == 1 {
		return alter.Specs[0]
	}
	r.fail(errSyntax)
	return nil
}

// column reads a column's definition into a change, and adds the keys that it declares.
func (r *reader) column(change Change, ts tokens) {
	c := &Column{Name: ts.next().text}
	c.Boolean = ts.at(0).is("BOOL", "BOOLEAN")
	plain := append(tokens{raw("COLUMN c")}, r.liftType(c, &ts)...)
	var reference tokens
	for len(ts) > 0 {
		if ts.startsWith("REFERENCES") {
			reference = ts.untilAny("FIRST", "AFTER", "CHECK", "CONSTRAINT")
		} else if !r.liftAttribute(c, &ts) {
			plain = append(plain, ts.next())
		}
	}
	spec := r.definition(plain)
	if spec == nil || len(spec.NewColumns) != 1 {
		r.fail(errSyntax)
		return
	}
	c.setType(spec.NewColumns[0].Tp)
	change.Column = c
	r.change(change)
	for _, option := range spec.NewColumns[0].Options {
		r.columnOption(change, option.Tp)
	}
	// Before version 9, MySQL ignores a reference that is written in a column.
	if reference != nil && (r.MariaDB || r.Version >= 90000) {
		r.constraint(append(tokens{raw("FOREIGN"), raw("KEY"), raw("("), identifier(c.Name), raw(")")}, reference...))
	}
}

func (r *reader) columnOption(change Change, option ast.ColumnOptionType) {
	c := change.Column
	index := &Index{Unique: true, Parts: []Part{{Column: c.Name}}}
	switch option {
	case ast.ColumnOptionNotNull:
		c.Null, c.NotNull = false, true
	case ast.ColumnOptionNull:
		c.Null, c.NotNull = true, false
	case ast.ColumnOptionAutoIncrement:
		c.AutoIncrement, c.NotNull = true, true
	case ast.ColumnOptionPrimaryKey:
		index.Name = Primary
		fallthrough
	case ast.ColumnOptionUniqKey:
		if change.Optional {
			r.fail(errors.New("a key hangs on whether its column exists"))
		}
		// A column declares one key at most, and the primary one wins.
		if last := r.Changes[len(r.Changes)-1]; last.Index == nil {
			r.change(Change{Op: AddIndex, Index: index})
		} else if index.Name == Primary {
			last.Index.Name = Primary
		}
	default:
	}
}

func (c *Column) setType(t *types.FieldType) {
	if c.Base == "" {
		c.Base = types.TypeToStr(t.GetType(), t.GetCharset())
	}
	c.Length, c.Scale = t.GetFlen(), t.GetDecimal()
	if c.Base == "time" || c.Base == "datetime" || c.Base == "timestamp" {
		c.Length, c.Scale = c.Scale, Unspecified // the parser's length is that of the printed value
	}
	c.Zerofill = mysql.HasZerofillFlag(t.GetFlag())
	c.Unsigned = c.Zerofill || mysql.HasUnsignedFlag(t.GetFlag())
}

// liftType is given the name of a type, and returns one that the parser knows.
func (r *reader) liftType(c *Column, ts *tokens) tokens {
	name := ts.next()
	switch {
	case name.is("GEOMETRY", "POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON",
		"GEOMETRYCOLLECTION", "GEOMCOLLECTION", "UUID", "INET4", "INET6", "VECTOR"):
		c.Base = strings.ToLower(name.text)
		return tokens{raw("BLOB")}
	case name.is("ENUM", "SET"):
		labels, _ := ts.group()
		for _, label := range labels.list() {
			c.Labels = append(c.Labels, r.literal(&label))
		}
		return tokens{name, raw("('')")}
	case name.is("NATIONAL", "NCHAR", "NVARCHAR"):
		c.Encoding.Charset = "utf8mb3"
	case name.is("LONG") && ts.take("VARBINARY"):
		return tokens{raw("MEDIUMBLOB")}
	}
	return tokens{name}
}

// liftAttribute takes what comes next if the parser would reject or lose it.
func (r *reader) liftAttribute(c *Column, ts *tokens) bool {
	if ts.encoding(&c.Encoding) {
		return true
	}
	switch {
	case ts.take("BINARY"):
		c.BinaryCollation = true
	case ts.take("ASCII"):
		c.Encoding.Charset = "latin1"
	case ts.take("UNICODE"):
		c.Encoding.Charset = "ucs2"
	case ts.take("BYTE"):
		c.Encoding.Charset = "binary"
	case ts.startsWith("DEFAULT", "VALUE"): // of SERIAL DEFAULT VALUE
		return false
	case ts.take("DEFAULT"):
		c.Default = r.literal(ts)
	case ts.take("ON", "UPDATE"):
		c.OnUpdate = r.literal(ts).Form == Now
	case ts.take("AS"), ts.take("GENERATED", "ALWAYS", "AS"):
		expression, found := ts.group()
		c.Generated = found
		c.Inputs = expression.names()
		if !found {
			r.fail(errVersioning)
		}
	case ts.takeAny("STORED", "PERSISTENT"):
		c.Stored = true
	case ts.take("COMPRESSED"):
		c.Compressed = true
		if ts.take("=") {
			ts.next()
		}
	case ts.take("COMMENT"):
		c.Comment = ts.next().text
	case ts.take("FIRST"):
		c.First = true
	case ts.take("AFTER"):
		c.After = ts.next().text
	default:
		return skipAttribute(ts)
	}
	return true
}

// skipAttribute takes what comes next if it has no bearing on rows.
func skipAttribute(ts *tokens) bool {
	switch {
	case ts.takeAny("SRID", "REF_SYSTEM_ID", "COLUMN_FORMAT", "STORAGE", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		ts.setting()
	case ts.take("CONSTRAINT"):
		ts.untilAny("CHECK", "REFERENCES")
	case ts.take("CHECK"):
		ts.group()
	default:
		return ts.takeAny("VIRTUAL", "VISIBLE", "INVISIBLE", "ENFORCED") || ts.take("NOT", "ENFORCED") || ts.take("NOT", "SECONDARY")
	}
	return true
}

// literal takes a default or a label.
func (r *reader) literal(ts *tokens) Literal {
	if inside, found := ts.group(); found {
		// MariaDB sees through parentheses, where MySQL keeps an expression.
		if r.MariaDB && !inside.startsWith("(") {
			l := r.literal(&inside)
			if len(inside) == 0 {
				return l
			}
		}
		return Literal{Form: Expression}
	}
	switch first := ts.next(); {
	case first.kind == numberToken:
		return Literal{Form: Number, Text: first.text}
	case first.is("-", "+") && ts.at(0).kind == numberToken:
		return Literal{Form: Number, Text: strings.TrimPrefix(first.text, "+") + ts.next().text}
	case first.kind == binaryToken:
		return Literal{Form: Binary, Text: first.text}
	case first.kind == stringToken:
		return Literal{Form: String, Text: first.text + ts.strings()}
	default:
		return wordLiteral(first, ts)
	}
}

func wordLiteral(first token, ts *tokens) Literal {
	introducer := strings.HasPrefix(first.text, "_")
	switch {
	case first.is("NULL"):
		return Literal{Form: Null}
	case first.is("TRUE"):
		return Literal{Form: Number, Text: "1"}
	case first.is("FALSE"):
		return Literal{Form: Number, Text: "0"}
	case first.is("CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"):
		digits, _ := ts.group()
		return Literal{Form: Now, Text: digits.at(0).text}
	case introducer && ts.at(0).kind == binaryToken:
		return Literal{Form: Binary, Text: ts.next().text, Charset: strings.ToLower(first.text[1:])}
	case introducer && ts.at(0).kind == stringToken:
		return Literal{Form: String, Text: ts.strings(), Charset: strings.ToLower(first.text[1:])}
	case first.is("N", "DATE", "TIME", "TIMESTAMP") && ts.at(0).kind == stringToken:
		return Literal{Form: String, Text: ts.strings()}
	case first.is("NEXT", "PREVIOUS") && ts.take("VALUE", "FOR"):
		ts.tableName()
	}
	ts.group() // MariaDB needs no parentheses round a call
	return Literal{Form: Expression}
}

// strings takes strings that follow each other, which are one.
func (ts *tokens) strings() string {
	var text strings.Builder
	for ts.at(0).kind == stringToken {
		text.WriteString(ts.next().text)
	}
	return text.String()
}

// Names returns the words of an expression that may name columns.
func Names(expression string, dialect Dialect) []string {
	// MySQL's catalog puts a backslash before each quote of a string.
	return lex(strings.ReplaceAll(expression, `\'`, `'`), dialect, len(expression)).names()
}

func (ts tokens) names() (names []string) {
	for i, t := range ts {
		if t.isName() && !ts.at(i+1).is("(") {
			names = append(names, t.text)
		}
	}
	return names
}

// Literals reads a list of them in parentheses, such as the catalog shows for an ENUM.
func Literals(text string, dialect Dialect) (literals []Literal) {
	r := reader{Dialect: dialect}
	ts := lex(text, dialect, len(text))
	inside, _ := ts.group()
	for _, item := range inside.list() {
		literal := r.literal(&item)
		if len(item) > 0 {
			literal = Literal{Form: Expression}
		}
		literals = append(literals, literal)
	}
	return literals
}
