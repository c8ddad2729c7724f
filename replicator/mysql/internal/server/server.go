// Package server asks a MySQL or MariaDB source about itself: its settings, its binlog, its role as a replica,
// and what the user may do there. It owns the sessions for short queries, and words each refusal with its cure.
package server

import (
	"context"
	"database/sql"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"rowrelay/internal/mydb"
)

// QueryTimeout bounds a query that reads no table, so that a silent server is noticed.
const QueryTimeout = 10 * time.Second

// Server is a connection to a source. Its checks come first, on one goroutine, since they fill in what the other methods
// rely on: [Server.ReadIdentity], [Server.CheckSettings], [Server.CheckSession] and a first [Server.Head]. Then any goroutine may use it.
type Server struct {
	config *driver.Config
	db     *sql.DB

	info      Info
	settings  map[string]string
	headQuery string
	// account is quoted, for a GRANT.
	account string
	// databaseGrants are what a printed GRANT must keep.
	databaseGrants mydb.DatabaseGrants
}

// Info is what the checks have learned of a server.
type Info struct {
	// Database is the one in the URL.
	Database string
	// Identity comes from [mydb.Identity], and ID is server_id.
	Identity string
	ID       uint32
	MariaDB  bool
	// GTIDs says that every transaction gets one.
	GTIDs bool
}

// Connect checks nothing but the login.
func Connect(ctx context.Context, config *driver.Config) (*Server, error) {
	config = config.Clone()
	config.ReadTimeout = time.Minute
	config.InterpolateParams = true
	config.Params["lock_wait_timeout"] = "30"
	db, err := mydb.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Server{config: config, db: db, info: Info{Database: config.DBName}, headQuery: "SHOW BINARY LOG STATUS"}, nil
}

// Close ends the sessions for short queries.
func (s *Server) Close() { _ = s.db.Close() }

// Info returns what is known so far.
func (s *Server) Info() Info { return s.info }

// DB returns the pool of sessions for short queries. It may have only one.
func (s *Server) DB() *sql.DB { return s.db }

// Query returns the few rows of a short query. A NULL is an empty text.
func (s *Server) Query(ctx context.Context, query string, args ...any) ([][]string, error) {
	_, rows, err := s.queryWithColumns(ctx, query, args...)
	return rows, err
}

func (s *Server) queryWithColumns(ctx context.Context, query string, args ...any) (columns []string, all [][]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	columns, err = rows.Columns()
	if err != nil {
		return nil, nil, err
	}
	values := make([]sql.RawBytes, len(columns))
	into := make([]any, len(columns))
	for i := range values {
		into[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, nil, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		all = append(all, row)
	}
	return columns, all, rows.Err()
}
