package typemap

import (
	"slices"
	"strconv"

	"rowrelay/schema"
)

// constraint is what a column of MySQL or MariaDB asks of its values, and its type doesn't show.
type constraint struct {
	srid int
	// isJSON is for MariaDB, whose JSON is a longtext with a check.
	isJSON bool
}

// DetailsQuery returns the query for what Adopt has to know of a table besides the types of these columns, or "".
func (t Target) DetailsQuery(table schema.Name, columns []Existing) string {
	if !slices.ContainsFunc(columns, t.hasDetails) {
		return ""
	}
	namespace, local := string(appendMySQLString(nil, []byte(table.Namespace))), string(appendMySQLString(nil, []byte(table.Local)))
	switch t.Engine {
	case Postgres:
		return compoundsQuery(t.qualified(table))
	case MySQL:
		return "SELECT column_name, srs_id FROM information_schema.columns WHERE srs_id IS NOT NULL AND table_schema = " +
			namespace + " AND table_name = " + local
	case MariaDB:
		return "SELECT REPLACE(SUBSTRING(check_clause, 13, CHAR_LENGTH(check_clause) - 14), '``', '`') " +
			"FROM information_schema.check_constraints WHERE check_clause LIKE 'json\\_valid(`%`)' AND constraint_schema = " +
			namespace + " AND table_name = " + local
	}
	return "SELECT 1 FROM pragma_table_list(" + string(appendStandardString(nil, []byte(table.Local))) + ") WHERE strict"
}

func (t Target) hasDetails(existing Existing) bool {
	switch t.Engine {
	case Postgres:
		of := existing.postgresType()
		if of.Element != nil {
			of = *of.Element
		}
		return of.Kind == schema.Other
	case MySQL:
		return parseMySQLType(existing).Kind == schema.Geometry
	case MariaDB:
		return existing.Type == "longtext"
	}
	return true
}

// WithDetails takes the rows of [Target.DetailsQuery], and returns the target that adopts that table's columns.
func (t Target) WithDetails(rows [][]string) Target {
	switch t.Engine {
	case Postgres:
		t.Compounds = readCompounds(rows)
	case SQLite:
		t.strictTable = len(rows) > 0
	default:
		t.constraints = map[string]constraint{}
		for _, row := range rows {
			found := constraint{isJSON: t.Engine == MariaDB}
			if t.Engine == MySQL {
				found.srid, _ = strconv.Atoi(row[1]) // the view's column holds numbers
			}
			t.constraints[row[0]] = found
		}
	}
	return t
}
