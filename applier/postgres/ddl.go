package postgres

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// Create gives a table without a key a replica identity, as Alter does.
func (c *conn) Create(l *layout.Layout) []string {
	statements := []string{l.Create(l.SQL), c.Comment(l.SQL, catalog.Mark)}
	if len(l.Source.Key) == 0 {
		statements = append(statements, "ALTER TABLE "+l.SQL+" REPLICA IDENTITY FULL")
	}
	return statements
}

// keepIdentity returns the clause, if any, that leaves a table a replica identity through a
// change of key. Without one, a table that is published refuses updates and deletes.
func (c *conn) keepIdentity(ctx context.Context, a *dialect.Alteration) ([]string, error) {
	rows, err := c.Query(ctx, "SELECT relreplident = 'd', "+
		"EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident AND indisprimary) "+
		"FROM pg_class c WHERE oid = "+pgdb.Literal(a.To.SQL)+"::regclass")
	if err != nil {
		return nil, err
	}
	byDefault, byKeyIndex := rows[0][0] == "t", rows[0][1] == "t"
	switch {
	case len(a.To.Source.Key) == 0 && (byDefault || byKeyIndex):
		return []string{"REPLICA IDENTITY FULL"}, nil
	case byKeyIndex:
		return []string{"REPLICA IDENTITY DEFAULT"}, nil
	}
	return nil, nil
}

func (c *conn) Digest(values []string) string {
	return "encode(sha256(textsend(ROW(" + sqltext.List(values) + ")::text)), 'base64')"
}

func (c *conn) Alter(ctx context.Context, a *dialect.Alteration) (steps dialect.Steps, err error) {
	alter := func(clauses ...string) {
		if len(clauses) > 0 {
			steps.Once = append(steps.Once, "ALTER TABLE "+a.To.SQL+" "+sqltext.List(clauses))
		}
	}
	if a.Rekey && len(a.From.Source.Key) > 0 {
		identity, err := c.keepIdentity(ctx, a)
		if err != nil {
			return steps, err
		}
		alter(identity...)
		rows, err := c.Query(ctx,
			"SELECT conname FROM pg_constraint WHERE contype = 'p' AND conrelid = "+pgdb.Literal(a.To.SQL)+"::regclass")
		if err != nil {
			return steps, err
		}
		for _, row := range rows {
			alter("DROP CONSTRAINT " + pgdb.Quote(row[0]))
		}
		for _, column := range a.From.Names(a.From.Source.Key) {
			alter("ALTER " + column + " DROP NOT NULL")
		}
	}
	for _, name := range a.Drop {
		alter("DROP COLUMN " + pgdb.Quote(name))
	}
	for _, rename := range dialect.RenameInTurn(a.Rename) {
		alter("RENAME COLUMN " + pgdb.Quote(rename.From) + " TO " + pgdb.Quote(rename.To))
	}
	var retypes []string // in one statement, and so in one rewrite
	for _, retype := range a.Retype {
		clause := "ALTER " + retype.Column.SQL + " TYPE " + retype.Column.Type
		if retype.Using != "" {
			clause += " USING " + retype.Using
		} else if retype.AnyCast {
			clause += " USING " + retype.Column.Cast("CAST("+retype.Column.SQL+" AS text)")
		}
		retypes = append(retypes, clause)
	}
	alter(retypes...)
	for _, add := range a.Add {
		clause := "ADD COLUMN " + add.Column.SQL + " " + add.Column.Type
		if add.Default == "" {
			alter(clause)
		} else {
			alter(clause + " DEFAULT " + add.Default)
			alter("ALTER " + add.Column.SQL + " DROP DEFAULT")
		}
	}
	if !a.Rekey || len(a.To.Source.Key) == 0 {
		return steps, nil
	}
	keyed, err := c.hasNewKey(ctx, a)
	if !keyed {
		alter("ADD " + a.To.KeyClauses()[0])
	}
	return steps, err
}

// hasNewKey reports whether a table that was last seen without a key has since been given the one
// that it is to get. A restore does that, since it adds keys last.
func (c *conn) hasNewKey(ctx context.Context, a *dialect.Alteration) (bool, error) {
	if len(a.From.Source.Key) > 0 {
		return false, nil
	}
	rows, err := c.Query(ctx, "SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) "+
		"WHERE contype = 'p' AND conrelid = "+pgdb.Literal(a.To.SQL)+"::regclass")
	names := slices.Concat(rows...)
	lacks := func(position int) bool { return !slices.Contains(names, a.To.Columns[position].Name) }
	return len(names) == len(a.To.Source.Key) && !slices.ContainsFunc(a.To.Source.Key, lacks), err
}

func (c *conn) Rename(moves ...dialect.Move) (statements []string) {
	for _, move := range moves {
		at := move.From
		step := func(clause string, to schema.Name) {
			statements = append(statements, "ALTER TABLE "+pgdb.QuoteName(at)+" "+clause)
			at = to
		}
		if at.Namespace != move.To.Namespace {
			// The old name may be taken in the new schema, and the new name in the old one.
			const spare = "_rowrelay_moving"
			step("RENAME TO "+spare, schema.Name{Namespace: at.Namespace, Local: spare})
			statements = append(statements, freeNames(at, move.To))
			step("SET SCHEMA "+pgdb.Quote(move.To.Namespace), schema.Name{Namespace: move.To.Namespace, Local: spare})
		}
		step("RENAME TO "+pgdb.Quote(move.To.Local), move.To)
	}
	return statements
}

// freeNames renames those of a table's indexes and sequences whose names are taken in the schema that it moves to, or are to be its own.
func freeNames(table, to schema.Name) string {
	moving := pgdb.Literal(pgdb.QuoteName(table)) + "::regclass"
	return "DO " + pgdb.Literal(`DECLARE taken record; BEGIN
		FOR taken IN SELECT oid, relname FROM pg_class
			WHERE oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = `+moving+`
				UNION SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = `+moving+`)
			AND relkind IN ('i', 'I', 'S') AND (relname = `+pgdb.Literal(to.Local)+`
				OR to_regclass(format('%I.%I', `+pgdb.Literal(to.Namespace)+`::text, relname)) IS NOT NULL)
		LOOP
			EXECUTE format('ALTER TABLE %s RENAME TO %I', taken.oid::regclass,
				left(taken.relname, CASE WHEN octet_length(taken.relname) <= 52 THEN 52 ELSE 13 END) || '_' || taken.oid);
		END LOOP;
	END`)
}

func (c *conn) Reindex(_ context.Context, table schema.Name, drop []string, add []dialect.Index) ([]string, error) {
	return dialect.ReindexInTurn(&c.traits.Syntax, table, drop, add), nil
}

func (c *conn) LockComment(table string) string {
	return "LOCK TABLE " + table + " IN SHARE UPDATE EXCLUSIVE MODE"
}

func (c *conn) Comment(table, text string) string {
	return "COMMENT ON TABLE " + table + " IS " + pgdb.Literal(text)
}

func (c *conn) BlockWriters(table string) []string {
	return []string{"LOCK TABLE " + table + " IN EXCLUSIVE MODE"}
}

// Together makes one statement, at whose end foreign keys are checked. Reading the
// parts' results in turn makes them run in turn.
func (c *conn) Together(statements []string) []string {
	if len(statements) < 2 {
		return statements
	}
	parts := make([]string, len(statements))
	results := make([]string, len(statements))
	for i, sql := range statements {
		parts[i] = fmt.Sprintf("part%d AS (%s RETURNING 1)", i, sql)
		results[i] = fmt.Sprintf("(SELECT count(*) FROM part%d)", i)
	}
	return []string{"WITH " + sqltext.List(parts) + " SELECT ARRAY[" + sqltext.List(results) + "]"}
}
