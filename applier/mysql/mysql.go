// Package mysql is the MySQL and MariaDB target. docs/targets.md says what it gets.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// New returns the target at a mysql:// URL.
func New(options applier.DatabaseOptions) (applier.Database, error) {
	config, err := mydb.Parse(options.URL)
	if err != nil {
		return nil, err
	}
	config.MultiStatements, config.ClientFoundRows = true, true
	return sqltarget.New(&dialect{config, options.Names}, options)
}

type dialect struct {
	config *driver.Config
	names  applier.Names
}

type conn struct {
	*dialect
	pool    *sql.DB
	session *sql.Conn
	traits  sqltarget.Traits
	id      string
	// variables are as the session found them.
	variables variables
	// account is the user as GRANT names it.
	account string
	// onDatabases is what a printed GRANT must keep.
	onDatabases mydb.DatabaseGrants
	// hidesIDs says that the user may not read InnoDB's ids of tables.
	hidesIDs bool
	// grants are the lines of SHOW GRANTS, once they have been read.
	grants []string
	// foreignKeys are pairs of child and parent, read once, since MariaDB opens every table for them.
	foreignKeys [][2]schema.Name
	// evicting is the earlier session that Lock waits for, since it can't be killed for now.
	evicting atomic.Pointer[string]
	writer
}

func (d *dialect) Open(ctx context.Context) (sqltarget.Conn, error) { return d.open(ctx) }

func (d *dialect) open(ctx context.Context) (*conn, error) {
	pool, err := mydb.Open(ctx, d.config)
	if err != nil {
		return nil, err
	}
	c := &conn{dialect: d, pool: pool}
	if c.session, err = pool.Conn(ctx); err != nil {
		_ = pool.Close()
		return nil, err
	}
	pool.SetMaxIdleConns(0) // a probe is a new connection
	if err := c.learn(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) learn(ctx context.Context) error {
	if err := c.pinVariables(ctx); err != nil {
		return err
	}
	rows, err := c.Query(ctx, "SELECT VERSION(), CONNECTION_ID(), CURRENT_USER()")
	if err != nil {
		return err
	}
	facts := rows[0]
	var major, minor, patch int
	_, _ = fmt.Sscanf(facts[0], "%d.%d.%d", &major, &minor, &patch)
	types := typemap.Target{
		Engine: typemap.MySQL, Version: major*10000 + minor*100 + patch,
		FoldsTableNames: c.variables["lower_case_table_names"] != "0", Collations: map[string]bool{},
	}
	if strings.Contains(facts[0], "MariaDB") {
		types.Engine = typemap.MariaDB
	}
	types.InnoDB = c.variables.innoDB(types.Engine)
	if err := c.seeLatestCatalog(ctx, types.Engine); err != nil {
		return err
	}
	at := strings.LastIndexByte(facts[2], '@')
	c.id, c.account = facts[1], quoteString(facts[2][:at])+"@"+quoteString(facts[2][at+1:])
	c.onDatabases, err = mydb.ReadDatabaseGrants(ctx, c.session)
	if err != nil {
		return err
	}
	c.writer = writer{
		conn: c.session, maxPacket: c.variables.number("max_allowed_packet"), mayLoad: c.variables.isOn("local_infile"),
		deprecatesValues: types.Engine == typemap.MySQL && types.Version >= 80020,
	}
	if rows, err = c.Query(ctx, types.CollationsQuery()); err != nil {
		return err
	}
	for _, row := range rows {
		types.Collations[row[0]] = true
	}
	c.traits = sqltarget.Traits{
		Types: types, Namespace: types.Name(cmp.Or(c.names.Default, c.config.DBName)),
		ShortText: "varbinary(255)", LongText: "longblob", TableOptions: " ENGINE=InnoDB ROW_FORMAT=DYNAMIC",
		RequiresKeys: c.variables.requireKeys(), WritesNeedKeys: c.variables.inGroup(),
		Snapshot: []string{"SET character_set_results = NULL", "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"},
	}
	return nil
}

func (d *dialect) Inspect(ctx context.Context) (string, error) {
	c, err := d.open(ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	// The server checks rights when it prepares a statement, before it looks for the table.
	place := schema.Name{Namespace: c.traits.Namespace, Local: "_rowrelay_checkpoints"}
	for _, form := range []string{"CREATE TABLE IF NOT EXISTS %s (seq int)", "SELECT seq FROM %s", "INSERT INTO %s (seq) VALUES (0)", "UPDATE %s SET seq = 0", "DELETE FROM %s"} {
		statement, err := c.session.PrepareContext(ctx, fmt.Sprintf(form, mydb.QuoteName(place)))
		switch {
		case err == nil:
			_ = statement.Close()
		case c.Classify(err) == sqltarget.Denied:
			return "", fault.Setup(fmt.Errorf("this user may not create and write tables in the target's database %s: %w", place.Namespace, err),
				"run: "+c.Grant(err, sqltarget.ToCreate, place))
		case mydb.ErrorNumber(err) == 0:
			return "", err
		}
	}
	return mydb.Identity(ctx, c.session)
}

func (c *conn) Traits() *sqltarget.Traits { return &c.traits }

func (c *conn) Close() {
	_ = c.session.Close()
	_ = c.pool.Close()
}

// Literal is for the bookkeeping, whose columns are binary.
func (c *conn) Literal(text string) string { return "_binary" + quoteString(text) }

func quoteString(text string) string {
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
}

func (c *conn) Query(ctx context.Context, query string) ([][]string, error) {
	return sqltarget.Query(ctx, c.session, query)
}

func (c *conn) Scan(ctx context.Context, query string, emit func([]schema.Value) error) error {
	return sqltarget.Scan(ctx, c.session, query, emit)
}

// Lock takes a named lock. A session lets go of it only once its transaction, or
// its DDL, has ended.
func (c *conn) Lock(ctx context.Context, name string) error {
	if _, err := c.session.ExecContext(ctx, "DO GET_LOCK("+c.badge(c.id)+", 0)"); err != nil {
		return err
	}
	defer c.evicting.Store(nil)
	for wait := "0"; ; wait = "1" {
		rows, err := c.Query(ctx, "SELECT GET_LOCK("+quoteString(name)+", "+wait+"), IS_USED_LOCK("+quoteString(name)+")")
		if err != nil || rows[0][0] == "1" {
			return err
		}
		if holder := rows[0][1]; holder != "" {
			err = c.evict(ctx, holder, name)
		}
		if err != nil {
			return err
		}
	}
}

// evict tries to end the holder of a lock.
func (c *conn) evict(ctx context.Context, holder, lock string) error {
	const hasEnded, notOwner = 1094, 1095
	_, err := c.session.ExecContext(ctx, "KILL "+holder)
	if mydb.ErrorNumber(err) == hasEnded {
		return nil
	}
	if mydb.ErrorNumber(err) != notOwner {
		return err
	}
	rows, err := c.Query(ctx, "SELECT IS_USED_LOCK("+c.badge(holder)+"), IS_USED_LOCK("+quoteString(lock)+")")
	if err != nil {
		return err
	}
	if rows[0][0] == "" && rows[0][1] == holder {
		cause := errors.New("a session of another user still writes this pipeline's tables")
		return fault.Setup(cause, "give every node the same user, and run: KILL "+holder)
	}
	c.evicting.Store(&holder)
	return nil
}

func (c *conn) Unlock(ctx context.Context, name string) error {
	_, err := c.session.ExecContext(ctx, "DO RELEASE_LOCK("+quoteString(name)+")")
	return err
}

// Rest ends the transaction that any query begins, whose locks would hold up a restore.
func (c *conn) Rest(ctx context.Context) error {
	_, err := c.session.ExecContext(ctx, "ROLLBACK")
	return err
}

func (c *conn) Grant(_ error, _ sqltarget.Right, table schema.Name) string {
	return c.grantOn(table.Namespace, "SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP")
}

func (c *conn) grantOn(database string, privileges ...string) string {
	return "GRANT " + c.onDatabases.Adding(database, privileges...) + " TO " + c.account
}
