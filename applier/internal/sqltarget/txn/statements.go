package txn

import (
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/connection"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
)

// Exec runs statements now. The error of one of these is from [connection.OfStatement].
func (tx *Tx) Exec(statements ...string) error {
	if err := tx.Sync(); err != nil {
		return err
	}
	for _, sql := range statements {
		err := tx.Write(tx.check(sql))
		if err != nil && tx.seq > tx.committedAfter && slices.Contains(tx.Traits().CheckNow, sql) {
			return err // it is about the rows before
		}
		if err != nil {
			return connection.OfStatement(err)
		}
	}
	return nil
}

// Enqueue adds statements after all changes so far, to be sent with them.
func (tx *Tx) Enqueue(statements ...string) { tx.batch.Add(rowbatch.Statements(statements...)...) }

// Query runs a query that sees all changes so far. Its own error is from [connection.OfStatement].
func (tx *Tx) Query(sql string) ([][]string, error) {
	if err := tx.Sync(); err != nil {
		return nil, err
	}
	rows, err := tx.Read(sql)
	if err != nil {
		return nil, connection.OfStatement(err)
	}
	return rows, nil
}

// HasRows reports whether a table, given as SQL, has a row that meets a condition.
func (tx *Tx) HasRows(table, condition string) (bool, error) {
	rows, err := tx.Query("SELECT 1 FROM " + table + " WHERE " + condition + " LIMIT 1")
	return len(rows) > 0, err
}

// CountRows counts those that meet a condition. It leaves no write in the background, so that substitutes may be counted next.
func (tx *Tx) CountRows(table, condition string) (int, error) {
	rows, err := tx.Query("SELECT count(*) FROM " + table + " WHERE " + condition)
	if err != nil {
		return 0, err
	}
	return int(sqltext.Number(rows[0][0])), nil
}

// Tentatively runs statements whose refusal must leave the transaction as it was.
func (tx *Tx) Tentatively(work func() error) error {
	if tx.DDLCommits() { // where a failed statement undoes only itself
		return work()
	}
	if err := tx.Exec("SAVEPOINT tentative"); err != nil {
		return err
	}
	refusal := work()
	end := []string{"RELEASE SAVEPOINT tentative"}
	if tx.IsRefusal(refusal) {
		end = slices.Insert(end, 0, "ROLLBACK TO SAVEPOINT tentative")
	} else if refusal != nil {
		return refusal
	}
	if err := tx.Exec(end...); err != nil {
		return err
	}
	return refusal
}

// TryExec is [Tx.Exec] for statements whose refusal must leave the transaction as it was.
func (tx *Tx) TryExec(statements ...string) error {
	return tx.Tentatively(func() error { return tx.Exec(statements...) })
}

// TryQuery is [Tx.Query] for a table that may be missing, or another user's.
func (tx *Tx) TryQuery(sql string) (rows [][]string, err error) {
	err = tx.Tentatively(func() error {
		rows, err = tx.Query(sql)
		return err
	})
	return rows, err
}

// GuardColumns fails if tables that statements have just written no longer have the columns that were found.
func (tx *Tx) GuardColumns(sums []catalog.ColumnSum) error {
	return tx.Write(tx.guards.Columns(sums, tx.seq)...)
}
