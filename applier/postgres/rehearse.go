package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// oidOf is a table's oid as SQL, or NULL. Unlike a cast, it needs no right to the schema.
func oidOf(table schema.Name) string {
	return "(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = " +
		pgdb.Literal(table.Namespace) + " AND relname = " + pgdb.Literal(table.Local) + ")"
}

// CheckRight asks the catalog. Whoever creates a table may also alter it and drop it.
func (c *conn) CheckRight(ctx context.Context, right sqltarget.Right, table schema.Name) error {
	switch right {
	case sqltarget.ToCreate:
		return c.checkCreate(ctx, table)
	case sqltarget.ToWrite:
		return c.checkWrite(ctx, table)
	}
	rows, err := c.Query(ctx, "SELECT 1 FROM pg_class WHERE oid = "+oidOf(table)+" AND NOT pg_has_role(relowner, 'USAGE')")
	if len(rows) == 0 {
		return err
	}
	cause := fmt.Errorf("table %s in the target must be altered, which only its owner may do", table)
	return fault.Setup(cause, "run: "+c.Grant(nil, sqltarget.ToAlter, table))
}

func (c *conn) checkCreate(ctx context.Context, table schema.Name) error {
	rows, err := c.Query(ctx, `SELECT n.oid IS NULL, has_database_privilege(current_database(), 'CREATE'),
		has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE')
		FROM (SELECT) one LEFT JOIN pg_namespace n ON n.nspname = `+pgdb.Literal(table.Namespace))
	if err != nil {
		return err
	}
	missing, mayAddSchema, mayAddTables := rows[0][0] == "t", rows[0][1] == "t", rows[0][2] == "t"
	switch {
	case missing && !mayAddSchema:
		cause := fmt.Errorf("the target has no schema %s, and this user may not create it", table.Namespace)
		return fault.Setup(cause, "run: "+c.Grant(nil, sqltarget.ToCreateNamespace, table))
	case !missing && !mayAddTables:
		cause := fmt.Errorf("this user may not create tables in the target's schema %s", table.Namespace)
		return fault.Setup(cause, "run: "+c.Grant(nil, sqltarget.ToCreate, table))
	}
	return nil
}

// writeQuery gives what keeps the user from writing a table. A right to each column is as good as one to the table.
const writeQuery = `SELECT NOT has_schema_privilege(relnamespace, 'USAGE'),
	(SELECT string_agg(kind, ', ') FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS kind
		WHERE CASE WHEN kind = 'DELETE' THEN NOT has_table_privilege(c.oid, kind) ELSE EXISTS (SELECT FROM pg_attribute
			WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND NOT has_column_privilege(c.oid, attnum, kind)) END),
	row_security_active(c.oid)
	FROM pg_class c WHERE oid = `

func (c *conn) checkWrite(ctx context.Context, table schema.Name) error {
	rows, err := c.Query(ctx, writeQuery+oidOf(table))
	if len(rows) == 0 {
		return err
	}
	user := pgdb.Quote(c.user)
	var causes, cures []string
	if rows[0][0] == "t" {
		causes = append(causes, "lacks USAGE on its schema")
		cures = append(cures, "GRANT USAGE ON SCHEMA "+pgdb.Quote(table.Namespace)+" TO "+user)
	}
	if lacking := rows[0][1]; lacking != "" {
		causes, cures = append(causes, "lacks "+lacking+" on it"), append(cures, c.Grant(nil, sqltarget.ToWrite, table))
	}
	if rows[0][2] == "t" {
		causes, cures = append(causes, "is subject to its row-level security"), append(cures, "ALTER ROLE "+user+" BYPASSRLS")
	}
	if causes == nil {
		return c.checkIdentity(ctx, table)
	}
	cause := fmt.Errorf("this user may not write table %s in the target: it %s", table, strings.Join(causes, ", and "))
	return fault.Setup(cause, "run: "+strings.Join(cures, "; "))
}

func (c *conn) TryCreate(ctx context.Context, l *sqltarget.Layout) error {
	if err := c.EnsureNamespace(ctx, l.Name.Namespace); err != nil {
		return err
	}
	for _, statement := range c.Create(l) {
		if err := c.Write(ctx, []*sqltarget.Write{{SQL: statement}}); err != nil {
			return err
		}
	}
	return nil
}

// columnRulesQuery gives each column's name, whether it is NOT NULL, whether DROP NOT NULL would cure that, whether it has
// a default, and the sequences of that default which the user may not use.
const columnRulesQuery = `SELECT attname, attnotnull OR typnotnull,
	NOT typnotnull AND attidentity = '' AND NOT EXISTS (SELECT FROM pg_index
		WHERE indrelid = attrelid AND (indisprimary OR indisreplident) AND attnum = ANY (indkey)),
	atthasdef OR attidentity <> '' OR typdefaultbin IS NOT NULL,
	(SELECT string_agg(format('%I.%I', nspname, relname), ', ') FROM pg_attrdef d
		JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
		JOIN pg_class s ON s.oid = refobjid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE adrelid = attrelid AND adnum = attnum AND CASE WHEN relkind = 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END)
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attnum > 0 AND NOT attisdropped AND attrelid = `

// beforeInsert are the bits of tgtype for a trigger that fires for each row, before an insert.
const beforeInsert = "7"

func (c *conn) Rules(ctx context.Context, table schema.Name) (*sqltarget.Rules, error) {
	oid := oidOf(table)
	facts, err := c.Query(ctx, "SELECT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = "+oid+" AND ev_type = '3' AND is_instead) "+
		"OR EXISTS (SELECT FROM pg_trigger WHERE tgenabled <> 'D' AND tgtype & "+beforeInsert+" = "+beforeInsert+
		" AND (tgrelid = "+oid+" OR tgrelid IN (SELECT relid FROM pg_partition_tree("+oid+"))))")
	if err != nil {
		return nil, err
	}
	rows, err := c.Query(ctx, columnRulesQuery+oid)
	triggered := facts[0][0] == "t"
	rules := &sqltarget.Rules{Columns: map[string]sqltarget.ColumnRule{}, Triggered: triggered, TriggerFills: triggered}
	for _, row := range rows {
		alter := "ALTER TABLE " + pgdb.QuoteName(table) + " ALTER " + pgdb.Quote(row[0])
		rule := sqltarget.ColumnRule{NotNull: row[1] == "t", Filled: row[3] == "t"}
		rule.Retype = func(to string) string { return alter + " TYPE " + to }
		if row[2] == "t" {
			rule.AllowNull = alter + " DROP NOT NULL"
		}
		if sequences := row[4]; sequences != "" {
			rule.GrantDefault = "GRANT USAGE ON SEQUENCE " + sequences + " TO " + pgdb.Quote(c.user)
		}
		rules.Columns[row[0]] = rule
	}
	return rules, err
}

// StandIn needs no right to temporary tables. It has no defaults, since a rollback wouldn't undo what they take from
// a sequence, and so it lacks the user's own columns, with the constraints on them.
func (c *conn) StandIn(ctx context.Context, l *sqltarget.Layout, found *sqltarget.Found, name schema.Name) (*sqltarget.StandIn, error) {
	standIn := &sqltarget.StandIn{SQL: pgdb.QuoteName(name)}
	schemas, err := c.Query(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+pgdb.Literal(name.Namespace))
	if err != nil {
		return nil, err
	}
	if len(schemas) == 0 {
		standIn.Create = []string{"CREATE SCHEMA IF NOT EXISTS " + pgdb.Quote(name.Namespace)}
	}
	const unlogged = "CREATE UNLOGGED TABLE "
	if found == nil {
		standIn.Create = append(standIn.Create, unlogged+strings.TrimPrefix(l.Create(standIn.SQL), "CREATE TABLE "))
		return standIn, nil
	}
	standIn.Create = append(standIn.Create,
		unlogged+standIn.SQL+" (LIKE "+pgdb.QuoteName(l.Name)+" INCLUDING CONSTRAINTS INCLUDING INDEXES INCLUDING GENERATED)")
	partitions, err := c.Query(ctx, "SELECT (SELECT coalesce(string_agg('(' || coalesce(pg_get_partition_constraintdef(relid), 'true') || ')', "+
		"' OR '), 'false') FROM pg_partition_tree(c.oid) WHERE isleaf) FROM pg_class c WHERE relkind = 'p' AND oid = "+oidOf(l.Name))
	if err != nil {
		return nil, err
	}
	for _, row := range partitions {
		standIn.Create = append(standIn.Create, "ALTER TABLE "+standIn.SQL+` ADD CONSTRAINT "some partition takes the row" CHECK (`+row[0]+")")
	}
	bound := found.Bound(l)
	for i, column := range found.Columns {
		if !column.Computed && !slices.Contains(bound, &found.Columns[i]) {
			standIn.Create = append(standIn.Create, "ALTER TABLE "+standIn.SQL+" DROP COLUMN "+pgdb.Quote(column.Name)+" CASCADE")
		}
	}
	return standIn, nil
}

// CheckSize passes all, since a message may be larger than any row of the log.
func (c *conn) CheckSize([]byte) error { return nil }
