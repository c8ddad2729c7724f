package history

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

const writtenAsStatement = "a write was logged as a statement, not as rows"

// write marks stale what a statement may have written: the tables that it names and those that they
// cascade to, or all unless the catalog shows that it went through no view, trigger or routine.
func (a *applying) write(ctx context.Context) error {
	for _, name := range a.Tables {
		if k := a.key(name); a.tables[k].Table != nil {
			a.changedUnseen(k, writtenAsStatement)
		}
	}
	direct, err := a.isDirect(ctx)
	if err != nil {
		return err
	}
	if !direct {
		a.staleAll(writtenAsStatement)
	}
	if len(a.stale) > 0 {
		a.log.Warn("statement", writtenAsStatement+", so each table that it may have changed is copied again, which is all of them "+
			"unless this user has TRIGGER on the table written and SELECT ON *.*; keep binlog_format at ROW in every session")
	}
	return nil
}

func (s *step) staleAll(reason string) {
	for k, table := range s.tables {
		if table.Definition != nil {
			s.stale[k] = reason
		}
	}
}

// isDirect reports whether a write is known to have changed only the tables that it names.
func (a *applying) isDirect(ctx context.Context) (bool, error) {
	if len(a.Tables) == 0 {
		return false, nil
	}
	// The server's own tables have no triggers. Amazon writes its heartbeat to one, as a statement.
	if !slices.ContainsFunc(a.Tables, func(name schema.Name) bool { return !slices.Contains(systemDatabases, name.Namespace) }) {
		return true, nil
	}
	var grant string
	var grants []string
	err := each(ctx, a.conn, "SHOW GRANTS", nil, []any{&grant}, func() { grants = append(grants, grant) })
	if err != nil || !slices.ContainsFunc(grants, showsRoutines.MatchString) {
		return false, err
	}
	for _, name := range a.Tables {
		// A name with no database is an alias.
		if name.Namespace != "" && !mydb.SeesTriggers(grants, name) {
			return false, nil
		}
		indirect, err := writesOthers(ctx, a.conn, name)
		if indirect || err != nil {
			return false, err
		}
	}
	calls, err := mayCallFunction(ctx, a.conn, a.statement)
	if calls || err != nil {
		return false, err
	}
	return true, each(ctx, a.conn, "SELECT UNIX_TIMESTAMP()", nil, []any{&a.foundDirectAt}, nil)
}

var (
	showsRoutines = regexp.MustCompile(`^GRANT (.*, ?)?(ALL PRIVILEGES|SELECT|SHOW_ROUTINE)(,.*)? ON \*\.\* `)
	// removesCode matches a statement that takes a trigger, a function or a view away.
	removesCode = regexp.MustCompile(`(?is)\b(DROP|REPLACE)\b.*\b(TRIGGER|FUNCTION|VIEW)\b`)
)

// recallDirectWrites is for a statement that changes no table. The catalog is the present, so when it
// showed a write to be direct, it may already have lacked the trigger that this statement drops.
func (h *History) recallDirectWrites(query Query) error {
	if query.Time.Unix() > h.foundDirectAt || !removesCode.Match(query.Text) {
		return nil
	}
	step := h.newStep(nil)
	step.staleAll(writtenAsStatement + ", and a trigger, function or view was dropped after it")
	return step.publish()
}

func writesOthers(ctx context.Context, conn Conn, name schema.Name) (found bool, err error) {
	err = each(ctx, conn, `SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND TABLE_TYPE = 'VIEW'
		UNION SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?`,
		[]any{name.Namespace, name.Local, name.Namespace, name.Local}, []any{&found}, nil)
	return found, err
}

// mayCallFunction reports whether a statement has the name of a stored function anywhere in its text.
func mayCallFunction(ctx context.Context, conn Conn, statement string) (found bool, err error) {
	var name string
	statement = strings.ToLower(statement)
	const query = `SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' AND ROUTINE_SCHEMA <> 'sys'`
	err = each(ctx, conn, query, nil, []any{&name}, func() { found = found || strings.Contains(statement, strings.ToLower(name)) })
	return found, err
}

// awaitQueried waits until the catalog has a table whose query is logged as its text, since only the
// catalog tells its columns. A statement is streamed before it is visible, and holds its table's lock until then.
func (a *applying) awaitQueried(ctx context.Context) error {
	if !a.Selects || len(a.guesses) == 0 {
		return nil
	}
	err := exec(ctx, a.conn, "SELECT 1 FROM "+mydb.QuoteName(a.Tables[0])+" LIMIT 0")
	if isInvisible(err) {
		return nil
	}
	return err
}
