package mysql

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/mydb"
)

// presenceLock is, as SQL, the name of a lock that a session of this user holds for as long as it lives. While a session runs
// a trigger or a routine it counts as the DEFINER's, so that its own user can neither list it nor kill it.
func (c *conn) presenceLock(id string) string {
	user := sha256.Sum256([]byte(c.config.User))
	return fmt.Sprintf("'_rowrelay_session_%x_%s'", user[:6], id)
}

func (c *conn) Probe(ctx context.Context) (dialect.Wait, error) {
	wait, err := c.probe(ctx)
	if mydb.ErrorNumber(err) != 0 {
		return dialect.Wait{}, nil // it answers, if only to say that it is full
	}
	return wait, err
}

func (c *conn) probe(ctx context.Context) (dialect.Wait, error) {
	other, err := c.pool.Conn(ctx)
	if err != nil {
		return dialect.Wait{}, err
	}
	defer other.Close()
	rows, err := dialect.Query(ctx, other, "SELECT IS_USED_LOCK("+c.presenceLock(c.id)+"), count(*), max(state) "+
		"FROM information_schema.processlist WHERE id = "+c.id)
	if err != nil {
		return dialect.Wait{}, err
	}
	present := rows[0][0] != ""
	listed := rows[0][1] != "0"
	state := rows[0][2]
	if !present && !listed {
		return dialect.Wait{}, errors.New("the server no longer has the session")
	}
	if holder := c.evicting.Load(); holder != nil {
		return behind("the lock of an earlier session of rowrelay's", *holder), nil
	}
	return c.findLock(ctx, other, state), nil
}

func behind(lock, blocker string) dialect.Wait {
	return dialect.Wait{Lock: lock, Blocker: blocker, End: "KILL " + blocker}
}

// These give the table and the blocking session of the lock that a session waits for. They end where its id goes.
const (
	mysqlRowLock = `SELECT CONCAT(l.object_schema, '.', l.object_name), b.processlist_id FROM performance_schema.data_lock_waits w
		JOIN performance_schema.data_locks l ON l.engine_lock_id = w.requesting_engine_lock_id
		JOIN performance_schema.threads b ON b.thread_id = w.blocking_thread_id
		JOIN performance_schema.threads r ON r.thread_id = w.requesting_thread_id WHERE r.processlist_id = `
	mariaDBRowLock = `SELECT REPLACE(l.lock_table, '` + "`" + `', ''), b.trx_mysql_thread_id FROM information_schema.innodb_lock_waits w
		JOIN information_schema.innodb_locks l ON l.lock_id = w.requested_lock_id
		JOIN information_schema.innodb_trx b ON b.trx_id = w.blocking_trx_id
		JOIN information_schema.innodb_trx r ON r.trx_id = w.requesting_trx_id WHERE r.trx_mysql_thread_id = `
	// Which of several holders is in the way depends on their modes, so it names none unless there is just one.
	tableLock = `SELECT max(CONCAT(w.object_schema, '.', w.object_name)),
			IF(count(DISTINCT b.processlist_id) = 1, max(b.processlist_id), '')
		FROM performance_schema.metadata_locks w JOIN performance_schema.threads r ON r.thread_id = w.owner_thread_id
		JOIN performance_schema.metadata_locks h ON h.object_type = w.object_type AND h.object_schema = w.object_schema
			AND h.object_name = w.object_name AND h.lock_status = 'GRANTED' AND h.owner_thread_id <> w.owner_thread_id
		JOIN performance_schema.threads b ON b.thread_id = h.owner_thread_id
		WHERE w.lock_status = 'PENDING' AND w.object_type = 'TABLE' AND r.processlist_id = `
)

// findLock makes do with what the user's grants, and the server's instruments, show.
func (c *conn) findLock(ctx context.Context, other *sql.Conn, state string) dialect.Wait {
	rowLock := mysqlRowLock
	grant := "SELECT ON performance_schema.*"
	if c.types.MariaDB {
		rowLock = mariaDBRowLock
		grant = "PROCESS ON *.*"
	}
	var wait dialect.Wait
	rows, err := dialect.Query(ctx, other, rowLock+c.id)
	if len(rows) > 0 {
		return behind("a lock on a row of table "+rows[0][0], rows[0][1])
	}
	if c.Classify(err) == dialect.Denied {
		wait.Hint = "to see here which session holds a row that it may wait for, run: GRANT " + grant + " TO " + c.account
	}
	rows, _ = dialect.Query(ctx, other, tableLock+c.id)
	if len(rows) > 0 && rows[0][0] != "" {
		return behind("a lock on table "+rows[0][0], rows[0][1])
	}
	if what, waits := strings.CutPrefix(state, "Waiting for "); waits {
		return dialect.Wait{Lock: "a " + what, Hint: "look for its holder with SHOW PROCESSLIST"}
	}
	return wait
}
