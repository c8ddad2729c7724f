package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/wire"
	"rowrelay/schema"
)

// visiblePatience is how long a read waits for what the binlog has to be committed in the tables.
const visiblePatience = 2 * time.Second

// slicer is a capture's [replicator.Chunker].
type slicer struct {
	capture *capture
	alarm   wire.Alarm
	// history is the capture's, which a rollback replaces.
	history atomic.Pointer[history.History]

	mu sync.Mutex
	// position is the last that the log was given, and committed where a transaction last ended before it.
	position  []byte
	committed binlog.Point
}

// note is called before the log is given a position.
func (s *slicer) note(position []byte, committed binlog.Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position, s.committed = append(s.position[:0], position...), committed
}

// Sorts leaves out keys that an index doesn't hold whole, or whose values a literal doesn't give exactly.
func (s *slicer) Sorts(def *schema.Table) bool {
	table := s.capture.history.ByID(def.ID)
	return table != nil && table.Transactional && hasSortableKey(def)
}

func hasSortableKey(def *schema.Table) bool {
	hasWholeKey := len(def.Key) > 0 && def.KeyPrefixes == nil && !def.WithholdsKey()
	return hasWholeKey && !slices.ContainsFunc(def.Key, func(at int) bool {
		switch def.Columns[at].Type.Kind {
		case schema.Int, schema.Decimal, schema.Year, schema.Text, schema.Bytes, schema.Enum, schema.UUID,
			schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ:
			return false
		}
		return true
	})
}

func (s *slicer) Wake() { s.alarm.Ring() }

func (s *slicer) Head(ctx context.Context) (replicator.Watermark, error) {
	c := s.capture
	head, err := c.server.head(ctx)
	return func(context.Context) (replicator.Place, bool, error) {
		return replicator.Place{File: c.at.File, Offset: c.at.Offset}, !c.at.Before(head.Point), nil
	}, err
}

type sliceReader struct {
	*slicer
	*viewer
}

func (s *slicer) Open(ctx context.Context) (replicator.Reader, error) {
	return s.capture.readers.Lease(func() (replicator.Reader, error) {
		v, err := openViewer(ctx, s.capture.server)
		return sliceReader{s, v}, err
	}), nil
}

func (r sliceReader) Estimate(ctx context.Context, table *schema.Table) int64 {
	return r.server.estimate(ctx, table.Name)
}

func (r sliceReader) Read(ctx context.Context, table *schema.Table, span replicator.Span, emit func(schema.Row) error) (time.Time, error) {
	defer context.AfterFunc(ctx, r.Close)()
	if err := r.awaitVisible(ctx); err != nil {
		return time.Time{}, err
	}
	if err := r.scan(table, "", spanSQL(table, span), emit); err != nil {
		return time.Time{}, err
	}
	return r.now()
}

var errInvisible = errors.New("transactions in the binlog aren't yet committed in the tables; if a semi-synchronous replica is down bring it back, and if commits never pause set gtid_mode to ON")

// awaitVisible returns once the tables have all that the log has. The binlog is sent
// before its transactions are committed, and for long if they wait for a replica.
func (r sliceReader) awaitVisible(ctx context.Context) error {
	r.mu.Lock()
	at, err := parsePosition(r.position)
	committed := r.committed
	r.mu.Unlock()
	for started := time.Now(); err == nil; time.Sleep(100 * time.Microsecond) {
		var visible bool
		if visible, err = r.sees(ctx, at, committed); visible {
			break
		}
		if time.Since(started) > visiblePatience {
			return errInvisible
		}
	}
	return err
}

func (r sliceReader) sees(ctx context.Context, at position, committed binlog.Point) (bool, error) {
	switch {
	case r.server.mariaDB:
		point, err := r.point()
		return !point.Before(committed), err
	case r.server.gtids:
		return r.server.hasGTIDs(ctx, at.gtids)
	}
	// A transaction without a GTID counts here from before it is written to the binlog until it is committed.
	const counter = "Ongoing_anonymous_transaction_count"
	status, err := r.pairs("SHOW GLOBAL STATUS LIKE '" + counter + "'")
	return status[counter] == "0", err
}

func spanSQL(table *schema.Table, span replicator.Span) (sql string) {
	var alternatives []string
	for _, key := range span.Keys {
		alternatives = append(alternatives, strings.Join(equalities(table, key), " AND "))
	}
	// The optimizer makes no range of a comparison of rows.
	equal := equalities(table, span.After)
	for i, v := range span.After.Values(nil) {
		alternatives = append(alternatives, strings.Join(append(equal[:i:i], greater(&table.Columns[table.Key[i]], v.Data)), " AND "))
	}
	if alternatives != nil {
		sql = " WHERE " + strings.Join(alternatives, " OR ")
	}
	if span.Limit > 0 {
		sql += fmt.Sprint(orderByKey(table), " LIMIT ", span.Limit)
	}
	return sql
}

func orderByKey(table *schema.Table) string {
	var names []string
	for _, at := range table.Key {
		names = append(names, mydb.Quote(table.Columns[at].Name))
	}
	return " ORDER BY " + strings.Join(names, ", ")
}

func equalities(table *schema.Table, key schema.Row) (conditions []string) {
	for i, v := range key.Values(nil) {
		column := &table.Columns[table.Key[i]]
		conditions = append(conditions, mydb.Quote(column.Name)+" = "+literal(column.Type, v.Data))
	}
	return conditions
}

// greater lists an ENUM's later values, since an index serves no other comparison of them.
func greater(column *schema.Column, data []byte) string {
	if column.Type.Kind != schema.Enum {
		return mydb.Quote(column.Name) + " > " + literal(column.Type, data)
	}
	later := []string{"NULL"}
	for n, _ := strconv.Atoi(string(data)); n < len(column.Type.Labels); n++ {
		later = append(later, strconv.Itoa(n+1))
	}
	return mydb.Quote(column.Name) + " IN (" + strings.Join(later, ", ") + ")"
}

func literal(of schema.Type, data []byte) string {
	switch of.Kind {
	case schema.Int, schema.Decimal, schema.Year, schema.Enum:
		return string(data)
	case schema.Text:
		return fmt.Sprintf("_%s X'%x'", of.Charset, data)
	case schema.Bytes:
		return fmt.Sprintf("X'%x'", data)
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", data)
}
