package debezium

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

func schemaChangeSchema() *node {
	const prefix = "io.debezium.connector.schema."
	texts := arrayOfNodes(node{Type: "string"}).orNull()
	column := structOf(prefix+"Column", 1, required("string", "name"), required("int32", "jdbcType"), optional("int32", "nativeType"),
		required("string", "typeName"), optional("string", "typeExpression"), optional("string", "charsetName"), optional("int32", "length"),
		optional("int32", "scale"), required("int32", "position"), optional("boolean", "optional"), optional("boolean", "autoIncremented"),
		optional("boolean", "generated"), optional("string", "comment"), optional("string", "defaultValueExpression"), texts.as("enumValues"))
	table := structOf(prefix+"Table", 1, optional("string", "defaultCharsetName"), texts.as("primaryKeyColumnNames"),
		arrayOfNodes(*column).as("columns"), optional("string", "comment"))
	change := structOf(prefix+"Change", 1, required("string", "type"), required("string", "id"), table.orNull().as("table"))
	return structOf("io.debezium.connector.mysql.SchemaChangeValue", 1, sourceSchema(schema.MySQL).as("source"), required("int64", "ts_ms"),
		optional("string", "databaseName"), optional("string", "schemaName"), optional("string", "ddl"), arrayOfNodes(*change).as("tableChanges"))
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

// encodeSchemaChange tells of a MySQL statement, or of a table that is about to be copied.
func (e *Encoder) encodeSchemaChange(record *schema.Record) {
	definition, logged := record.Table, record.Table.Logged
	change := tableChange{Type: "ALTER", ID: `"` + definition.Name.Namespace + `"."` + definition.Name.Local + `"`}
	statement, place := definition.DDL, schema.Record{Op: schema.Define}
	switch {
	case record.Op == schema.CopyBegin && (logged == nil || definition.Version > 1):
		change.Type, statement = "CREATE", createStatement(definition)
		place = schema.Record{Op: schema.Read, Origin: &schema.Origin{Time: time.Now()}}
	case logged == nil || e.copiesOnly:
		return
	default:
		origin := logged.Origin
		origin.Thread = 0
		place.Origin, place.Offset = &origin, logged.Offset
		if definition.Dropped {
			change.Type, statement = "DROP", "DROP TABLE "+mydb.QuoteName(definition.Name)
		} else if record.Op == schema.CopyBegin {
			change.Type = "CREATE"
		}
	}
	if !definition.Dropped {
		change.Table = e.describe(definition)
	}
	source, database := e.newSource(definition, definition.Name), quote(definition.Name.Namespace)
	changes, _ := json.Marshal(change) // its types can't fail
	value := fmt.Appendf(source.append([]byte(`{"source":`), &place), `,"ts_ms":%d,"databaseName":%s,"schemaName":null,"ddl":%s,"tableChanges":[%s]}`,
		place.Origin.Time.UnixMilli(), database, quote(statement), changes)
	e.messages = append(e.messages, Message{
		Topic: e.prefix, FirstPartition: true, Headers: e.headersWith(Header{}, schema.MySQL),
		Key: Datum{e.common.changeKey, []byte(`{"databaseName":` + database + `}`)}, Value: Datum{e.common.change, value},
	})
}

// jdbcTypes are java.sql.Types by MySQL's name. Any other is OTHER.
var jdbcTypes = map[string]int{
	"tinyint": -6, "smallint": 5, "mediumint": 4, "int": 4, "year": 4, "bigint": -5, "float": 6, "double": 8, "decimal": 3, "bit": -7, "boolean": 16,
	"char": 1, "enum": 1, "set": 1, "varchar": 12, "tinytext": 12, "text": 12, "mediumtext": 12, "longtext": 12, "binary": -2, "varbinary": -3,
	"tinyblob": 2004, "blob": 2004, "mediumblob": 2004, "longblob": 2004, "date": 91, "time": 92, "datetime": 93, "timestamp": 2014,
}

var typeSizes = regexp.MustCompile(`^\w+\((\d+)(?:,(\d+))?\)`)

func (e *Encoder) describe(definition *schema.Table) *describedTable {
	table := &describedTable{Charset: definition.Charset, Key: []string{}}
	for _, position := range (&columnRules{}).keyPositions(definition) {
		table.Key = append(table.Key, definition.Columns[position].Name)
	}
	for position, declared := range definition.Columns {
		t := declared.Type
		if declared.Boolean {
			t.Base, t.Native = "boolean", "boolean"
		}
		c := describedColumn{
			Name: declared.Name, JDBCType: cmp.Or(jdbcTypes[t.Base], 1111), TypeName: strings.ToUpper(t.Base), Position: position + 1,
			Optional: declared.Nullable, AutoIncremented: declared.AutoIncrement, Generated: declared.AutoIncrement, Default: defaultExpression(declared),
		}
		if t.Unsigned {
			c.TypeName += " UNSIGNED"
		}
		if c.TypeExpression = c.TypeName; t.Charset != "" {
			c.Charset = &t.Charset
		}
		if sizes := typeSizes.FindStringSubmatch(t.Native); sizes != nil {
			c.Length, c.Scale = numberIn(sizes[1]), numberIn(sizes[2])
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
		var types converter
		var text string
		written := types.codecFor(&schema.Table{Engine: schema.MySQL}, t)
		quoted, _, _ := types.append(nil, &written, declared.Default.Data, null)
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
	return "CREATE TABLE " + mydb.Quote(definition.Name.Local) + " (\n  " + strings.Join(lines, ",\n  ") + "\n) DEFAULT CHARSET=" + definition.Charset
}
