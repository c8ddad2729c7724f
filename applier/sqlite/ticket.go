package sqlite

import (
	"database/sql/driver"
	"sync"
	"sync/atomic"

	engine "modernc.org/sqlite"
)

// A change of a table without a key must reach only one of several equal rows. Columns named rowid, oid and _rowid_
// hide all that tells those apart, and this build has no LIMIT on a DELETE. So the statement gets a ticket, which only one row can spend.

// spend is the SQL function that is true once for each ticket.
const spend = "rowrelay_spend"

var (
	lastTicket atomic.Int64
	unspent    sync.Map
)

func init() {
	engine.MustRegisterScalarFunction(spend, 1, func(_ *engine.FunctionContext, arguments []driver.Value) (driver.Value, error) {
		ticket, _ := arguments[0].(int64)
		_, valid := unspent.LoadAndDelete(ticket)
		return valid, nil
	})
}

// withTicket adds a ticket to the arguments of one run of a statement.
func withTicket(arguments []driver.NamedValue) (all []driver.NamedValue, discard func()) {
	ticket := lastTicket.Add(1)
	unspent.Store(ticket, true)
	return append(arguments, driver.NamedValue{Ordinal: len(arguments) + 1, Value: ticket}), func() { unspent.Delete(ticket) }
}
