package mysql

import (
	"context"
	"fmt"
	"strings"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// absent names a table that doesn't exist. The server checks rights before it looks for a table or a column.
const absent = "_rowrelay_absent"

// CheckRight prepares the statements whose rights are checked then, and runs the others on a table that doesn't exist.
func (c *conn) CheckRight(ctx context.Context, right dialect.Right, table schema.Name) error {
	name := mydb.QuoteName(table)
	nowhere := mydb.QuoteName(schema.Name{Namespace: table.Namespace, Local: absent})
	switch right {
	case dialect.ToAlter:
		return c.checkDDL(ctx, "ALTER", "ALTER TABLE "+nowhere+" COMMENT = ''", table)
	case dialect.ToDrop:
		return c.checkDDL(ctx, "DROP", "DROP TABLE "+nowhere, table)
	}
	if err := c.checkNotReadOnly(ctx, table.Namespace); err != nil {
		return err
	}
	statements := []string{"SELECT * FROM " + name, "INSERT INTO " + name + " () VALUES ()", "DELETE FROM " + name}
	statements = append(statements, "UPDATE "+name+" SET "+absent+" = 0")
	where := "table " + table.String()
	if right == dialect.ToCreate {
		statements = append(statements, "CREATE TABLE IF NOT EXISTS "+name+" (id int PRIMARY KEY)")
		where = "database " + table.Namespace
	}
	var lacking []string
	for _, statement := range statements {
		err := c.prepare(ctx, statement)
		if c.Classify(err) == dialect.Denied {
			privilege, _, _ := strings.Cut(statement, " ")
			lacking = append(lacking, privilege)
		} else if mydb.ErrorNumber(err) == 0 && err != nil {
			return err
		}
	}
	if lacking == nil {
		return nil
	}
	return c.lacks(sqltext.List(lacking), where, table)
}

// checkNotReadOnly asks by a statement, since some users may write in spite of read_only.
func (c *conn) checkNotReadOnly(ctx context.Context, database string) error {
	const (
		preventedByOption   = 1290
		readOnlyTransaction = 1792
		readOnlyMode        = 1836
	)
	nowhere := mydb.QuoteName(schema.Name{Namespace: database, Local: absent})
	_, err := c.session.ExecContext(ctx, "ALTER TABLE "+nowhere+" COMMENT = ''")
	switch mydb.ErrorNumber(err) {
	case 0:
		return err
	case preventedByOption, readOnlyTransaction, readOnlyMode:
		cause := fmt.Errorf("the target is read-only: %w", err)
		return fault.Setup(cause, "give the URL of the primary, or run: SET GLOBAL read_only = OFF")
	case readOnlyDatabase:
		cause := fmt.Errorf("the target's database %s is read-only", database)
		return fault.Setup(cause, "run: ALTER DATABASE "+mydb.Quote(database)+" READ ONLY = 0")
	}
	return nil
}

func (c *conn) prepare(ctx context.Context, statement string) error {
	prepared, err := c.session.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	return prepared.Close()
}

func (c *conn) checkDDL(ctx context.Context, privilege, statement string, table schema.Name) error {
	_, err := c.session.ExecContext(ctx, statement)
	if mydb.ErrorNumber(err) == 0 {
		return err
	}
	if c.Classify(err) != dialect.Denied {
		return nil
	}
	granted, err := c.Query(ctx, "SELECT 1 FROM information_schema.table_privileges WHERE privilege_type = "+quoteString(privilege)+
		" AND grantee = "+quoteString(c.account)+" AND "+isTable(table))
	if err != nil || len(granted) > 0 {
		return err
	}
	return c.lacks(privilege, "database "+table.Namespace, table)
}

func (c *conn) lacks(privileges, where string, table schema.Name) error {
	return fault.Setup(fmt.Errorf("this user lacks %s on the target's %s", privileges, where), "run: "+c.Grant(nil, dialect.ToWrite, table))
}
