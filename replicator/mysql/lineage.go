package mysql

import (
	"context"
	"fmt"
	"strings"

	"rowrelay/internal/lineage"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// borrow returns the running capture's connections, since a user may have few, or else new ones.
func (s *source) borrow(ctx context.Context) (lent *server, giveBack func(), err error) {
	if running := s.running.Load(); running != nil {
		return running, func() {}, nil
	}
	lent, err = connect(ctx, s.config)
	if err != nil {
		return nil, nil, err
	}
	return lent, lent.close, nil
}

// Lineage implements [replicator.Source].
func (s *source) Lineage(ctx context.Context) (lineage.View, error) {
	server, giveBack, err := s.borrow(ctx)
	if err != nil {
		return lineage.View{}, err
	}
	defer giveBack()
	rows, err := server.query(ctx, "SELECT "+mydb.Lineage.ServerSQL+", @@lower_case_table_names")
	if err != nil {
		return lineage.View{}, fmt.Errorf("ask the source which server it is: %w", err)
	}
	view := lineage.View{Server: mydb.Lineage.Server(rows[0][0]), Folds: rows[0][1] != "0", AllowsLocalTarget: true}
	filter := s.options.Filter
	filter.FoldsTables = view.Folds
	view.Selects = func(name schema.Name) bool { return filter.Selects(name, s.config.DBName) }
	view.IsReplica, err = server.isReplica(ctx)
	if err == nil {
		err = server.readFeeds(ctx, &view)
	}
	if err != nil {
		return lineage.View{}, fmt.Errorf("look for what writes to the source: %w", err)
	}
	return view, nil
}

func (s *server) readFeeds(ctx context.Context, view *lineage.View) error {
	databases, err := s.query(ctx, "SELECT TABLE_SCHEMA FROM information_schema.TABLES WHERE TABLE_NAME = ?", lineage.Bookkeeping)
	if err != nil {
		return err
	}
	for _, database := range databases {
		ledger := mydb.QuoteName(schema.Name{Namespace: database[0], Local: lineage.Bookkeeping})
		// It waits little for a ledger that is being restored, since the capture may need the session.
		const brief = "/*M! SET STATEMENT lock_wait_timeout = 1 FOR */ SELECT /*+ SET_VAR(lock_wait_timeout = 1) */"
		rows, err := s.query(ctx, brief+" state FROM "+ledger+" WHERE log = ?", lineage.Log)
		if err != nil && !isError(err, errNoTable, errNoDatabase, errDatabaseDenied, errTableDenied, errColumnDenied) {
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
	server, giveBack, err := s.borrow(ctx)
	if err != nil {
		return nil, err
	}
	defer giveBack()
	ledger := func(database string) string {
		return mydb.QuoteName(schema.Name{Namespace: database, Local: lineage.Bookkeeping})
	}
	isHidden := func(database string) bool {
		_, err := server.query(ctx, "SELECT state FROM "+ledger(database)+" LIMIT 0")
		return isError(err, errTableDenied, errColumnDenied)
	}
	// Reading all comments is slow, but not for a user who sees few tables.
	if !isHidden(s.config.DBName) {
		return nil, nil
	}
	rows, err := server.query(ctx, `SELECT TABLE_SCHEMA, TABLE_NAME, CURRENT_USER()
		FROM information_schema.TABLES WHERE TABLE_COMMENT LIKE ?`, "%"+lineage.Mark+"%")
	untraced := map[schema.Name]string{}
	for _, row := range rows {
		if isHidden(row[0]) {
			at := strings.LastIndexByte(row[2], '@')
			account := mydb.Quote(row[2][:at]) + "@" + mydb.Quote(row[2][at+1:])
			untraced[schema.Name{Namespace: row[0], Local: row[1]}] = "GRANT SELECT ON " + ledger(row[0]) + " TO " + account
		}
	}
	return untraced, err
}
