package history

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

const foreignKeyInfix = "_ibfk_"

// dropKeys drops and renames indexes and foreign keys, and fits the others to their columns.
func (a *alteration) dropKeys() error {
	dropsIndex, dropsForeignKey := map[int]bool{}, map[int]bool{}
	for _, change := range a.statement.Changes {
		x := a.old.index(change.Name)
		fk := a.old.foreignKey(change.Name)
		switch op := change.Op; {
		case fk >= 0 && (op == ddl.DropForeignKey || op == ddl.DropConstraint):
			dropsForeignKey[fk] = true
		case x >= 0 && (op == ddl.DropIndex || op == ddl.DropConstraint && a.old.Indexes[x].Unique):
			dropsIndex[x] = true
		case x >= 0 && op == ddl.RenameIndex:
			a.next.Indexes[x].Name = change.NewName
			a.next.Indexes[x].Implicit = false
		case change.Optional:
			continue
		case op == ddl.DropForeignKey && a.old.Engine == "innodb":
			return missing("foreign key", change.Name)
		case op == ddl.DropIndex || op == ddl.RenameIndex:
			// An index that looked implicit may have outlived its replacement.
			if len(a.old.ForeignKeys) == 0 || a.old.index(ddl.Primary) < 0 || len(a.old.hiddenFields(a.server)) > 0 {
				return missing("index", change.Name)
			}
		}
	}
	indexes, foreignKeys := a.next.Indexes, a.next.ForeignKeys
	a.next.Indexes, a.next.ForeignKeys = nil, nil
	for i, x := range indexes {
		// MariaDB forgets USING HASH whenever it remakes a table's definition.
		x.Hashed = x.Hashed && len(a.statement.Changes) == 0 && a.statement.NewName != nil
		x.Parts = a.fitParts(x.Parts)
		if len(x.Parts) > 0 && !dropsIndex[i] {
			a.next.Indexes = append(a.next.Indexes, x)
		}
	}
	for i, fk := range foreignKeys {
		if dropsForeignKey[i] {
			continue
		}
		if len(a.fitParts(wholeParts(fk.Columns))) < len(fk.Columns) {
			return errors.New("it drops a column of the foreign key " + fk.Name)
		}
		a.next.ForeignKeys = append(a.next.ForeignKeys, fk)
	}
	return nil
}

// fitParts leaves out dropped columns, and prefixes that cover their whole column.
func (a *alteration) fitParts(parts []part) (fitted []part) {
	for _, p := range parts {
		c := a.next.column(p.Column)
		if c == nil && p.Column != 0 {
			continue
		}
		if c != nil && largeBytes(c.Type.Base) == 0 && (!isString(c.Type) || p.Prefix >= c.Type.Length) {
			p.Prefix = 0
		}
		fitted = append(fitted, p)
	}
	return fitted
}

func isString(t schema.Type) bool { return t.Kind == schema.Text || t.Kind == schema.Bytes }

func (a *alteration) addKeys() error {
	for _, change := range a.statement.Changes {
		var err error
		if change.Index != nil {
			err = a.addIndex(change.Index, change.Optional, false)
		} else if change.ForeignKey != nil {
			err = a.addForeignKey(change.ForeignKey, change.Optional)
		}
		if err != nil {
			return err
		}
	}
	a.next.dropCoveredIndexes()
	for i := range a.next.Indexes {
		x := &a.next.Indexes[i]
		if x.Name == "" {
			x.Name = a.next.freeIndexName(x.Parts[0])
		}
		if a.next.index(x.Name) != i {
			return errors.New("it gives two indexes the name " + x.Name)
		}
		for _, p := range x.Parts {
			if c := a.next.column(p.Column); c != nil && x.Name == ddl.Primary {
				c.Nullable = false
			}
		}
		x.Hashed = a.mariaDB && x.Unique && x.Name != ddl.Primary && a.next.Engine != "memory" && (x.Hashed || a.tooLong(x))
		if !x.Unique && !x.Special {
			x.Parts = a.shortened(x.Parts)
		}
	}
	a.next.sortIndexes()
	return nil
}

func (a *alteration) addIndex(d *ddl.Index, optional, implicit bool) error {
	x := index{Name: d.Name, Unique: d.Unique, Special: d.Special, Hashed: d.Hash, Implicit: implicit}
	if len(d.Parts) == 0 {
		return errors.New("it has an index of no columns")
	}
	name := cmp.Or(d.Name, d.Parts[0].Column)
	if optional && a.old.index(name) >= 0 && a.next.index(name) >= 0 {
		return nil
	}
	for _, p := range d.Parts {
		var id schema.ColumnID
		if c := a.next.named(p.Column); c != nil {
			id = c.ID
		} else if p.Column != "" {
			return missing("column", p.Column)
		}
		x.Parts = append(x.Parts, part{Column: id, Prefix: p.Prefix})
	}
	x.Parts = a.fitParts(x.Parts)
	a.next.Indexes = append(a.next.Indexes, x)
	return nil
}

// keyBytes is the engine's limit on the length of an index.
func (a *alteration) keyBytes() int {
	if a.next.Engine == "myisam" {
		return 1000
	}
	return 3072
}

// shortened gives a prefix, as the server does, to each part that is too long for a plain index.
func (a *alteration) shortened(parts []part) []part {
	parts = slices.Clone(parts)
	for i, p := range parts {
		if c := a.next.column(p.Column); c != nil && isString(c.Type) {
			most := a.keyBytes() / max(a.charsets[c.Type.Charset].maxBytes, 1)
			if cmp.Or(int64(p.Prefix), int64(c.Type.Length), largeBytes(c.Type.Base)) > int64(most) {
				parts[i].Prefix = most
			}
		}
	}
	return parts
}

// tooLong reports whether MariaDB must keep a unique key by its hash.
func (a *alteration) tooLong(x *index) bool {
	bytesLeft := a.keyBytes()
	for _, p := range x.Parts {
		c := a.next.column(p.Column)
		if c == nil {
			continue
		}
		if p.Prefix == 0 && isLarge(c.Type) {
			return true
		}
		bytesLeft -= cmp.Or(p.Prefix, c.Type.Length) * max(a.charsets[c.Type.Charset].maxBytes, 1)
	}
	return bytesLeft < 0
}

// dropCoveredIndexes drops each implicit index that another begins with.
func (s *shape) dropCoveredIndexes() {
	for i := 0; i < len(s.Indexes); i++ {
		x := s.Indexes[i]
		for j, other := range s.Indexes {
			covers := !other.Special && len(other.Parts) >= len(x.Parts) && slices.Equal(other.Parts[:len(x.Parts)], x.Parts)
			if x.Implicit && covers && (!other.Implicit || len(other.Parts) > len(x.Parts) || j > i) {
				s.Indexes = slices.Delete(s.Indexes, i, i+1)
				i--
				break
			}
		}
	}
}

func (s *shape) freeIndexName(first part) string {
	stem := "functional_index"
	if first.Column != 0 {
		stem = s.column(first.Column).Name
	}
	name := stem
	for n := 2; s.index(name) >= 0 || sameName(name, ddl.Primary); n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	return name
}

func (a *alteration) addForeignKey(d *ddl.ForeignKey, optional bool) error {
	fk := foreignKey{Name: d.Name, Parent: d.Parent, ParentColumns: d.ParentColumns, OnDelete: d.OnDelete, OnUpdate: d.OnUpdate}
	if a.mariaDB {
		fk.Name = cmp.Or(d.Name, d.IndexName)
	}
	if optional && a.next.foreignKey(fk.Name) >= 0 {
		return nil
	}
	supporting := &ddl.Index{Name: cmp.Or(d.Name, d.IndexName)}
	for _, name := range d.Columns {
		c := a.next.named(name)
		if c == nil {
			return missing("column", name)
		}
		fk.Columns = append(fk.Columns, c.ID)
		supporting.Parts = append(supporting.Parts, ddl.Part{Column: name})
	}
	fk.Parent.Namespace = cmp.Or(fk.Parent.Namespace, a.old.Name.Namespace)
	fk.Parent = a.stored(fk.Parent)
	if fk.Name == "" {
		fk.Name = a.freeForeignKeyName()
	}
	if a.next.Engine == "innodb" { // the others take the index alone
		a.next.ForeignKeys = append(a.next.ForeignKeys, fk)
	}
	return a.addIndex(supporting, false, true)
}

func (a *alteration) freeForeignKeyName() string {
	prefix := a.old.Name.Local + foreignKeyInfix
	last := 0
	for _, fk := range slices.Concat(a.old.ForeignKeys, a.next.ForeignKeys) {
		if digits, generated := strings.CutPrefix(fk.Name, prefix); generated {
			number, _ := strconv.Atoi(digits)
			last = max(last, number)
		}
	}
	return prefix + strconv.Itoa(last+1)
}
