package audit_test

import (
	"bytes"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/audit"
	"rowrelay/applier/internal/sqltarget/failure"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var items = sqltest.Table(1, "items", "id int key", "price numeric")

func auditor(x *sqltest.Target) *audit.Auditor {
	other := x.Connect(sqltest.Owner)
	return audit.New(other.Tx.Conn, other.Store, other.Binder)
}

func TestScanGivesWhatIsExpectedAtTheCheckpoint(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Store.Progress().TakeCommit(7)
	x.Copy(items, "1|1.500")
	table, err := auditor(x).Table(items)
	sqltest.Must(t, err)
	var stored []byte
	at, err := table.Scan(t.Context(), func(values []schema.Value) error {
		stored = table.Stored(stored, 1, values[1].Data)
		return nil
	})
	if err != nil || at.Seq != 7 || !table.Repairable() {
		t.Fatalf("scanned at %v: %v", at, err)
	}
	for value, equal := range map[string]bool{"1.500": true, "1.501": false} {
		expected, _, err := table.Expected(nil, 1, []byte(value))
		if err != nil || bytes.Equal(expected, stored) != equal {
			t.Errorf("for %s it expects %q, and has %q: %v", value, expected, stored, err)
		}
	}
}

func TestTableWithoutAnEntryNeedsACopy(t *testing.T) {
	_, err := auditor(sqltest.Open(t, applier.DatabaseOptions{})).Table(items)
	sqltest.NeedsCopy(t, err, failure.NoEntry, items.ID)
}
