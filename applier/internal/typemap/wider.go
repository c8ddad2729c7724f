package typemap

import (
	"fmt"
	"strings"

	"rowrelay/schema"
)

// integerDigits has the most digits that each type of integer holds.
var integerDigits = map[string]int{"tinyint": 3, "smallint": 5, "mediumint": 8, "int": 10, "integer": 10, "bigint": 20}

// Wider returns a type that holds the values of a result of Map, and those that the user's column may have already.
// It is empty if none is known to.
func (t Target) Wider(own *Column, existing Existing) string {
	if t.Engine == SQLite {
		return own.Type
	}
	if t.Engine == Postgres {
		return t.wider(parsePostgresType(own.Type), existing.postgresType())
	}
	return t.wider(parseMySQLType(Existing{Type: own.Type}), parseMySQLType(existing))
}

func (t Target) wider(own, theirs schema.Type) string {
	switch {
	case own.Kind == schema.Array && theirs.Kind == schema.Array:
		if element := t.wider(*own.Element, *theirs.Element); element != "" {
			return element + "[]"
		}
	case holdsIntegers(own, theirs): // unlike a decimal, that may stay an identity or AUTO_INCREMENT
		return own.Native
	case isExact(own.Kind) && isExact(theirs.Kind):
		return t.widerDecimal(own, theirs)
	case own.Kind == schema.Text && theirs.Kind == schema.Text && t.holdsText(own, theirs), holdsAll(own, theirs):
		return own.Native
	}
	return ""
}

// InUnicode returns a MySQL column's type as one that takes every character, if it isn't one and can be.
// A CHAR or VARCHAR gets another character set, and labels that the catalog may hide become a VARCHAR.
func (e Existing) InUnicode() (_ Existing, differs bool) {
	const longest, longestLabel = 16383, 255
	parsed := parseMySQLType(e)
	if hidesLabels(&parsed) {
		e.Type = fmt.Sprintf("varchar(%d)", max(longestLabel, len(e.Type)))
		return e, len(parsed.Native) <= longest
	}
	if e.Charset == "" || e.Charset == "utf8mb4" || !strings.HasSuffix(parsed.Base, "char") || parsed.Length > longest {
		return e, false
	}
	ignoresCase := strings.HasSuffix(e.Collation, "_ci")
	e.Charset, e.Collation = "utf8mb4", "utf8mb4_bin"
	if ignoresCase {
		e.Collation = "utf8mb4_general_ci"
	}
	return e, true
}

func holdsIntegers(own, theirs schema.Type) bool {
	isSigned := func(t schema.Type) bool { return !strings.Contains(t.Native, "unsigned") }
	return own.Kind == schema.Int && theirs.Kind == schema.Int && integerDigits[own.Base] > integerDigits[theirs.Base] &&
		(isSigned(own) || !isSigned(theirs))
}

func isExact(kind schema.Kind) bool { return kind == schema.Int || kind == schema.Decimal }

func (t Target) widerDecimal(types ...schema.Type) string {
	var whole, scale int
	for _, one := range types {
		if one.Kind == schema.Int {
			one.Precision = integerDigits[one.Base]
		}
		if one.Precision == 0 {
			return "numeric" // only PostgreSQL has it with no limit
		}
		whole, scale = max(whole, one.Precision-one.Scale), max(scale, one.Scale)
	}
	name, mostDigits := "decimal", 65
	if t.Engine == Postgres {
		name, mostDigits = "numeric", 1000
	}
	if whole+scale > mostDigits {
		return ""
	}
	return fmt.Sprintf("%s(%d,%d)", name, whole+scale, scale)
}

// holdsAll reports whether one type has an equal for each value of another. In doubt it says no.
func holdsAll(own, theirs schema.Type) bool {
	switch own.Kind {
	case schema.Float64:
		return theirs.Kind == schema.Float32 && own.Precision == 0
	case schema.Time, schema.TimeTZ, schema.Timestamp, schema.TimestampTZ:
		return own.Kind == theirs.Kind && own.Scale >= theirs.Scale || own.Kind == schema.Timestamp && theirs.Kind == schema.Date
	}
	return false
}

func (t Target) holdsText(own, theirs schema.Type) bool {
	const widestCharacter = 4
	switch {
	case own.Length > 0:
		return theirs.Length > 0 && own.Length >= theirs.Length
	case t.Engine == Postgres, own.Base == "longtext":
		return true
	}
	characters := max(theirs.Length, largeTypeBytes[theirs.Base])
	return characters > 0 && characters*widestCharacter <= largeTypeBytes[own.Base]
}

// Replacement returns the type, and the clauses of ALTER TABLE, that cure a [Column.Mismatch]. own is the result of Map.
// The type is rowrelay's own unless the table has rows, whose present values only text or bytes are sure to hold.
func (t Target) Replacement(own *Column, existing Existing, hasRows bool) (columnType string, clauses []string) {
	name, columnType := t.Quote(existing.Name), own.Type
	if t.Engine != Postgres && strings.ContainsFunc(strings.Join(own.source.Labels, ""), isHiddenInLabels) {
		hasRows = true // in a table of the user's, not even the source's own type would do
	}
	isBytes := kindFamilies[own.source.Kind]&(binaries|shapes) != 0
	switch {
	case t.Engine == SQLite:
		return "ANY", nil // no statement changes a type there
	case t.Engine == Postgres:
		using := "CAST(" + name + " AS text)"
		switch {
		case hasRows && isBytes:
			columnType, using = "bytea", "convert_to("+using+", 'UTF8')"
		case hasRows, len(own.userTypes) > 0 && own.native: // the target may lack such a type
			columnType = "text"
		default:
			using = "NULL"
		}
		return columnType, []string{"ALTER " + name + " DROP DEFAULT", "ALTER " + name + " TYPE " + columnType + " USING " + using}
	case own.key && own.storedBytes() == unbounded && isBytes:
		columnType = "varbinary(255)"
	case own.key && own.storedBytes() == unbounded, own.key && hasRows && !isBytes:
		columnType = "varchar(255) CHARACTER SET utf8mb4 COLLATE " + t.exactCollation()
	case hasRows && isBytes && !own.key:
		columnType = "longblob"
	case hasRows && !own.key:
		columnType = "longtext CHARACTER SET utf8mb4 COLLATE " + t.exactCollation()
	}
	return columnType, []string{"MODIFY " + name + " " + columnType}
}
