package mytypes

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

var widening = typemap.Widening{Decimal: "decimal", MaxDigits: maxDecimalDigits, HoldsText: holdsText}

// Wider follows the common rules.
func (Target) Wider(own *typemap.Column, existing typemap.Existing) string {
	return widening.Wider(ParseType(typemap.Existing{Type: own.Type}), ParseType(existing))
}

func holdsText(own, theirs schema.Type) bool {
	if own.Base == "longtext" {
		return true
	}
	characters := max(theirs.Length, largeTypeBytes[theirs.Base])
	return characters > 0 && characters*utf8.UTFMax <= largeTypeBytes[own.Base]
}

// InUnicode gives a CHAR or VARCHAR another character set. Labels that the catalog may hide become a VARCHAR.
func (Target) InUnicode(e typemap.Existing) (_ typemap.Existing, differs bool) {
	const longestLabel = 255
	parsed := ParseType(e)
	if hidesLabels(&parsed) {
		e.Type = fmt.Sprintf("varchar(%d)", max(longestLabel, len(e.Type)))
		return e, len(parsed.Native) <= maxVarchar
	}
	if e.Charset == "" || e.Charset == "utf8mb4" || !strings.HasSuffix(parsed.Base, "char") || parsed.Length > maxVarchar {
		return e, false
	}
	ignoresCase := strings.HasSuffix(e.Collation, "_ci")
	e.Charset = "utf8mb4"
	e.Collation = "utf8mb4_bin"
	if ignoresCase {
		e.Collation = "utf8mb4_general_ci"
	}
	return e, true
}

// Replacement gives a part of the key a type that an index can have.
func (t Target) Replacement(own *typemap.Column, existing typemap.Existing, hasRows bool) (columnType string, clauses []string) {
	if strings.ContainsFunc(strings.Join(own.Source.Labels, ""), isHiddenInLabels) {
		hasRows = true // in a table of the user's, not even the source's own type would do
	}
	inKey := own.Source.InKey
	isBytes := own.Source.Kind == schema.Bytes || own.Source.Kind == schema.Geometry
	isUnbounded := storageOf(own).storedBytes() == typemap.Unbounded
	switch {
	case inKey && isUnbounded && isBytes:
		columnType = "varbinary(255)"
	case inKey && isUnbounded, inKey && hasRows && !isBytes:
		columnType = "varchar(255) CHARACTER SET utf8mb4 COLLATE " + t.exactCollation()
	case hasRows && !inKey && isBytes:
		columnType = "longblob"
	case hasRows && !inKey:
		columnType = "longtext CHARACTER SET utf8mb4 COLLATE " + t.exactCollation()
	default:
		columnType = own.Type
	}
	return columnType, []string{"MODIFY " + t.Quote(existing.Name) + " " + columnType}
}
