package mysql

import (
	"context"
	"fmt"

	"rowrelay/internal/lineage"
	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

// Lineage implements [replicator.Source].
func (s *source) Lineage(ctx context.Context) (lineage.View, error) {
	lent, giveBack, err := s.borrow(ctx)
	if err != nil {
		return lineage.View{}, err
	}
	defer giveBack()
	rows, err := lent.Query(ctx, "SELECT "+mydb.Lineage.ServerSQL+", @@lower_case_table_names")
	if err != nil {
		return lineage.View{}, fmt.Errorf("ask the source which server it is: %w", err)
	}
	view := lineage.View{Server: mydb.Lineage.Server(rows[0][0]), Folds: rows[0][1] != "0", AllowsLocalTarget: true}
	filter := s.options.Filter
	filter.FoldsTables = view.Folds
	view.Selects = func(name schema.Name) bool { return filter.Selects(name, s.config.DBName) }
	view.IsReplica, err = lent.IsReplica(ctx)
	if err == nil {
		err = readFeeds(ctx, lent, &view)
	}
	if err != nil {
		return lineage.View{}, fmt.Errorf("look for what writes to the source: %w", err)
	}
	return view, nil
}

func bookkeepingIn(database string) string {
	return mydb.QuoteName(schema.Name{Namespace: database, Local: lineage.Bookkeeping})
}

func readFeeds(ctx context.Context, s *server.Server, view *lineage.View) error {
	databases, err := s.Query(ctx, "SELECT TABLE_SCHEMA FROM information_schema.TABLES WHERE TABLE_NAME = ?", lineage.Bookkeeping)
	if err != nil {
		return err
	}
	for _, database := range databases {
		// It waits little for a table that is being restored, since the capture may need the session.
		const brief = "/*M! SET STATEMENT lock_wait_timeout = 1 FOR */ SELECT /*+ SET_VAR(lock_wait_timeout = 1) */"
		rows, err := s.Query(ctx, brief+" state FROM "+bookkeepingIn(database[0])+" WHERE log = ?", lineage.Log)
		if err != nil && !mydb.IsMissing(err) && !mydb.IsReadDenied(err) {
			return err
		}
		for _, row := range rows {
			view.Add(lineage.Decode(database[0], row[0]))
		}
	}
	return nil
}

// Untraced implements [replicator.Source]. The bookkeeping is hidden from a user who was granted single tables.
func (s *source) Untraced(ctx context.Context) (map[schema.Name]string, error) {
	lent, giveBack, err := s.borrow(ctx)
	if err != nil {
		return nil, err
	}
	defer giveBack()
	isHidden := func(database string) bool {
		_, err := lent.Query(ctx, "SELECT state FROM "+bookkeepingIn(database)+" LIMIT 0")
		return mydb.IsError(err, mydb.ErrTableDenied, mydb.ErrColumnDenied)
	}
	// Reading all comments is slow, but not for a user who sees few tables.
	if !isHidden(s.config.DBName) {
		return nil, nil
	}
	rows, err := lent.Query(ctx, `SELECT TABLE_SCHEMA, TABLE_NAME, CURRENT_USER()
		FROM information_schema.TABLES WHERE TABLE_COMMENT LIKE ?`, "%"+lineage.Mark+"%")
	untraced := map[schema.Name]string{}
	for _, row := range rows {
		name := schema.Name{Namespace: row[0], Local: row[1]}
		if isHidden(name.Namespace) {
			untraced[name] = "GRANT SELECT ON " + bookkeepingIn(name.Namespace) + " TO " + mydb.QuoteAccount(row[2])
		}
	}
	return untraced, err
}
