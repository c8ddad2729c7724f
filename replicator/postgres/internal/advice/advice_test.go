package advice_test

import (
	"errors"
	"strings"
	"testing"

	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/fake"
)

func TestASettingsCureSuitsTheHosting(t *testing.T) {
	for hosting, want := range map[string][2]string{
		"": {"run: ALTER SYSTEM SET a = 1; then restart PostgreSQL", "run: ALTER SYSTEM SET a = 1; SELECT pg_reload_conf()"},
		"amazon": {
			"set a to 1 in the DB parameter group (on Aurora, the DB cluster's); then restart PostgreSQL",
			"set a to 1 in the DB parameter group (on Aurora, the DB cluster's)",
		},
		"cloudsql": {
			"run, with the instance's other flags too: gcloud sql instances patch INSTANCE --database-flags=a=1",
			"run, with the instance's other flags too: gcloud sql instances patch INSTANCE --database-flags=a=1",
		},
	} {
		h := advice.HostingOf(t.Context(), &fake.Answers{{hosting}})
		if got := [2]string{h.SetAndRestart("a", "1"), h.SetAndReload("a", "1")}; got != want {
			t.Errorf("%q: got %q", hosting, got)
		}
	}
}

func TestGoingBackIsALostPositionWithItsOwnText(t *testing.T) {
	err := advice.WentBack("a sign", "shop")
	if !errors.Is(err, replicator.ErrWentBack) || !errors.Is(err, replicator.ErrPositionLost) {
		t.Errorf("%v isn't of the contract's classes", err)
	}
	if text := err.Error(); !strings.Contains(text, "rowrelay resync shop") || strings.Contains(text, replicator.ErrPositionLost.Error()) {
		t.Errorf("got %q", text)
	}
}

func TestALongListIsCutShort(t *testing.T) {
	got := advice.Some(advice.Distinct(strings.Split("aabcdefghijkl", "")), ",")
	if got != "a,b,c,d,e,f,g,h,i,j,and 2 more" {
		t.Errorf("got %q", got)
	}
}
