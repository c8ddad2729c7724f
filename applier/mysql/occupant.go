package mysql

import (
	"context"
	"strings"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// Occupant finds a view, or MariaDB's sequence. An index's name is its table's own matter.
func (c *conn) Occupant(ctx context.Context, name schema.Name) (*sqltarget.Occupant, error) {
	rows, err := c.Query(ctx, "SELECT table_type FROM information_schema.tables WHERE table_type IN ('VIEW', 'SEQUENCE') "+
		"AND table_schema = "+quoteString(name.Namespace)+" AND table_name = "+quoteString(name.Local))
	if len(rows) == 0 {
		return nil, err
	}
	spare := schema.Name{Namespace: name.Namespace, Local: c.traits.Types.DistinctName(name.Local)}
	return &sqltarget.Occupant{
		Kind:   sqltarget.ObjectKind(strings.ToLower(rows[0][0])),
		Vacate: "RENAME TABLE " + mydb.QuoteName(name) + " TO " + mydb.QuoteName(spare),
	}, err
}
