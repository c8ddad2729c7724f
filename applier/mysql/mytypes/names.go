package mytypes

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

const (
	maxNameRunes = 64
	// maxFileBytes bounds a table's file name, in which a character may take five bytes.
	maxFileBytes = 240
)

var identifiers = typemap.Identifiers{
	QuoteMark:       "`",
	FitTable:        fitTableName,
	FitColumn:       fitColumnName,
	FoldColumn:      func(name string) string { return strings.ToLower(strings.ToUpper(norm.NFC.String(name))) },
	ReservedColumns: []string{"db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id"},
}

// systemNamespaces are the server's own, in which no mirrored table belongs.
var systemNamespaces = []string{"information_schema", "mysql", "performance_schema", "sys"}

func fitTableName(name string, suffix int) string {
	if strings.HasPrefix(name, "#mysql50#") { // which stands for a file's name
		name = "_" + name
	}
	return cutName(name, maxNameRunes-suffix, maxFileBytes-suffix)
}

func fitColumnName(name string, suffix int) string {
	name = cutName(name, maxNameRunes-suffix, typemap.Unbounded)
	// MySQL 8.4 takes a name that starts with DB_ROW_ID, in capitals, for InnoDB's own,
	// and crashes when the table's key is dropped. So a suffix isn't enough.
	if suffix > 0 && strings.HasPrefix(name, "DB_") {
		return typemap.FoldASCII(name)
	}
	return name
}

// cutName also replaces the characters that no name may have, and drops spaces at the end.
func cutName(name string, maxRunes, maxBytes int) string {
	var kept []rune
	fileBytes := 0
	for _, r := range name {
		if r > 0xFFFF {
			r = '_'
		}
		fileBytes++
		if r >= utf8.RuneSelf || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			fileBytes += 4
		}
		if len(kept) == maxRunes || fileBytes > maxBytes {
			break
		}
		kept = append(kept, r)
	}
	return strings.TrimRight(string(kept), " \t\n\v\f\r")
}

// Quote uses backticks.
func (Target) Quote(name string) string { return identifiers.Quote(name) }

// Name allows for the file that a table is named by.
func (Target) Name(name string) string { return identifiers.Name(name) }

// DistinctName adds a hash.
func (Target) DistinctName(name string) string { return identifiers.DistinctName(name) }

// NamespaceName avoids the server's own databases.
func (t Target) NamespaceName(name, byDefault string) string {
	switch {
	case name == byDefault:
		return name
	case slices.Contains(systemNamespaces, t.FoldName(name)):
		return t.DistinctName(name)
	}
	return t.Name(name)
}

// FoldName follows lower_case_table_names.
func (t Target) FoldName(name string) string {
	if t.FoldsTableNames {
		return strings.ToLower(name)
	}
	return name
}

// isDocumentID reports whether a column keeps the name FTS_DOC_ID, which InnoDB allows only for a BIGINT that is NOT NULL.
func isDocumentID(table *schema.Table, position int) bool {
	column := &table.Columns[position]
	return table.Engine == schema.MySQL && column.Name == "FTS_DOC_ID" && column.Type.Base == "bigint" && !column.Nullable
}

// columnNames keeps the names that MySQL itself has told apart, since FoldColumn may fold more than the server does.
func columnNames(table *schema.Table) []string {
	if table.Engine != schema.MySQL {
		return identifiers.ColumnNames(table)
	}
	names := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		names[i] = column.Name
		// A table of another storage engine may have InnoDB's names.
		if slices.Contains(identifiers.ReservedColumns, typemap.FoldASCII(column.Name)) && !isDocumentID(table, i) {
			names[i] = identifiers.DistinctColumn(column.Name)
		}
	}
	return names
}
