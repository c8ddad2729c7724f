package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/rowbatch"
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
func (c *conn) CheckRight(ctx context.Context, right dialect.Right, table schema.Name) error {
	switch right {
	case dialect.ToCreate:
		return c.checkCreate(ctx, table)
	case dialect.ToWrite:
		return c.checkWrite(ctx, table)
	}
	rows, err := c.Query(ctx, "SELECT 1 FROM pg_class WHERE oid = "+oidOf(table)+" AND NOT pg_has_role(relowner, 'USAGE')")
	if len(rows) == 0 {
		return err
	}
	cause := fmt.Errorf("table %s in the target must be altered, which only its owner may do", table)
	return fault.Setup(cause, "run: "+c.Grant(nil, dialect.ToAlter, table))
}

func (c *conn) checkCreate(ctx context.Context, table schema.Name) error {
	rows, err := c.Query(ctx, `SELECT n.oid IS NULL, has_database_privilege(current_database(), 'CREATE'),
		has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE')
		FROM (SELECT) one LEFT JOIN pg_namespace n ON n.nspname = `+pgdb.Literal(table.Namespace))
	if err != nil {
		return err
	}
	missing := rows[0][0] == "t"
	mayAddSchema := rows[0][1] == "t"
	mayAddTables := rows[0][2] == "t"
	switch {
	case missing && !mayAddSchema:
		cause := fmt.Errorf("the target has no schema %s, and this user may not create it", table.Namespace)
		return fault.Setup(cause, "run: "+c.Grant(nil, dialect.ToCreateNamespace, table))
	case !missing && !mayAddTables:
		cause := fmt.Errorf("this user may not create tables in the target's schema %s", table.Namespace)
		return fault.Setup(cause, "run: "+c.Grant(nil, dialect.ToCreate, table))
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
		causes = append(causes, "lacks "+lacking+" on it")
		cures = append(cures, c.Grant(nil, dialect.ToWrite, table))
	}
	if rows[0][2] == "t" {
		causes = append(causes, "is subject to its row-level security")
		cures = append(cures, "ALTER ROLE "+user+" BYPASSRLS")
	}
	if causes == nil {
		return c.checkIdentity(ctx, table)
	}
	cause := fmt.Errorf("this user may not write table %s in the target: it %s", table, strings.Join(causes, ", and "))
	return fault.Setup(cause, "run: "+strings.Join(cures, "; "))
}

func (c *conn) TryCreate(ctx context.Context, l *layout.Layout) error {
	if err := c.EnsureNamespace(ctx, l.Name.Namespace); err != nil {
		return err
	}
	for _, statement := range c.Create(l) {
		if err := c.Write(ctx, rowbatch.Statements(statement)); err != nil {
			return err
		}
	}
	return nil
}

// columnRulesQuery gives each column's name, whether it is NOT NULL, whether DROP NOT NULL would cure that, whether it has
// a default, and the grants that the user lacks for the sequences and functions of that default.
const columnRulesQuery = `SELECT attname, attnotnull OR typnotnull,
	NOT typnotnull AND attidentity = '' AND NOT EXISTS (SELECT FROM pg_index
		WHERE indrelid = attrelid AND (indisprimary OR indisreplident) AND attnum = ANY (indkey)),
	atthasdef OR attidentity <> '' OR typdefaultbin IS NOT NULL,
	(SELECT string_agg(format('GRANT %s ON %s %s TO %I', CASE used.type WHEN 'sequence' THEN 'USAGE' ELSE 'EXECUTE' END,
			upper(used.type), used.identity, current_user), '; ')
		FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid,
			pg_identify_object(refclassid, refobjid, refobjsubid) AS used
		WHERE adrelid = attrelid AND adnum = attnum AND NOT CASE used.type
			WHEN 'sequence' THEN has_sequence_privilege(refobjid, 'USAGE, UPDATE')
			WHEN 'function' THEN has_function_privilege(refobjid, 'EXECUTE') END)
	FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attnum > 0 AND NOT attisdropped AND attrelid = `

// tableRulesQuery gives the text of a table's CHECK constraints and partition key, and whether a rule takes its inserts.
const tableRulesQuery = `SELECT concat_ws(' ', pg_get_partkeydef(c.oid),
		(SELECT string_agg(pg_get_constraintdef(oid), ' ') FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c')),
	EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3' AND is_instead) FROM pg_class c WHERE c.oid = `

// triggersQuery gives those that fire for each row before an insert, which are the bits 7 of tgtype: their
// text with their arguments, and whether that is PL/pgSQL.
const triggersQuery = `SELECT prosrc || ' ' || replace(encode(tgargs, 'escape'), '\000', ' '), lanname = 'plpgsql'
	FROM pg_class c, pg_trigger JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang
	WHERE tgenabled <> 'D' AND tgtype & 7 = 7
	AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid))) AND c.oid = `

var (
	returnsNew = regexp.MustCompile(`(?i)\breturn\s+new\s*;`)
	// replacesRow matches what may change a row as a whole, once each RETURN NEW is taken out.
	replacesRow = regexp.MustCompile(`(?i)\breturn\b|\bnew\s*:?=|\binto\s+(strict\s+)?new\b[^.]`)
)

func (c *conn) tableRules(ctx context.Context, table schema.Name) (*catalog.Rules, error) {
	rules := &catalog.Rules{Columns: map[string]catalog.ColumnRule{}}
	facts, err := c.Query(ctx, tableRulesQuery+oidOf(table))
	if len(facts) == 0 {
		return rules, err
	}
	rules.Checks = facts[0][0]
	rules.Opaque = facts[0][1] == "t"
	triggers, err := c.Query(ctx, triggersQuery+oidOf(table))
	for _, trigger := range triggers {
		text, isPLpgSQL := trigger[0], trigger[1] == "t"
		rules.Triggers += text + "\n"
		rules.Opaque = rules.Opaque || !isPLpgSQL || replacesRow.MatchString(returnsNew.ReplaceAllString(text, ""))
	}
	return rules, err
}

func (c *conn) Rules(ctx context.Context, table schema.Name) (*catalog.Rules, error) {
	rules, err := c.tableRules(ctx, table)
	if err != nil {
		return nil, err
	}
	rows, err := c.Query(ctx, columnRulesQuery+oidOf(table))
	for _, row := range rows {
		alter := "ALTER TABLE " + pgdb.QuoteName(table) + " ALTER " + pgdb.Quote(row[0])
		rule := catalog.ColumnRule{NotNull: row[1] == "t", Filled: row[3] == "t", GrantDefault: row[4]}
		rule.Retype = func(to string) string { return alter + " TYPE " + to }
		if row[2] == "t" {
			rule.AllowNull = alter + " DROP NOT NULL"
		}
		rules.Columns[row[0]] = rule
	}
	return rules, err
}

// RefusedColumn doesn't know, since the server leaves the column out of its message.
func (c *conn) RefusedColumn(*layout.Layout, string) (position int, known bool) { return -1, false }
