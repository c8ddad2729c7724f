package parts_test

import (
	"slices"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/parts"
	"rowrelay/applier/internal/sqltarget/sqltest"
)

func TestRehearsalHoldsUpNoOtherWriter(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	rehearsal := parts.New(t.Context(), x.Tx.Engine(), parts.Config{Rehearsal: true})
	sqltest.Must(t, rehearsal.Tx.Sync())
	x.Exec("CREATE TABLE mine (id int)")
	sqltest.Must(t, rehearsal.Tx.Rollback())
	if traits := x.Tx.Engine().Traits(); slices.Equal(traits.Begin, traits.Snapshot) {
		t.Error("the rehearsal has changed how the engine's other connections begin")
	}
}
