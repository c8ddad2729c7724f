package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// alteration makes a table's next shape from a statement. CREATE TABLE is the
// alteration of a table with no columns.
//
// As in the server, clauses don't run in turn: those that drop or change
// something name it as it was, and those that add or place it as it will be.
type alteration struct {
	*session
	statement *ddl.Statement
	old, next *shape
	// defined has the definitions that the statement gives, by column.
	defined map[schema.ColumnID]*ddl.Column
}

func (s *session) alter(old *shape, statement *ddl.Statement, databaseCollation string) (*alteration, error) {
	a := &alteration{session: s, statement: statement, old: old, next: old.clone(), defined: map[schema.ColumnID]*ddl.Column{}}
	if old.Versioned && len(statement.Changes) > 0 {
		return nil, errors.New("the table is system-versioned")
	}
	a.next.Engine = s.engine(statement.Engine, old.Engine)
	for _, e := range []ddl.Encoding{statement.Convert, statement.Encoding} {
		if e.Charset == "default" {
			a.next.Collation = databaseCollation
		}
		a.next.Collation = s.collation(e, a.next.Collation)
	}
	for _, step := range []func() error{a.changeColumns, a.arrangeColumns, a.convert, a.dropKeys, a.addKeys} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for i, c := range a.next.Columns {
		if slices.ContainsFunc(a.next.Columns[:i], func(other column) bool { return sameName(c.Name, other.Name) }) {
			return nil, fmt.Errorf("it gives two columns the name %s", c.Name)
		}
	}
	return a, nil
}

func missing(what, name string) error { return fmt.Errorf("the %s %s is not known", what, name) }

// changeColumns does all that concerns the old columns, but for moving them.
func (a *alteration) changeColumns() error {
	done := map[schema.ColumnID]bool{}
	for _, change := range a.statement.Changes {
		if !slices.Contains([]ddl.Op{ddl.DropColumn, ddl.ChangeColumn, ddl.RenameColumn, ddl.SetDefault}, change.Op) {
			continue
		}
		was := a.old.named(change.Name)
		if was == nil && change.Optional {
			continue
		}
		if was == nil {
			return missing("column", change.Name)
		}
		if done[was.ID] {
			return fmt.Errorf("it changes the column %s twice", was.Name)
		}
		done[was.ID] = true
		c := a.next.column(was.ID)
		switch change.Op {
		case ddl.DropColumn:
			a.next.Columns = slices.DeleteFunc(a.next.Columns, func(c column) bool { return c.ID == was.ID })
		case ddl.RenameColumn:
			c.Name = change.NewName
		case ddl.SetDefault:
			a.setDefault(c, change.Default)
		default:
			if err := a.define(c, change.Column); err != nil {
				return err
			}
			c.Backfill = carried(was.Backfill, was.Type, c.Type)
		}
	}
	return nil
}

// arrangeColumns adds and moves columns.
func (a *alteration) arrangeColumns() error {
	for _, change := range a.statement.Changes {
		d := change.Column
		if d == nil {
			continue
		}
		var c column
		if change.Op == ddl.AddColumn {
			if change.Optional && (a.old.named(d.Name) != nil || a.next.named(d.Name) != nil) {
				continue
			}
			c.ID = a.next.newColumnID()
			if err := a.define(&c, d); err != nil {
				return err
			}
		} else {
			was := a.old.named(change.Name)
			if was == nil || !d.First && d.After == "" {
				continue
			}
			c = *a.next.column(was.ID)
			a.next.Columns = slices.DeleteFunc(a.next.Columns, func(other column) bool { return other.ID == c.ID })
		}
		at := len(a.next.Columns)
		if d.First || d.After != "" {
			at = a.next.position(d.After) + 1
		}
		if at == 0 && d.After != "" && !d.First {
			return missing("column", d.After)
		}
		a.next.Columns = slices.Insert(a.next.Columns, at, c)
	}
	a.implyTimestampDefaults()
	return nil
}

func (a *alteration) define(c *column, definition *ddl.Column) error {
	d := *definition
	t, err := a.columnType(&d, a.next.Collation)
	if err != nil {
		return err
	}
	oldTimestamp := a.status.OldTimestamps && t.Kind == schema.TimestampTZ && !d.Null && !d.Generated
	*c = column{
		Column: schema.Column{
			ID: c.ID, Name: d.Name, Type: t, Nullable: !d.NotNull && !oldTimestamp, AutoIncrement: d.AutoIncrement, Boolean: d.Boolean,
		},
		Generated: d.Generated, Virtual: d.Generated && !d.Stored, Compressed: d.Compressed, Pack: IsPack(t.Base, d.Comment),
	}
	a.defined[c.ID] = &d
	a.setDefault(c, d.Default)
	return nil
}

// implyTimestampDefaults gives the defaults that TIMESTAMP has without explicit_defaults_for_timestamp.
func (a *alteration) implyTimestampDefaults() {
	first := true
	for i := range a.next.Columns {
		c := &a.next.Columns[i]
		if c.Type.Kind != schema.TimestampTZ {
			continue
		}
		if d := a.defined[c.ID]; a.status.OldTimestamps && d != nil && !c.Nullable && !c.Generated && d.Default.Form == ddl.None {
			d.Default = ddl.Literal{Form: ddl.Number, Text: "0"}
			if first && !d.OnUpdate {
				d.Default = ddl.Literal{Form: ddl.Now}
			}
			a.setDefault(c, d.Default)
		}
		first = false
	}
}

// convert does CONVERT TO CHARACTER SET.
func (a *alteration) convert() error {
	if a.statement.Convert == (ddl.Encoding{}) {
		return nil
	}
	collation := a.next.Collation
	for i := range a.next.Columns {
		c := &a.next.Columns[i]
		if !hasCharset(c.Type.Kind) || c.Type.Charset == "binary" {
			continue
		}
		was := c.Type
		t := &c.Type
		t.Collation = collation
		t.Charset = charsetOf(collation)
		from, to := int64(a.charsets[was.Charset].maxBytes), int64(a.charsets[t.Charset].maxBytes)
		isAmbiguous := a.defined[c.ID] != nil || a.statement.Encoding != (ddl.Encoding{})
		changesType := collation == "binary" || int64(t.Length)*to > maxRowBytes
		convertsLabels := !isASCII(t.Native) && !sameBytes(was.Charset, t.Charset)
		if isAmbiguous || changesType || convertsLabels || from == 0 || to == 0 {
			return fmt.Errorf("what the conversion makes of %s is not known", c.Name)
		}
		if bytes := largeBytes(t.Base); bytes > 0 {
			t.Base = largeType("text", max(bytes/from*to, bytes))
			t.Native = t.Base
		}
		c.Backfill = carried(c.Backfill, was, *t)
		if c.Default != nil && t.Kind == schema.Text {
			a.setDefault(c, ddl.Literal{Form: ddl.Binary, Text: string(c.Default.Data), Charset: was.Charset})
		}
	}
	return nil
}

// backfill gives the new columns the values that old rows got. It returns why
// the rows can't be known from the two shapes, or "". It leaves out the columns
// that targets don't get.
func (a *alteration) backfill(mirrored func(*column) bool) (reason string) {
	plain := []string{"innodb", "myisam", "aria", "memory"}
	if a.old.Engine != a.next.Engine && (!slices.Contains(plain, a.old.Engine) || !slices.Contains(plain, a.next.Engine)) {
		reason = "its storage engine was changed"
	}
	// A strict server refuses the statement rather than replace a NULL.
	strict := a.status.Mode&ddl.StrictAllTables != 0 || a.status.Mode&ddl.StrictTransTables != 0 && a.transactional[a.next.Engine]
	computes := slices.ContainsFunc(a.next.Columns, func(c column) bool { return c.Generated && mirrored(&c) })
	for i := range a.next.Columns {
		c := &a.next.Columns[i]
		was := a.old.column(c.ID)
		if was == nil {
			exact := a.fill(c)
			if !exact && mirrored(c) {
				reason = cmp.Or(reason, "the values of its new column "+c.Name+" were computed by the server")
			}
			continue
		}
		// A generated column that is mirrored may depend on any other.
		if !mirrored(c) && !computes {
			continue
		}
		recomputed := c.Generated && a.defined[c.ID] != nil || computes && !readsAlike(was, c)
		padded := a.status.Mode&ddl.PadCharToLength != 0 && was.Type.Base == "char" && c.Type.Base != "char"
		if !keepsValues(was, c, strict) || recomputed || padded {
			reason = cmp.Or(reason, "its column "+c.Name+" was rewritten")
		}
	}
	return reason
}

// fill sets a new column's Backfill, and reports whether all old rows got that one known value.
func (a *alteration) fill(c *column) (exact bool) {
	var data string
	switch literal := a.defined[c.ID].Default; {
	case c.Generated || c.AutoIncrement:
		return false
	case literal.Form == ddl.Now:
		data, exact = a.now(literal, c.Type)
	case c.Default != nil || c.Nullable || c.ComputedDefault:
		c.Backfill = c.Default
		return !c.ComputedDefault
	default:
		data, exact = implicitDefault(c.Type)
	}
	if exact {
		c.Backfill = valueOf(data)
	}
	return exact
}

// renamed returns the shape under a new name. Foreign keys that the server named follow it.
func (s *shape) renamed(name schema.Name) *shape {
	next := s.clone()
	next.Name = name
	for i, fk := range next.ForeignKeys {
		if number, generated := strings.CutPrefix(fk.Name, s.Name.Local+foreignKeyInfix); generated {
			next.ForeignKeys[i].Name = name.Local + foreignKeyInfix + number
		}
	}
	return next
}
