// Package mysql is the MySQL and MariaDB target. docs/targets.md says what it gets.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/mysql/mytypes"
	"rowrelay/internal/connlimit"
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
	config.MultiStatements = true
	config.ClientFoundRows = true
	return sqltarget.New(&server{config, options.Names}, options)
}

type server struct {
	config *driver.Config
	names  applier.Names
}

type conn struct {
	dialect.Standard
	*server
	pool    *sql.DB
	session *sql.Conn
	traits  dialect.Traits
	types   mytypes.Target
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

// These are the optional parts of the contract that it has.
var _ interface {
	applier.Limited
	dialect.DDLCommitter
	dialect.Deadlocker
	dialect.TriggerFinder
	dialect.SettingsChecker
	dialect.Collator
} = (*conn)(nil)

func (s *server) Open(ctx context.Context) (dialect.Conn, error) { return s.open(ctx) }

func (s *server) open(ctx context.Context) (*conn, error) {
	pool, err := mydb.Open(ctx, s.config)
	if err != nil {
		return nil, err
	}
	c := &conn{server: s, pool: pool}
	c.session, err = pool.Conn(ctx)
	if err != nil {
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
	types := mytypes.Target{
		MariaDB: strings.Contains(facts[0], "MariaDB"), Version: major*10000 + minor*100 + patch,
		FoldsTableNames: c.variables["lower_case_table_names"] != "0", Collations: map[string]bool{},
	}
	types.InnoDB = c.variables.innoDB(types.MariaDB)
	if err := c.seeLatestCatalog(ctx, types.MariaDB); err != nil {
		return err
	}
	at := strings.LastIndexByte(facts[2], '@')
	c.id = facts[1]
	c.account = quoteString(facts[2][:at]) + "@" + quoteString(facts[2][at+1:])
	c.onDatabases, err = mydb.ReadDatabaseGrants(ctx, c.session)
	if err != nil {
		return err
	}
	c.writer = writer{
		conn: c.session, maxPacket: c.variables.number("max_allowed_packet"), mayLoad: c.variables.isOn("local_infile"),
		deprecatesValues: !types.MariaDB && types.Version >= 80020,
	}
	rows, err = c.Query(ctx, types.CollationsQuery())
	if err != nil {
		return err
	}
	for _, row := range rows {
		types.Collations[row[0]] = true
	}
	c.types = types
	c.traits = dialect.Traits{
		// A TIMESTAMP may be NOT NULL by default.
		Syntax:    layout.Syntax{Types: types, TableOptions: " ENGINE=InnoDB ROW_FORMAT=DYNAMIC", Nullable: " NULL"},
		Namespace: types.Name(cmp.Or(c.names.Default, c.config.DBName)), ShortText: "varbinary(255)", LongText: "longblob",
		RequiresKeys: c.variables.requireKeys(), WritesNeedKeys: c.variables.inGroup(), Lineage: mydb.Lineage,
		Snapshot: []string{
			"SET character_set_results = NULL",
			"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
			"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
		},
	}
	return nil
}

func (s *server) Inspect(ctx context.Context) (string, error) {
	c, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	defer c.Close()
	// The server checks rights when it prepares a statement, before it looks for the table.
	table := schema.Name{Namespace: c.traits.Namespace, Local: naming.CheckpointsTable}
	forms := []string{
		"CREATE TABLE IF NOT EXISTS %s (seq int)",
		"SELECT seq FROM %s", "INSERT INTO %s (seq) VALUES (0)", "UPDATE %s SET seq = 0", "DELETE FROM %s",
	}
	for _, form := range forms {
		err := c.prepare(ctx, fmt.Sprintf(form, mydb.QuoteName(table)))
		if c.Classify(err) == dialect.Denied {
			cause := fmt.Errorf("this user may not create and write tables in the target's database %s: %w", table.Namespace, err)
			return "", fault.Setup(cause, "run: "+c.Grant(err, dialect.ToCreate, table))
		}
		if err != nil && mydb.ErrorNumber(err) == 0 {
			return "", err
		}
	}
	return mydb.Identity(ctx, c.session)
}

func (c *conn) Traits() *dialect.Traits { return &c.traits }

func (c *conn) Close() {
	_ = c.session.Close()
	_ = c.pool.Close()
}

// Literal is for the bookkeeping, whose columns are binary.
func (c *conn) Literal(text string) string { return "_binary" + quoteString(text) }

func quoteString(text string) string {
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
}

// isTable is the condition that a row of information_schema is about a table.
func isTable(table schema.Name) string {
	return "table_schema = " + quoteString(table.Namespace) + " AND table_name = " + quoteString(table.Local)
}

func (c *conn) Demand(ctx context.Context) (connlimit.Demand, error) {
	return mydb.TargetDemand(ctx, c.session)
}

func (c *conn) Query(ctx context.Context, query string) ([][]string, error) {
	return dialect.Query(ctx, c.session, query)
}

func (c *conn) Scan(ctx context.Context, query string, emit func([]schema.Value) error) error {
	return dialect.Scan(ctx, c.session, query, emit)
}

// Idle ends the transaction that any query begins, whose locks would hold up a restore.
func (c *conn) Idle(ctx context.Context) error {
	_, err := c.session.ExecContext(ctx, "ROLLBACK")
	return err
}

func (c *conn) Grant(_ error, _ dialect.Right, table schema.Name) string {
	return c.grantOn(table.Namespace, "SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP")
}

func (c *conn) grantOn(database string, privileges ...string) string {
	return "GRANT " + c.onDatabases.Adding(database, privileges...) + " TO " + c.account
}
