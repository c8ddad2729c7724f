package postgres

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

var neededCatalogs = []string{
	"pg_attribute", "pg_class", "pg_constraint", "pg_depend", "pg_index", "pg_inherits", "pg_proc", "pg_rewrite", "pg_tablespace",
	"pg_trigger", "pg_type",
}

func (s *server) Inspect(ctx context.Context) (string, error) {
	c, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	if err := c.checkPool(ctx); err != nil {
		return "", err
	}
	if err := c.session.Start(ctx); err != nil {
		return "", err
	}
	defer func() { _ = c.pg.Exec(ctx, rowbatch.Rollback).Close() }() // or a pooler would close its connection to the server
	if err := pgdb.RequireCatalogs(ctx, c.pg, neededCatalogs...); err != nil {
		return "", err
	}
	if err := c.checkWritable(ctx); err != nil {
		return "", err
	}
	return pgdb.Identity(ctx, c.session.Conn)
}

// checkPool finds a pool in session mode that has no room for what reads beside the session that writes.
func (c *conn) checkPool(ctx context.Context) error {
	if !c.session.Pooled {
		return nil
	}
	second, err := pgdb.ConnectTarget(ctx, c.config)
	if errors.Is(err, pgdb.ErrPoolIsFull) {
		return fault.Setup(err, "rowrelay needs two, so raise PgBouncer's pool_size for this database, or set its pool_mode to transaction")
	}
	if err != nil {
		return err
	}
	return second.Close(ctx)
}

// writableQuery gives what keeps the user from writing anywhere. The database's own tablespace, which has its catalogs, needs no right.
const writableQuery = `SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool,
		(SELECT spcname FROM pg_tablespace s WHERE spcname = current_setting('default_tablespace')
			AND pg_filenode_relation(s.oid, pg_relation_filenode('pg_namespace')) IS DISTINCT FROM 'pg_namespace'::regclass
			AND NOT has_tablespace_privilege(s.oid, 'CREATE')),
		current_database(), session_user`

func (c *conn) checkWritable(ctx context.Context) error {
	rows, err := c.Query(ctx, writableQuery)
	if err != nil {
		return err
	}
	row := rows[0]
	if standby := row[0] == "t"; standby {
		return fault.Setup(errors.New("the PostgreSQL target is a standby, and so read-only"), "give the URL of the primary, or promote it")
	}
	if readOnly := row[1] == "t"; readOnly {
		database, login := row[3], row[4]
		return c.explainReadOnly(database, login)
	}
	if err := c.checkCreate(ctx, schema.Name{Namespace: c.traits.Namespace}); err != nil {
		return err
	}
	if barred := row[2]; barred != "" {
		return fault.Setup(fmt.Errorf("this user may not create tables in the target's default_tablespace, %s", barred),
			"run: GRANT CREATE ON TABLESPACE "+pgdb.Quote(barred)+" TO "+pgdb.Quote(c.user))
	}
	return nil
}

// explainReadOnly gives a cure that works from a session that is read-only too, and wins over any other place of the setting but the URL.
func (c *conn) explainReadOnly(database, login string) error {
	cause := errors.New("the PostgreSQL target is read-only, since default_transaction_read_only is on")
	cure := "to let this user write"
	if c.session.Pooled {
		cure += " once the pooler has reconnected (PgBouncer's RECONNECT)"
	}
	return fault.Setup(cause, cure+", run: SET default_transaction_read_only = off; SET transaction_read_only = off; ALTER ROLE "+
		pgdb.Quote(login)+" IN DATABASE "+pgdb.Quote(database)+" SET default_transaction_read_only = off")
}
