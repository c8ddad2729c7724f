package catalog

import "testing"

func TestIdentitiesDifferOnlyByWhatIsKnown(t *testing.T) {
	for _, c := range []struct {
		a, b    Identity
		differs bool
	}{
		{Identity{ID: "1"}, Identity{ID: "2"}, true},
		{Identity{ID: "1", Created: "noon"}, Identity{ID: "1", Created: "night"}, false},
		{Identity{ID: "1", Created: "noon"}, Identity{Created: "night"}, true},
		{Identity{}, Identity{ID: "1", Created: "noon"}, false},
	} {
		if got := c.a.Differs(c.b); got != c.differs {
			t.Errorf("%+v differs from %+v: %t", c.a, c.b, got)
		}
	}
}

func TestTriggerMayChangeOnlyTheColumnsThatItNames(t *testing.T) {
	rules := &Rules{Triggers: "SET NEW.Tenant_id = 4"}
	if !rules.MayChange("tenant_id") || rules.MayChange("tenant") || rules.IsChecked("tenant_id") {
		t.Error("a column is matched by other than its whole name in the triggers")
	}
	rules.Opaque = true
	if !rules.MayChange("tenant") {
		t.Error("an opaque trigger spares a column")
	}
}
