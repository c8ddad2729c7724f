package mydb

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"rowrelay/schema"
)

// TriggerColumns are the columns of information_schema.triggers that [NewTrigger] takes.
const TriggerColumns = "trigger_name, CONCAT(action_timing, event_manipulation, action_statement)"

// NewTrigger takes an empty definition for one that MariaDB doesn't show.
func NewTrigger(name, definition string) schema.Trigger {
	if definition == "" {
		return schema.Trigger{Name: name}
	}
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(definition), "")))
	return schema.Trigger{Name: name, Body: fmt.Sprintf("%x", sum[:8])}
}

// Execer is a pool or one session.
type Execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// FindTriggers returns the triggers of these names that a database has. It needs no TRIGGER privilege, since
// the server has one error for a trigger that it won't show and another for one that doesn't exist.
func FindTriggers(ctx context.Context, session Execer, database string, names []string) ([]schema.Trigger, error) {
	var found []schema.Trigger
	for _, name := range names {
		_, err := session.ExecContext(ctx, "SHOW CREATE TRIGGER "+QuoteName(schema.Name{Namespace: database, Local: name}))
		switch {
		case err == nil || IsError(err, ErrPrivilegeDenied):
			found = append(found, schema.Trigger{Name: name})
		case !IsError(err, errNoTrigger, errBadName, errLongName, errBadText):
			return nil, fmt.Errorf("look for the trigger %s: %w", name, err)
		}
	}
	return found, nil
}

const (
	grantedName = "(\\*|`(?:[^`]|``)*`)"
	// otherPrivileges passes over the quoted names of columns.
	otherPrivileges = "(?:[^`]|`[^`]*`)*?"
)

var triggerGrant = regexp.MustCompile(`^(GRANT|REVOKE) ` + otherPrivileges + `\b(?:TRIGGER|ALL PRIVILEGES)\b` + otherPrivileges +
	` ON ` + grantedName + `\.` + grantedName + ` (?:TO|FROM) `)

// SeesTriggers reports whether the lines of SHOW GRANTS, which include those of active roles, give TRIGGER on a table.
func SeesTriggers(grants []string, table schema.Name) bool {
	var global, revoked bool
	for _, line := range grants {
		parts := triggerGrant.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		verb := parts[1]
		database, local := parts[2], parts[3]
		switch {
		case verb == "REVOKE":
			revoked = revoked || database == Quote(table.Namespace)
		case database == "*":
			global = true
		case local == "*" && matchesPattern(database, Quote(table.Namespace)):
			return true
		case database == Quote(table.Namespace) && local == Quote(table.Local):
			return true
		}
	}
	return global && !revoked
}

var wildcards = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")

// matchesPattern compares as LIKE does, which is how a grant names databases.
func matchesPattern(pattern, name string) bool {
	matches, _ := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", name)
	return matches
}
