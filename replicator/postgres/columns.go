package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rowrelay/schema"
)

// Columns counts a column that the publication's list leaves out as excluded.
func (s *slicer) Columns(ctx context.Context, def *schema.Table) (names []string, err error) {
	t, err := restored(def)
	if err != nil {
		return nil, err
	}
	v := s.capture.watcher.latest.Load()
	if v == nil || v.unit[t.note.OID] == nil {
		return nil, errAltered
	}
	u := v.unit[t.note.OID]
	err = s.source.borrow(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx,
			`SELECT attnum, attname FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, u.oid)
		var number int16
		var name string
		_, err := pgx.ForEachRow(rows, []any{&number, &name}, func() error {
			noted := t.note.column(number)
			if u.origin(number) == nil && u.published.lists(number) && (noted == nil || noted.Excluded == nil) {
				names = append(names, name)
			}
			return nil
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the columns of %s: %w", def.Name, err)
	}
	return names, nil
}
