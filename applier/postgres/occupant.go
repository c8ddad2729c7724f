package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// occupantQuery leaves out an array type, which the server renames by itself.
const occupantQuery = `WITH place AS (SELECT oid AS namespace, %s::name AS local FROM pg_namespace WHERE nspname = %s)
SELECT CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'f' THEN 'foreign table'
		WHEN 'S' THEN 'sequence' WHEN 'c' THEN 'type' ELSE 'index' END,
	c.oid, pg_has_role(c.relowner, 'USAGE'), i.indisprimary, t.relname
FROM place JOIN pg_class c ON (c.relnamespace, c.relname) = (namespace, local)
	LEFT JOIN pg_index i ON i.indexrelid = c.oid
	LEFT JOIN pg_depend d ON c.relkind = 'S' AND d.classid = 'pg_class'::regclass AND d.objid = c.oid
		AND d.refclassid = d.classid AND d.deptype IN ('a', 'i')
	LEFT JOIN pg_class t ON t.oid = coalesce(i.indrelid, d.refobjid)
WHERE c.relkind NOT IN ('r', 'p')
UNION ALL
SELECT 'type', t.oid, pg_has_role(t.typowner, 'USAGE'), NULL, NULL
FROM place JOIN pg_type t ON (t.typnamespace, t.typname) = (namespace, local)
WHERE t.typrelid = 0 AND NOT EXISTS (SELECT FROM pg_type element WHERE element.oid = t.typelem AND element.typarray = t.oid)`

// generatedSuffix ends the names that the server makes up, which start with the table's.
var generatedSuffix = regexp.MustCompile(`_(pkey|key|idx|excl|seq)\d*$`)

// surelyKept is how much of a long table's name those start with. The server cuts it to about half of the 63 bytes.
const surelyKept = 28

func (c *conn) Occupant(ctx context.Context, name schema.Name) (*catalog.Occupant, error) {
	rows, err := c.Query(ctx, fmt.Sprintf(occupantQuery, pgdb.Literal(name.Local), pgdb.Literal(name.Namespace)))
	if len(rows) == 0 {
		return nil, err
	}
	kind, oid := rows[0][0], rows[0][1]
	table := rows[0][4]
	spare := c.Traits().Types.Name(name.Local + "_" + oid)
	return &catalog.Occupant{
		Kind: catalog.ObjectKind(kind), Owned: rows[0][2] == "t", Primary: rows[0][3] == "t",
		Table:          schema.Name{Namespace: name.Namespace, Local: table},
		LooksGenerated: generatedSuffix.MatchString(name.Local),
		NamedForTable:  strings.HasPrefix(name.Local, table[:min(len(table), surelyKept)]),
		Vacate:         "ALTER " + strings.ToUpper(kind) + " " + pgdb.QuoteName(name) + " RENAME TO " + pgdb.Quote(spare),
	}, err
}
