package catalog

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/pgdb"
)

// Visibility is which committed transactions a snapshot sees. The stream has only the low 32 bits of their ids.
type Visibility struct {
	end     uint32
	running []uint32
}

// ParseVisibility reads the text of a pg_snapshot, "xmin:xmax:running,running".
func ParseVisibility(snapshot string) Visibility {
	var xids []uint32
	for _, field := range strings.FieldsFunc(snapshot, func(r rune) bool { return r == ':' || r == ',' }) {
		full, _ := strconv.ParseUint(field, 10, 64)
		xids = append(xids, uint32(full))
	}
	return Visibility{end: xids[1], running: xids[2:]}
}

// CurrentSnapshot returns the text that [ParseVisibility] takes.
func CurrentSnapshot(ctx context.Context, conn pgdb.Querier) (snapshot string, err error) {
	err = conn.QueryRow(ctx, `SELECT pg_current_snapshot()::text`).Scan(&snapshot)
	return snapshot, err
}

// Sees reports whether a committed transaction is visible.
func (v Visibility) Sees(xid uint32) bool {
	return Precedes(xid, v.end) && !slices.Contains(v.running, xid)
}

// Precedes compares transaction ids, which wrap around.
func Precedes(a, b uint32) bool { return int32(a-b) < 0 }
