package server

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// absentTable is the name of no table. The server's error for it shows what the user may do with any table of a database,
// since only a user who has the privilege learns that a table doesn't exist.
const absentTable = "_rowrelay_absent"

// Grant returns the statement that gives the user privileges, which end with their ON clause.
func (s *Server) Grant(privileges string) string { return "GRANT " + privileges + " TO " + s.account }

// GrantOnDatabase returns the statement that adds a privilege to those that the user has on a database.
func (s *Server) GrantOnDatabase(database, privilege string) string {
	return s.Grant(s.databaseGrants.Adding(database, privilege))
}

func needsGrant(cause error, grant string) error { return fault.Setup(cause, "have a DBA run: "+grant) }

func (s *Server) needsReplication(cause error) error {
	return needsGrant(cause, s.Grant("REPLICATION SLAVE, REPLICATION CLIENT ON *.*"))
}

// NeedsLock returns the fault of a table that can't be copied without LOCK TABLES.
func (s *Server) NeedsLock(table schema.Name) error {
	cause := fmt.Errorf("a copy of %s needs a lock for a moment, and the user lacks LOCK TABLES", table)
	return needsGrant(cause, s.GrantOnDatabase(table.Namespace, "LOCK TABLES"))
}

// ExplainRead makes a fault of the error of a table that the user may not read, and returns any other as it is.
func (s *Server) ExplainRead(err error, table schema.Name) error {
	if mydb.IsReadDenied(err) {
		return needsGrant(fmt.Errorf("the user may not read all of %s", table), s.Grant("SELECT ON "+mydb.QuoteName(table)))
	}
	return err
}

// Grants returns the lines of SHOW GRANTS.
func (s *Server) Grants(ctx context.Context) ([]string, error) {
	rows, err := s.Query(ctx, "SHOW GRANTS")
	return slices.Concat(rows...), err
}

var (
	grantsFlush   = regexp.MustCompile(`^GRANT .*\b(ALL PRIVILEGES|RELOAD|FLUSH_TABLES)\b.* ON \*\.\* `)
	grantsProcess = regexp.MustCompile(`^GRANT .*\b(ALL PRIVILEGES|PROCESS)\b.* ON \*\.\* `)
)

// GlobalGrants reports whether the user may lock the server, and see all its sessions.
func (s *Server) GlobalGrants(ctx context.Context) (mayFlush, maySee bool, err error) {
	grants, err := s.Grants(ctx)
	return slices.ContainsFunc(grants, grantsFlush.MatchString), slices.ContainsFunc(grants, grantsProcess.MatchString), err
}

// IsLockDenied reports whether the user lacks LOCK TABLES on a database. It takes no lock.
func (s *Server) IsLockDenied(ctx context.Context, database string) bool {
	_, err := s.Query(ctx, "LOCK TABLES "+mydb.Quote(database)+"."+absentTable+" READ")
	return mydb.IsError(err, mydb.ErrDatabaseDenied)
}

// CheckVisible makes sure that a copy would have every column of a database's selected tables. It returns a warning if there
// may be more tables, which the catalog doesn't show to this user. There is none if all tables were selected byName.
func (s *Server) CheckVisible(ctx context.Context, database string, tables []schema.Name, byName bool) (warning string, err error) {
	err = s.checkReadable(ctx, schema.Name{Namespace: database, Local: absentTable})
	if fault.Of(err) == nil {
		return "", err
	}
	grant := s.GrantOnDatabase(database, "SELECT")
	if len(tables) == 0 && !byName {
		return "", needsGrant(fmt.Errorf("the user may read no table of the database %q", database), grant)
	}
	for _, table := range tables {
		if err := s.checkReadable(ctx, table); err != nil {
			return "", err
		}
	}
	if byName {
		return "", nil
	}
	return needsGrant(fmt.Errorf("tables of %q that the user may not read are hidden, and not mirrored", database), grant).Error(), nil
}

func (s *Server) checkReadable(ctx context.Context, table schema.Name) error {
	_, err := s.Query(ctx, "SELECT * FROM "+mydb.QuoteName(table)+" LIMIT 0")
	if mydb.IsMissing(err) {
		return nil
	}
	return s.ExplainRead(err, table)
}
