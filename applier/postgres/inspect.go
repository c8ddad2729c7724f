package postgres

import (
	"context"
	"errors"
	"fmt"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

var neededCatalogs = []string{
	"pg_attribute", "pg_class", "pg_constraint", "pg_depend", "pg_index", "pg_inherits", "pg_proc", "pg_rewrite", "pg_tablespace",
	"pg_trigger", "pg_type",
}

func (d *dialect) Inspect(ctx context.Context) (string, error) {
	c, err := d.open(ctx)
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
	defer func() { _ = c.pg.Exec(ctx, rollback).Close() }() // or a pooler would close its connection to the server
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

// writableQuery takes the default schema. The database's own tablespace, which has its catalogs, needs no right.
const writableQuery = `SELECT pg_is_in_recovery(), current_setting('transaction_read_only')::bool, n.oid IS NULL,
		has_database_privilege(current_database(), 'CREATE'), has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE'),
		(SELECT spcname FROM pg_tablespace s WHERE spcname = current_setting('default_tablespace')
			AND pg_filenode_relation(s.oid, pg_relation_filenode('pg_namespace')) IS DISTINCT FROM 'pg_namespace'::regclass
			AND NOT has_tablespace_privilege(s.oid, 'CREATE')),
		current_database(), session_user
	FROM (SELECT) AS one LEFT JOIN pg_namespace n ON n.nspname = %s`

func (c *conn) checkWritable(ctx context.Context) error {
	rows, err := c.Query(ctx, fmt.Sprintf(writableQuery, pgdb.Literal(c.traits.Namespace)))
	if err != nil {
		return err
	}
	row := rows[0]
	standby, readOnly, missing, mayAddSchema, mayAddTables := row[0] == "t", row[1] == "t", row[2] == "t", row[3] == "t", row[4] == "t"
	barredTablespace, database, login := row[5], row[6], row[7]
	place := schema.Name{Namespace: c.traits.Namespace}
	switch {
	case standby:
		return fault.Setup(errors.New("the PostgreSQL target is a standby, and so read-only"), "give the URL of the primary, or promote it")
	case readOnly:
		return c.explainReadOnly(database, login)
	case missing && !mayAddSchema:
		return fault.Setup(fmt.Errorf("the target has no schema %s, and this user may not create it", place.Namespace),
			"run: "+c.Grant(nil, sqltarget.ToCreateNamespace, place))
	case !missing && !mayAddTables:
		return fault.Setup(fmt.Errorf("this user may not create tables in the target's schema %s", place.Namespace),
			"run: "+c.Grant(nil, sqltarget.ToCreate, place))
	case barredTablespace != "":
		return fault.Setup(fmt.Errorf("this user may not create tables in the target's default_tablespace, %s", barredTablespace),
			"run: GRANT CREATE ON TABLESPACE "+pgdb.Quote(barredTablespace)+" TO "+pgdb.Quote(c.user))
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
