package mysql

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/applier/debezium/internal/fields"
	"rowrelay/applier/debezium/internal/javajson"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

func schemaChangeFields() []connect.Schema {
	const prefix = "io.debezium.connector.schema."
	required := connect.Required
	optional := connect.Optional
	texts := connect.Array(connect.Schema{Type: "string"}).OrNull()
	column := connect.Struct(prefix+"Column", 1,
		required("string", "name"), required("int32", "jdbcType"), optional("int32", "nativeType"),
		required("string", "typeName"), optional("string", "typeExpression"), optional("string", "charsetName"),
		optional("int32", "length"), optional("int32", "scale"), required("int32", "position"),
		optional("boolean", "optional"), optional("boolean", "autoIncremented"), optional("boolean", "generated"),
		optional("string", "comment"), optional("string", "defaultValueExpression"), texts.As("enumValues"))
	table := connect.Struct(prefix+"Table", 1, optional("string", "defaultCharsetName"), texts.As("primaryKeyColumnNames"),
		connect.Array(*column).As("columns"), optional("string", "comment"))
	change := connect.Struct(prefix+"Change", 1, required("string", "type"), required("string", "id"), table.OrNull().As("table"))
	return []connect.Schema{
		optional("string", "databaseName"), optional("string", "schemaName"), optional("string", "ddl"),
		connect.Array(*change).As("tableChanges"),
	}
}

type tableChange struct {
	Type  string          `json:"type"`
	ID    string          `json:"id"`
	Table *describedTable `json:"table"`
}

type describedTable struct {
	Charset string            `json:"defaultCharsetName"`
	Key     []string          `json:"primaryKeyColumnNames"`
	Columns []describedColumn `json:"columns"`
	Comment *string           `json:"comment"`
}

type describedColumn struct {
	Name            string   `json:"name"`
	JDBCType        int      `json:"jdbcType"`
	NativeType      *int     `json:"nativeType"`
	TypeName        string   `json:"typeName"`
	TypeExpression  string   `json:"typeExpression"`
	Charset         *string  `json:"charsetName"`
	Length          *int     `json:"length"`
	Scale           *int     `json:"scale"`
	Position        int      `json:"position"`
	Optional        bool     `json:"optional"`
	AutoIncremented bool     `json:"autoIncremented"`
	Generated       bool     `json:"generated"`
	Comment         *string  `json:"comment"`
	Default         *string  `json:"defaultValueExpression"`
	Labels          []string `json:"enumValues"`
}

// describeChange tells of a statement, or of a table that is about to be copied.
func describeChange(record *schema.Record, copiesOnly bool) (members []byte, shown *schema.Record) {
	definition := record.Table
	logged := definition.Logged
	statement := definition.DDL
	change := tableChange{Type: "ALTER", ID: `"` + definition.Name.Namespace + `"."` + definition.Name.Local + `"`}
	switch {
	case record.Op == schema.CopyBegin && (logged == nil || definition.Version > 1):
		change.Type = "CREATE"
		statement = createStatement(definition)
		shown = &schema.Record{Op: schema.Read, Origin: &schema.Origin{Time: time.Now()}}
	case logged == nil || copiesOnly:
		return nil, nil
	default:
		origin := logged.Origin
		origin.Thread = 0
		shown = &schema.Record{Op: schema.Define, Origin: &origin, Offset: logged.Offset}
		if definition.Dropped {
			change.Type = "DROP"
			statement = "DROP TABLE " + mydb.QuoteName(definition.Name)
		} else if record.Op == schema.CopyBegin {
			change.Type = "CREATE"
		}
	}
	if !definition.Dropped {
		change.Table = describe(definition)
	}
	changes, _ := json.Marshal(change) // its types can't fail
	return fmt.Appendf(nil, `"databaseName":%s,"schemaName":null,"ddl":%s,"tableChanges":[%s]`,
		javajson.Quote(definition.Name.Namespace), javajson.Quote(statement), changes), shown
}

// jdbcTypes are java.sql.Types by MySQL's name. Any other is jdbcOther.
var jdbcTypes = map[string]int{
	"tinyint": -6, "smallint": 5, "mediumint": 4, "int": 4, "year": 4, "bigint": -5,
	"float": 6, "double": 8, "decimal": 3, "bit": -7, "boolean": 16,
	"char": 1, "enum": 1, "set": 1, "varchar": 12, "tinytext": 12, "text": 12, "mediumtext": 12, "longtext": 12,
	"binary": -2, "varbinary": -3, "tinyblob": 2004, "blob": 2004, "mediumblob": 2004, "longblob": 2004,
	"date": 91, "time": 92, "datetime": 93, "timestamp": 2014,
}

const jdbcOther = 1111

var typeSizes = regexp.MustCompile(`^\w+\((\d+)(?:,(\d+))?\)`)

func describe(definition *schema.Table) *describedTable {
	table := &describedTable{Charset: definition.Charset, Key: []string{}}
	key := definition.PrimaryKey
	if key == nil {
		key = definition.Key
	}
	for _, position := range key {
		table.Key = append(table.Key, definition.Columns[position].Name)
	}
	for position, declared := range definition.Columns {
		t := declared.Type
		if declared.Boolean {
			t.Base = "boolean"
			t.Native = "boolean"
		}
		c := describedColumn{
			Name: declared.Name, JDBCType: cmp.Or(jdbcTypes[t.Base], jdbcOther), TypeName: strings.ToUpper(t.Base), Position: position + 1,
			Optional: declared.Nullable, AutoIncremented: declared.AutoIncrement, Generated: declared.AutoIncrement,
			Default: defaultExpression(declared),
		}
		if t.Unsigned {
			c.TypeName += " UNSIGNED"
		}
		c.TypeExpression = c.TypeName
		if t.Charset != "" {
			c.Charset = &t.Charset
		}
		if sizes := typeSizes.FindStringSubmatch(t.Native); sizes != nil {
			c.Length = numberIn(sizes[1])
			c.Scale = numberIn(sizes[2])
		}
		for _, label := range t.Labels {
			c.Labels = append(c.Labels, "'"+label+"'")
		}
		switch t.Kind {
		case schema.Enum:
			c.Length = new(1)
		case schema.Set:
			c.Length = new(2*len(t.Labels) - 1)
		}
		table.Columns = append(table.Columns, c)
	}
	return table
}

func numberIn(digits string) *int {
	if n, err := strconv.Atoi(digits); err == nil {
		return &n
	}
	return nil
}

func defaultExpression(declared schema.Column) *string {
	switch t := declared.Type; {
	case declared.ComputedDefault && (t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ):
		return new("1970-01-01 00:00:00")
	case declared.Default == nil || declared.Default.State != schema.Present:
		return nil
	case t.Kind == schema.Text || t.Kind == schema.Enum || t.Kind == schema.Set:
		var values fields.Writer
		var text string
		asText := values.Mapper(&schema.Table{Engine: schema.MySQL}, fields.Dialect{}).Map(schema.Column{Type: t})
		quoted, _, _ := values.Append(nil, &asText, declared.Default.Data, javajson.Null)
		_ = json.Unmarshal(quoted, &text) // a default that can't be written shows as empty
		return &text
	}
	return new(string(declared.Default.Data))
}

// createStatement spells a table's columns and key. The log has the statement itself only if the binlog had it.
func createStatement(definition *schema.Table) string {
	var lines, key []string
	for _, declared := range definition.Columns {
		line := mydb.Quote(declared.Name) + " " + declared.Type.Native
		if declared.Type.Charset != "" && declared.Type.Charset != definition.Charset {
			line += " CHARACTER SET " + declared.Type.Charset
		}
		if !declared.Nullable {
			line += " NOT NULL"
		}
		lines = append(lines, line)
	}
	for _, position := range definition.PrimaryKey {
		key = append(key, mydb.Quote(definition.Columns[position].Name))
	}
	if key != nil {
		lines = append(lines, "PRIMARY KEY ("+strings.Join(key, ",")+")")
	}
	body := strings.Join(lines, ",\n  ")
	return "CREATE TABLE " + mydb.Quote(definition.Name.Local) + " (\n  " + body + "\n) DEFAULT CHARSET=" + definition.Charset
}
