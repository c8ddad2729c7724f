// Package checkpoint is what makes a SQL target apply each transaction exactly once. An owner's [Row] holds its position, and
// moves by compare-and-set in the transaction that writes the changes. The [Fence] keeps out all but the newest leader, and
// [Progress] follows the position from one commit to the next.
package checkpoint

import (
	"errors"
	"fmt"

	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

// format is the version of the bookkeeping tables and of the JSON in them.
const format = 1

// ErrTakenOver says that the owner's row is gone, or has another fence.
var ErrTakenOver = errors.New("another node has taken over this target")

// Checkpoint is what moves by compare-and-set.
type Checkpoint struct {
	// Position is the end of the last whole source transaction.
	schema.Position
	// Partial is the last record that is applied of the next source transaction, or 0. Such a part is committed
	// only if all of it went to tables that are being copied. PartialEpoch is the epoch of Partial and of Hoisted.
	Partial      uint64
	PartialEpoch uint64
	// Hoisted is the last record of that transaction whose DDL was made ahead of it, or 0.
	// The entries can't always tell, since a later record may have deleted one.
	Hoisted uint64
	// Intent is DDL that may or may not have run, in JSON.
	Intent string
}

// Last is the last record that the checkpoint has any effect of.
func (c Checkpoint) Last() uint64 { return max(c.Seq, c.Partial, c.Hoisted) }

// Key is the primary key of the table of checkpoints.
const Key = "PRIMARY KEY (log, target)"

// Columns declares that table, but for its log and target, given the type of a long text.
func Columns(longText string) string {
	return "format int NOT NULL, pipeline " + longText + " NOT NULL, fence bigint NOT NULL, epoch bigint NOT NULL, seq bigint NOT NULL, " +
		"ahead_epoch bigint NOT NULL, ahead_seq bigint NOT NULL, hoisted_seq bigint NOT NULL, intent " + longText + " NOT NULL, " + Key
}

// Querier runs a query in whichever transaction its caller needs.
type Querier func(sql string) ([][]string, error)

// Row is an owner's row in the table of checkpoints.
type Row struct {
	names *naming.Names
	fence Fence
}

// NewRow returns an owner's row, which needn't exist.
func NewRow(names *naming.Names) Row { return Row{names, NewFence(names)} }

func (r Row) from() string { return " FROM " + r.names.Checkpoints() + " WHERE " + r.names.Mine() }

// Read returns nil if there is no row.
func (r Row) Read(query Querier) (*Checkpoint, error) {
	rows, err := query("SELECT epoch, seq, ahead_epoch, ahead_seq, hoisted_seq, intent" + r.from())
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	row := rows[0]
	return &Checkpoint{
		Position:     schema.Position{Epoch: sqltext.Number(row[0]), Seq: sqltext.Number(row[1])},
		PartialEpoch: sqltext.Number(row[2]),
		Partial:      sqltext.Number(row[3]),
		Hoisted:      sqltext.Number(row[4]),
		Intent:       row[5],
	}, nil
}

// Check reports whether the row exists. It refuses one of another format, or with a higher fence.
func (r Row) Check(query Querier) (exists bool, err error) {
	rows, err := query("SELECT format, fence" + r.from())
	if err != nil || len(rows) == 0 {
		return false, err
	}
	if stored := sqltext.Number(rows[0][0]); stored != format {
		cause := fmt.Errorf("the target's bookkeeping has format %d, and this release reads format %d", stored, format)
		return true, fault.Setup(cause, "run the release of rowrelay that wrote it, or a later one")
	}
	return true, r.fence.check(sqltext.Number(rows[0][1]))
}

// IsStill reports whether the row is as the owner last committed it.
func (r Row) IsStill(stored Checkpoint, query Querier) (bool, error) {
	rows, err := query("SELECT 1" + r.from() + r.fence.unchanged(stored))
	return len(rows) > 0, err
}

// Claim returns the statement that gives the row the owner's fence, or makes the row.
func (r Row) Claim(exists bool) string {
	n := r.names
	pipeline := n.Literal(n.Owner.Pipeline)
	if exists {
		return fmt.Sprintf("UPDATE %s SET fence = %d, pipeline = %s WHERE %s", n.Checkpoints(), n.Owner.Fence, pipeline, n.Mine())
	}
	const columns = "log, target, format, pipeline, fence, epoch, seq, ahead_epoch, ahead_seq, hoisted_seq, intent"
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s, %s, %d, %s, %d, 0, 0, 0, 0, 0, '')",
		n.Checkpoints(), columns, n.Literal(n.Owner.Log), n.Literal(n.Owner.Target), format, pipeline, n.Owner.Fence)
}

// Move returns the write that fails with [rowbatch.ErrNoRow] unless the row is as it was stored. The intent is given as SQL.
func (r Row) Move(stored, next Checkpoint, intent string) *rowbatch.Write {
	sql := fmt.Sprintf("UPDATE %s SET epoch = %d, seq = %d, ahead_epoch = %d, ahead_seq = %d, hoisted_seq = %d, intent = %s WHERE %s",
		r.names.Checkpoints(), next.Epoch, next.Seq, next.PartialEpoch, next.Partial, next.Hoisted, intent, r.names.Mine())
	return &rowbatch.Write{SQL: sql + r.fence.unchanged(stored), Must: true}
}

// Interrupt returns the statement after which the owner's running session can't commit,
// so that it starts again and reads its entries anew.
func (r Row) Interrupt() string {
	return "UPDATE " + r.names.Checkpoints() + " SET fence = fence - 1 WHERE " + r.names.Mine() + " AND fence > 0"
}

// Delete returns the statement that deletes the row.
func (r Row) Delete() string { return "DELETE" + r.from() }
