package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

// blindPause is the least time between the copies of a table whose changes nothing counts, unless somebody waits.
const blindPause = time.Minute

const copiedBlindly = "copied again for each wait, and up to once a minute"

// counts are the statistics of the changes that the stream leaves out.
type counts struct {
	taken time.Time
	// byTable differs after any such change, and after the statistics were reset or lost.
	byTable map[uint32]string
	// blind are the tables whose changes nothing counts. Each reading of theirs differs from the last.
	blind     map[uint32]bool
	untracked bool
}

// countsSQL takes each member with its unit, and whether its inserts, updates and deletes count.
// A crash empties unlogged partitions, and also resets the statistics.
const countsSQL = `
	SELECT unit, concat_ws(' ', sum(pg_stat_get_tuples_inserted(member) * inserts::int + pg_stat_get_tuples_updated(member) * updates::int
			+ pg_stat_get_tuples_deleted(member) * deletes::int),
		extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()),
		extract(epoch FROM pg_stat_get_db_stat_reset_time(` + pgdb.DatabaseOID + `))),
		NOT current_setting('track_counts')::bool
	FROM unnest($1::oid[], $2::oid[], $3::bool[], $4::bool[], $5::bool[]) t (unit, member, inserts, updates, deletes) GROUP BY unit`

func countUnpublished(ctx context.Context, conn *pgx.Conn, cat *catalog) (*counts, error) {
	counted := &counts{taken: time.Now(), byTable: map[uint32]string{}, blind: map[uint32]bool{}}
	var units, members []uint32
	var inserts, updates, deletes []bool
	for _, u := range cat.units {
		if u.published.ID == "" || !u.published.partial() {
			continue
		}
		for _, member := range u.members {
			units, members = append(units, u.oid), append(members, member.oid)
			inserts = append(inserts, member.unlogged || !u.published.Insert)
			updates = append(updates, member.unlogged || !u.published.Update)
			deletes = append(deletes, member.unlogged || !u.published.Delete)
		}
	}
	if units == nil {
		return counted, nil
	}
	rows, _ := conn.Query(ctx, countsSQL, units, members, inserts, updates, deletes)
	var oid uint32
	var count string
	_, err := pgx.ForEachRow(rows, []any{&oid, &count, &counted.untracked}, func() error {
		counted.byTable[oid] = count
		if counted.untracked || slices.ContainsFunc(cat.unit[oid].members, (*class).isForeign) {
			counted.blind[oid], counted.byTable[oid] = true, fmt.Sprint("unknown at ", counted.taken.UnixNano())
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the source's statistics: %w", err)
	}
	return counted, nil
}

// pause is the least time between two copies of a table that nobody waits for.
func (c *counts) pause(table uint32) time.Duration {
	if c.blind[table] {
		return blindPause
	}
	return recopyPause
}

func (c *counts) reason(table uint32) string {
	if c.blind[table] {
		return "it may have changes that are neither published nor counted"
	}
	return "its statistics show changes that are not published"
}
