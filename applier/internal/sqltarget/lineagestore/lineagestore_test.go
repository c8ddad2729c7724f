package lineagestore_test

import (
	"fmt"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/lineagestore"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/internal/lineage"
)

func TestFeedsAreStoredInRowsThatNoSessionTakesForEntries(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	feeds := make([]lineage.Feed, 201)
	for i := range feeds {
		feeds[i].To.Name.Local = fmt.Sprint("table", i)
	}
	sqltest.Must(t, lineagestore.New(x.Tx, x.Store).Post(feeds))
	x.Has("SELECT log, table_id, json_array_length(state) FROM _rowrelay_tables ORDER BY 2", "lineage|0|200", "lineage|1|1")
	sqltest.Must(t, x.Store.Load())
	if x.Store.Tables().Len() > 0 {
		t.Error("a feed was loaded as an entry")
	}
}

func TestOldLeaderPostsNothing(t *testing.T) {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Exec("UPDATE _rowrelay_checkpoints SET fence = 9")
	sqltest.Fails(t, lineagestore.New(x.Tx, x.Store).Post(make([]lineage.Feed, 1)), "newer leader")
}
