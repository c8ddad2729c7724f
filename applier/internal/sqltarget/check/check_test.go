package check_test

import (
	"strings"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/check"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var people = sqltest.Table(1, "people", "id int key", "age int", "added int")

// checker checks a table of the user's with some columns.
func checker(t *testing.T, columns string) (*check.Checker, *sqltest.Target) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Exec("CREATE TABLE people (" + columns + ")")
	return check.New(check.Config{Tx: x.Tx, Store: x.Store, Owners: x.Owners, Binder: x.Binder, Editor: x.Editor, Assigner: x.Assigner}), x
}

func TestTablesAreCheckedAndLeftAsTheyAre(t *testing.T) {
	c, x := checker(t, "id int PRIMARY KEY, age int, tenant int NOT NULL")
	warnings, err := c.Tables([]*schema.Table{people, sqltest.Table(2, "new", "id int key")})
	sqltest.Fails(t, err, "column tenant", "NOT NULL")
	if len(warnings) != 1 || !strings.Contains(warnings[0], "lacks the column added") {
		t.Errorf("the warnings are %q", warnings)
	}
	x.Has("SELECT name FROM sqlite_schema WHERE name = 'new' OR instr(sql, 'added')")
}

func TestRowsAreTriedAgainstTheUsersConstraints(t *testing.T) {
	c, x := checker(t, "id int PRIMARY KEY, age int NOT NULL UNIQUE, CONSTRAINT born CHECK (age >= 0)")
	rows := c.Rows([]*schema.Table{people})
	for _, text := range []string{"1|30|0", "2|-1|0", "3|30|0", "4|-|0"} {
		sqltest.Must(t, rows.Try(t.Context(), people, []schema.Row{sqltest.Row(text)}))
	}
	_, err := rows.Findings()
	sqltest.Fails(t, err, "born", "1 row: (id=2)", "UNIQUE", "1 row: (id=3)", "(id=4) with NULL")
	x.Has("SELECT * FROM people")
}
