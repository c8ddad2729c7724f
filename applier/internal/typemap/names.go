package typemap

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"rowrelay/schema"
)

const (
	postgresNameBytes = 63
	mysqlNameRunes    = 64
	// mysqlFileBytes bounds a table's file name, in which a character may take five bytes.
	mysqlFileBytes = 240
	hashSuffix     = len("_01234567")
)

// Quote returns a name as the target's SQL spells it.
func (t Target) Quote(name string) string {
	mark := `"`
	if t.Engine.isMySQL() {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// Name returns what the target calls a namespace, a table or an index: the name
// itself if it is allowed, and otherwise what is allowed of it and a hash of the whole.
func (t Target) Name(name string) string {
	if t.allowed(name, 0, true) == name {
		return name
	}
	return t.DistinctName(name)
}

// systemNamespaces are the server's own, in which no mirrored table belongs.
var systemNamespaces = map[Engine][]string{
	Postgres: {"information_schema"},
	MySQL:    {"information_schema", "mysql", "performance_schema", "sys"},
	MariaDB:  {"information_schema", "mysql", "performance_schema", "sys"},
}

// NamespaceName is Name for a namespace. The target's default one is the user's choice, whatever it is.
func (t Target) NamespaceName(name, byDefault string) string {
	switch {
	case name == byDefault:
		return name
	case t.Engine == Postgres && strings.HasPrefix(name, "pg_"):
		return t.DistinctName("_" + name)
	case slices.Contains(systemNamespaces[t.Engine], t.FoldName(name)):
		return t.DistinctName(name)
	}
	return t.Name(name)
}

// TypeNames returns what the target calls each of a table's user-defined types. Only PostgreSQL gets any.
func (t Target) TypeNames(table *schema.Table) (names []schema.Name) {
	if t.Engine != Postgres {
		return nil
	}
	for _, user := range table.Types {
		names = append(names, t.typeName(table, user.Name))
	}
	return names
}

// DistinctName is Name with the hash always added: for a table whose Name has
// the same [Target.FoldName] as another's.
func (t Target) DistinctName(name string) string {
	return t.allowed(name, hashSuffix, true) + nameHash(name)
}

func nameHash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "_" + hex.EncodeToString(sum[:4])
}

// allowed returns what the target allows of a name, leaving room for a suffix.
func (t Target) allowed(name string, room int, isTable bool) string {
	switch t.Engine {
	case Postgres:
		for len(name) > postgresNameBytes-room {
			_, width := utf8.DecodeLastRuneInString(name)
			name = name[:len(name)-width]
		}
		return name
	case SQLite:
		if isTable && strings.HasPrefix(foldASCII(name), "sqlite_") {
			return "_" + name
		}
		return name
	}
	if isTable && strings.HasPrefix(name, "#mysql50#") { // which stands for a file's name
		name = "_" + name
	}
	var kept []rune
	fileBytes := room
	for _, r := range name {
		if r > 0xFFFF {
			r = '_'
		}
		fileBytes++
		if r >= utf8.RuneSelf || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			fileBytes += 4
		}
		if len(kept) == mysqlNameRunes-room || isTable && fileBytes > mysqlFileBytes {
			break
		}
		kept = append(kept, r)
	}
	return strings.TrimRight(string(kept), " \t\n\v\f\r")
}

// FoldName returns a text that is equal for names of tables that the target can't tell apart.
func (t Target) FoldName(name string) string {
	switch {
	case t.Engine == SQLite:
		return foldASCII(name)
	case t.FoldsTableNames:
		return strings.ToLower(name)
	}
	return name
}

func foldASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return unicode.ToLower(r)
		}
		return r
	}, name)
}

// foldColumn is FoldName for columns. It may fold more than the target does,
// so it isn't used on names that the same engine has already told apart.
func (t Target) foldColumn(name string) string {
	switch t.Engine {
	case Postgres:
		return name
	case SQLite:
		return foldASCII(name)
	}
	return strings.ToLower(strings.ToUpper(norm.NFC.String(name)))
}

// reservedColumns are the names, folded, that a target keeps for itself.
var reservedColumns = map[Engine][]string{
	Postgres: {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"},
	MySQL:    {"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"},
	MariaDB:  {"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"},
}

// IsDocumentID reports whether a column keeps the name FTS_DOC_ID, which InnoDB allows only for a BIGINT that is NOT NULL.
func (t Target) IsDocumentID(table *schema.Table, position int) bool {
	column := &table.Columns[position]
	return t.Engine.isMySQL() && table.Engine == schema.MySQL && column.Name == "FTS_DOC_ID" && column.Type.Base == "bigint" && !column.Nullable
}

// suffixed returns another name for a column. MySQL 8.4 takes one that starts with DB_ROW_ID, in capitals,
// for InnoDB's own, and crashes when the table's key is dropped.
func (t Target) suffixed(name string) string {
	stem := t.allowed(name, hashSuffix, false)
	if t.Engine.isMySQL() && strings.HasPrefix(stem, "DB_") {
		stem = foldASCII(stem)
	}
	return stem + nameHash(name)
}

// columnNames gives distinct names. Of two that clash the older keeps its own,
// so that adding a column renames no other.
func (t Target) columnNames(table *schema.Table) []string {
	names := make([]string, len(table.Columns))
	byAge := make([]int, len(names))
	for i, column := range table.Columns {
		names[i], byAge[i] = column.Name, i
	}
	if t.Engine.isMySQL() && table.Engine == schema.MySQL {
		for i, name := range names {
			// A table of another storage engine may have them.
			if slices.Contains(reservedColumns[t.Engine], foldASCII(name)) && !t.IsDocumentID(table, i) {
				names[i] = t.suffixed(name)
			}
		}
		return names
	}
	slices.SortStableFunc(byAge, func(a, b int) int { return cmp.Compare(table.Columns[a].ID, table.Columns[b].ID) })
	taken := map[string]bool{}
	for _, name := range reservedColumns[t.Engine] {
		taken[name] = true
	}
	for _, i := range byAge {
		name := names[i]
		for t.allowed(name, 0, false) != name || taken[t.foldColumn(name)] {
			name = t.suffixed(name)
		}
		names[i], taken[t.foldColumn(name)] = name, true
	}
	return names
}
