package e2e

import (
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
)

func TestAMirrorThatWouldCloseALoopLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	a := testenv.Postgres(t).NewDatabase(t)
	b := testenv.Postgres(t).NewDatabase(t)
	a.Exec(t, createItems)
	forth := relay.Mirror(t, a.URL(), b.URL())
	forth.CatchUp(t)
	expectRefusal(t, relay.Mirror(t, b.URL(), a.URL(), "--existing", "replace"), "would close a loop", forth.Name)
	must(t, b.Expect(`SELECT count(*) FROM `+slotsHere, "0"))
	must(t, a.Expect(`SELECT count(*) FROM pg_class WHERE relname LIKE '_rowrelay%'`, "0"))
}

func TestOnlyTheFirstStartSaysWhatASlotMeans(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, createItems)
	node := relay.Mirror(t, source.URL(), sqliteTarget(t).url)
	node.CatchUp(t)
	must(t, containsAll(node.Stop(t).Stderr, "replication slot", "max_slot_wal_keep_size", "publication", "refuses updates"))
	node.Start(t)
	node.CatchUp(t)
	if said := node.Stop(t).Stderr; strings.Contains(said, "max_slot_wal_keep_size") {
		t.Errorf("the second start says it again: %s", said)
	}
}
