package publication

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/catalog"
)

// Counts are one reading of the statistics of the changes that the stream leaves out.
type Counts struct {
	Taken time.Time
	// ByTable has the tables that aren't published whole, by OID.
	ByTable map[uint32]Count
	// untracked says that track_counts is off.
	untracked bool
}

// Count is a table's.
type Count struct {
	// Value differs after any unpublished change, and after the statistics were reset or lost.
	Value string
	// Blind says that nothing counts the table's changes. Each of its values then differs from the last.
	Blind bool
}

// Reason says why a table whose count has changed is copied again.
func (c Count) Reason() string {
	if c.Blind {
		return "it may have changes that are neither published nor counted"
	}
	return "its statistics show changes that are not published"
}

// countsQuery takes each member with its table, and whether its inserts, updates and deletes count.
// A crash empties unlogged partitions, and also resets the statistics.
const countsQuery = `
	SELECT root, concat_ws(' ',
			sum(pg_stat_get_tuples_inserted(member) * inserts::int + pg_stat_get_tuples_updated(member) * updates::int
				+ pg_stat_get_tuples_deleted(member) * deletes::int),
			extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()),
			extract(epoch FROM pg_stat_get_db_stat_reset_time(` + pgdb.DatabaseOID + `))),
		NOT current_setting('track_counts')::bool
	FROM unnest($1::oid[], $2::oid[], $3::bool[], $4::bool[], $5::bool[]) t (root, member, inserts, updates, deletes) GROUP BY root`

// ReadCounts reads those of a catalog's tables.
func ReadCounts(ctx context.Context, conn *pgx.Conn, cat *catalog.Catalog) (*Counts, error) {
	counts := &Counts{Taken: time.Now(), ByTable: map[uint32]Count{}}
	var tables, members []uint32
	var inserts, updates, deletes []bool
	for _, t := range cat.Tables {
		if !t.IsPublished() || !t.Published.IsPartial() {
			continue
		}
		for _, member := range t.Members {
			tables = append(tables, t.OID)
			members = append(members, member.OID)
			inserts = append(inserts, member.Unlogged || !t.Published.Insert)
			updates = append(updates, member.Unlogged || !t.Published.Update)
			deletes = append(deletes, member.Unlogged || !t.Published.Delete)
		}
	}
	if tables == nil {
		return counts, nil
	}
	var oid uint32
	var value string
	rows, _ := conn.Query(ctx, countsQuery, tables, members, inserts, updates, deletes)
	_, err := pgx.ForEachRow(rows, []any{&oid, &value, &counts.untracked}, func() error {
		count := Count{Value: value}
		if counts.untracked || slices.ContainsFunc(cat.Table(oid).Members, (*catalog.Class).IsForeign) {
			count = Count{Value: fmt.Sprint("unknown at ", counts.Taken.UnixNano()), Blind: true}
		}
		counts.ByTable[oid] = count
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the source's statistics: %w", err)
	}
	return counts, nil
}
