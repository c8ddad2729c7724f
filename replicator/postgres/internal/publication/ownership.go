package publication

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/stored"
)

// ChooseOwner is for a named publication that rowrelay may create. It decides, once for a position,
// whether rowrelay keeps its own publications after all, and returns the metadata that says so.
func ChooseOwner(ctx context.Context, conn pgdb.Querier, meta stored.Metadata, state replicator.State) (stored.Metadata, error) {
	ownedAs := func(name string) stored.Metadata {
		owned := meta
		owned.Publication = ""
		owned.Own = name
		return owned
	}
	if state.Position != nil {
		earlier, err := stored.ParseMetadata(state.Metadata)
		if err != nil || !earlier.OwnsPublications() {
			return meta, err
		}
		return ownedAs(earlier.Own), nil
	}
	const query = `SELECT coalesce(obj_description(oid, 'pg_publication'), '') FROM pg_publication WHERE pubname = $1`
	var comment string
	err := conn.QueryRow(ctx, query, meta.Publication).Scan(&comment)
	switch {
	case errors.Is(err, pgx.ErrNoRows) || comment == meta.Mark():
		return ownedAs(meta.Publication), nil
	case err != nil:
		return meta, fmt.Errorf("look for the publication %s: %w", meta.Publication, err)
	case stored.IsMark(comment):
		// It has only another pipeline's tables, so this one's publications are named after its slot.
		return ownedAs(""), nil
	}
	return meta, nil
}

// Drop drops the publications that bear a log's mark.
func Drop(ctx context.Context, conn *pgx.Conn, meta stored.Metadata) error {
	const query = `SELECT pubname FROM pg_publication WHERE pubname IN ($1, $2) AND obj_description(oid, 'pg_publication') = $3`
	rows, _ := conn.Query(ctx, query, meta.AllOperations(), meta.InsertsOnly(), meta.Mark())
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("look for the publications: %w", err)
	}
	for _, name := range names {
		if _, err := conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+pgdb.Quote(name)); err != nil {
			return fmt.Errorf("drop the publication %s: %w", name, err)
		}
	}
	return nil
}
