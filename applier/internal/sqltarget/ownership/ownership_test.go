package ownership_test

import (
	"errors"
	"testing"

	"rowrelay/applier"
	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/ownership"
	"rowrelay/applier/internal/sqltarget/sqltest"
	"rowrelay/schema"
)

var name = schema.Name{Local: "items"}

func withItems(t *testing.T) *sqltest.Target {
	x := sqltest.Open(t, applier.DatabaseOptions{})
	x.Copy(sqltest.Table(1, "items", "id int key"), "1")
	return x
}

// claims returns those that an owner finds on the table, and ends its transaction.
func claims(t *testing.T, x *sqltest.Target) []ownership.Claim {
	found, err := x.Owners.AllClaimsOn(name, true)
	sqltest.Must(t, err)
	x.Commit()
	return found
}

func TestTableIsRefusedToOthersUntilItIsReleased(t *testing.T) {
	first := withItems(t)
	second := first.Start(applier.Owner{Log: "log2", Pipeline: "other", Target: "copy"})
	if own := claims(t, first); len(own) > 0 {
		t.Errorf("the owner finds its own claim: %+v", own)
	}
	sqltest.Fails(t, second.Owners.Refuse(name, claims(t, second), false), "belongs to target copy of pipeline shop")

	sqltest.Must(t, first.Owners.Release())
	left := claims(t, second)
	sqltest.Must(t, second.Owners.Refuse(name, left, false))
	if len(left) != 1 || !left[0].Describes(&catalog.Table{Marked: true}) || left[0].Describes(&catalog.Table{}) {
		t.Errorf("want a claim that describes only the marked table, got %+v", left)
	}
}

func TestEarlierRunIsEvictedOnlyIfTheUserAllows(t *testing.T) {
	first := withItems(t)
	owner := sqltest.Owner
	owner.Log = "log2"
	second := first.Start(owner)
	sqltest.Must(t, second.Owners.TakeOver(name))
	if err := second.Owners.Refuse(name, claims(t, second), false); !errors.Is(err, applier.ErrLeftBehind) {
		t.Fatalf("got %v", err)
	}

	owner.TakesOver = true
	second = first.Start(owner)
	sqltest.Must(t, second.Owners.TakeOver(name))
	if ownership.AnyLive(claims(t, second)) {
		t.Error("the earlier run still has the table")
	}
	sqltest.Fails(t, first.Connect(sqltest.Owner).Store.Claim(), "has taken over")
}
