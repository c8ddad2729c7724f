package postgres

import (
	"context"
	"fmt"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// partitionsQuery gives, for a partitioned table, the condition under which it has a place for a row.
const partitionsQuery = `SELECT (
		SELECT coalesce(string_agg('(' || coalesce(pg_get_partition_constraintdef(relid), 'true') || ')', ' OR '), 'false')
	FROM pg_partition_tree(c.oid) WHERE isleaf) FROM pg_class c WHERE relkind = 'p' AND oid = `

// withParts has a table's partitions, each with the condition under which it takes a row.
const withParts = `WITH parts AS (SELECT relid, parentrelid, coalesce(pg_get_partition_constraintdef(relid), 'true') AS takes
	FROM pg_partition_tree(%s) WHERE level > 0) `

// partitionChecksQuery gives a name and a condition for each CHECK and NOT NULL that only some partitions have.
const partitionChecksQuery = withParts + `SELECT min(name), format('NOT (%%s) OR (%%s)', string_agg(takes, ' OR '), rule) FROM (
	SELECT takes, conname::text AS name, pg_get_expr(conbin, conrelid) AS rule
		FROM parts JOIN pg_constraint ON conrelid = relid WHERE contype = 'c' AND coninhcount = 0
	UNION ALL SELECT takes, format('%%s is not null', attname), format('num_nulls(%%I) = 0', attname)
		FROM parts JOIN pg_attribute own ON attrelid = relid WHERE attnum > 0 AND attnotnull AND NOT EXISTS (
			SELECT FROM pg_attribute above WHERE above.attrelid = parentrelid AND above.attname = own.attname AND above.attnotnull)
	) AS rules GROUP BY rule`

// partitionUniquesQuery gives each unique index that only some partitions have: a name, what follows the opening
// parenthesis of its definition, its predicate, and an expression that numbers those partitions.
const partitionUniquesQuery = withParts + `SELECT min(relname), left(tail, length(tail) - coalesce(length(' WHERE ' || predicate), 0)),
		coalesce(predicate, 'true'), 'CASE ' || string_agg(format('WHEN %%s THEN %%s', takes, relid::oid), ' ') || ' END'
	FROM parts JOIN pg_index ON indrelid = relid JOIN pg_class i ON i.oid = indexrelid,
		substring(pg_get_indexdef(indexrelid) FROM ' USING btree \((.*)') AS tail, pg_get_expr(indpred, indrelid) AS predicate
	WHERE indisunique AND indisready AND NOT relispartition GROUP BY tail, predicate`

// addPartitionRules makes a plain stand-in refuse what a table's partitions would. Partitions that have the same rule share
// one constraint or index, since thousands would fill the server's table of locks.
func (c *conn) addPartitionRules(ctx context.Context, standIn *dialect.StandIn, table, name schema.Name) error {
	places, err := c.Query(ctx, partitionsQuery+oidOf(table))
	if len(places) == 0 {
		return err
	}
	standIn.Create = append(standIn.Create, addCheck(name, "some partition takes the row", places[0][0]))
	checks, err := c.Query(ctx, fmt.Sprintf(partitionChecksQuery, oidOf(table)))
	if err != nil {
		return err
	}
	for n, check := range checks {
		standIn.Create = append(standIn.Create, addCheck(name, fmt.Sprintf("partition rule %d: %s", n+1, check[0]), check[1]))
	}
	uniques, err := c.Query(ctx, fmt.Sprintf(partitionUniquesQuery, oidOf(table)))
	for n, unique := range uniques {
		index := fmt.Sprintf("%s %d: %s", name.Local, n+1, unique[0])
		rest, predicate := unique[1], unique[2]
		numbered := unique[3]
		// An index's own expression may be no longer than a page.
		part := pgdb.Quote(fmt.Sprint("partition ", n+1))
		standIn.Create = append(standIn.Create,
			fmt.Sprintf("ALTER TABLE %s ADD %s bigint GENERATED ALWAYS AS (%s) STORED", standIn.SQL, part, numbered),
			fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s, %s WHERE %[3]s IS NOT NULL AND %[5]s",
				pgdb.Quote(index), standIn.SQL, part, rest, predicate))
		standIn.HasFurtherUniques = true
	}
	return err
}
