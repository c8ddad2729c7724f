package server

import (
	"context"
	"regexp"
	"strconv"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// EstimateRows is only for showing progress, so a failure gives 0.
func (s *Server) EstimateRows(ctx context.Context, name schema.Name) (count int64) {
	const query = "SELECT TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	rows, err := s.Query(ctx, query, name.Namespace, name.Local)
	if err == nil && len(rows) > 0 {
		count, _ = strconv.ParseInt(rows[0][0], 10, 64)
	}
	return count
}

var autoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// Signature returns a text that changes with a table's definition. It is empty if there is no such table.
func (s *Server) Signature(ctx context.Context, name schema.Name) (string, error) {
	rows, err := s.Query(ctx, "SHOW CREATE TABLE "+mydb.QuoteName(name))
	if mydb.IsMissing(err) {
		return "", nil
	}
	if err != nil {
		return "", s.ExplainRead(err, name)
	}
	return autoIncrement.ReplaceAllLiteralString(rows[0][1], ""), nil
}
