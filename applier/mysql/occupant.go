package mysql

import (
	"context"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// Occupant finds a view, or MariaDB's sequence. An index's name is its table's own matter.
func (c *conn) Occupant(ctx context.Context, name schema.Name) (*catalog.Occupant, error) {
	rows, err := c.Query(ctx, "SELECT table_type FROM information_schema.tables WHERE table_type IN ('VIEW', 'SEQUENCE') "+
		"AND "+isTable(name))
	if len(rows) == 0 {
		return nil, err
	}
	spare := schema.Name{Namespace: name.Namespace, Local: c.types.DistinctName(name.Local)}
	return &catalog.Occupant{
		Kind:   catalog.ObjectKind(strings.ToLower(rows[0][0])),
		Vacate: "RENAME TABLE " + mydb.QuoteName(name) + " TO " + mydb.QuoteName(spare),
	}, err
}
