package history

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// catalogColumn is a row of information_schema.COLUMNS.
type catalogColumn struct {
	position                                     int
	name, base, native, nullable, extra, comment string
	collation, initial, expression               sql.NullString
}

func (r *reading) addColumn(d *draft, from *catalogColumn) {
	c := column{
		Column: schema.Column{
			ID: d.newColumnID(), Name: from.name,
			Nullable: from.nullable == "YES", AutoIncrement: strings.Contains(from.extra, "auto_increment"),
		},
		inputs:     ddl.Names(from.expression.String, r.dialect()),
		Generated:  from.expression.String != "",
		Virtual:    strings.Contains(from.extra, "VIRTUAL GENERATED"),
		RowEnd:     from.expression.String == "ROW END",
		Compressed: strings.HasSuffix(from.native, "COMPRESSED*/"),
		Pack:       IsPack(from.base, from.comment),
	}
	native, _, _ := strings.Cut(from.native, " /*")
	var length, scale int
	_, _ = fmt.Sscanf(native, from.base+"(%d,%d", &length, &scale)
	c.Type = newType(from.base, native, modern(from.collation.String), length, scale)
	if hasLabels(c.Type.Kind) {
		var labels []string
		for _, literal := range ddl.Literals(strings.TrimPrefix(from.native, from.base), r.dialect()) {
			labels = append(labels, literal.Text)
			if strings.Contains(literal.Text, "?") && r.garbles(c.Type) {
				c.Doubtful = true // the "?" may stand for a character that the catalog can't show
			}
		}
		c.Type = withLabels(c.Type, labels)
	}
	r.setDefault(&c, r.catalogDefault(from, c.Type))
	d.partial = d.partial || from.position != len(d.Columns)+1
	d.Columns = append(d.Columns, c)

	// A default is vague if information_schema may not show it exactly. SHOW CREATE TABLE is then asked for it.
	zoned := c.Type.Kind == schema.TimestampTZ && !r.mariaDB && c.Default != nil && !strings.HasPrefix(from.initial.String, zeroTime)
	binary := c.Type.Kind == schema.Bytes && from.initial.Valid && from.initial.String != "NULL"
	garbled := strings.Contains(from.initial.String, "?") && r.garbles(c.Type)
	if zoned || binary || garbled {
		d.vague = append(d.vague, c.Name)
	}
}

// garbles reports whether a type has characters that the catalog's utf8mb3 shows as "?".
func (s *server) garbles(t schema.Type) bool {
	return s.charsets[t.Charset].maxBytes == 4 || s.mariaDB && t.Charset == "binary"
}

// catalogDefault reads COLUMN_DEFAULT, which MariaDB writes as SQL and MySQL as a bare value.
func (r *reading) catalogDefault(from *catalogColumn, t schema.Type) ddl.Literal {
	text := from.initial.String
	switch {
	case !from.initial.Valid:
		return ddl.Literal{}
	case strings.Contains(from.extra, "DEFAULT_GENERATED"):
		return ddl.Literal{Form: ddl.Expression}
	case r.mariaDB, t.Kind == schema.Bits:
		if literals := ddl.Literals("("+text+")", r.dialect()); len(literals) == 1 {
			return literals[0]
		}
		return ddl.Literal{Form: ddl.Expression}
	}
	return ddl.Literal{Form: ddl.String, Text: text}
}

// details asks, of the few tables that need it, what information_schema leaves out.
func (r *reading) details(ctx context.Context) error {
	var parser ddl.Parser
	for _, d := range r.drafts {
		for i := range d.Columns {
			if d.Columns[i].Doubtful && !d.partial {
				if err := r.recoverLabels(ctx, d.Name, &d.Columns[i]); err != nil && !isInvisible(err) {
					return err
				}
			}
		}
		unique := 0
		for _, x := range d.Indexes {
			if x.Unique && x.Name != ddl.Primary {
				unique++
			}
		}
		lacksIndexOrder := unique > 1
		lacksDefaults := len(d.vague) > 0
		lacksActions := d.actions < len(d.ForeignKeys)
		if lacksIndexOrder || lacksDefaults || lacksActions {
			text, err := showCreateTable(ctx, r.conn, d.Name)
			if err != nil && !isInvisible(err) {
				return err
			}
			if mydb.IsError(err, mydb.ErrTableDenied) {
				d.partial = true
			}
			r.refine(d, parser.Parse(text, r.dialect()).Changes)
		}
		d.sortIndexes()
	}
	return nil
}

// refine takes from SHOW CREATE TABLE the order of indexes, exact defaults, and
// the actions of foreign keys, which MariaDB hides from a user who can only read.
func (r *reading) refine(d *draft, changes []ddl.Change) {
	order := map[string]int{}
	for i, change := range changes {
		switch {
		case change.Index != nil:
			order[change.Index.Name] = i
		case change.ForeignKey != nil:
			if j := d.foreignKey(change.ForeignKey.Name); j >= 0 {
				d.ForeignKeys[j].OnDelete, d.ForeignKeys[j].OnUpdate = change.ForeignKey.OnDelete, change.ForeignKey.OnUpdate
			}
		case change.Column != nil && slices.Contains(d.vague, change.Column.Name):
			r.setDefault(d.named(change.Column.Name), change.Column.Default)
		}
	}
	slices.SortStableFunc(d.Indexes, func(a, b index) int { return order[a.Name] - order[b.Name] })
}
