package snapshot

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/replicator/mysql/internal/history"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

func TestMethodsTakeTurns(t *testing.T) {
	for name, c := range map[string]struct {
		transactional, denied, globalDenied bool
		waited                              time.Duration
		want                                []Method
	}{
		"InnoDB":          {transactional: true, want: []Method{ByTableLocks, ByQuiet, ByTableLocks}},
		"InnoDB, starved": {transactional: true, waited: time.Minute, want: []Method{ByTableLocks, ByQuiet, ByServerLock}},
		"InnoDB, with no grant": {
			transactional: true, denied: true, globalDenied: true, waited: time.Minute, want: []Method{ByQuiet, ByQuiet},
		},
		"MyISAM":                   {want: []Method{ByTableLocks, ByTableLocks}},
		"MyISAM, with only RELOAD": {denied: true, want: []Method{ByServerLock}},
	} {
		taker := NewTaker(&server.Server{}, nil, "")
		taker.locker.denied["shop"] = c.denied
		taker.locker.globalDenied = c.globalDenied
		table := &history.Table{Name: schema.Name{Namespace: "shop"}, Transactional: c.transactional}
		for attempts, want := range c.want {
			if got := taker.Method(table, attempts, c.waited); got != want {
				t.Errorf("%s: attempt %d has the method %d, want %d", name, attempts, got, want)
			}
		}
	}
}

func TestATableThatCanNeverBeLockedIsRefused(t *testing.T) {
	taker := NewTaker(&server.Server{}, nil, "")
	taker.locker.globalDenied = true
	err := taker.CheckGrants(t.Context(), ByServerLock, schema.Name{Namespace: "shop", Local: "t"})
	if refusal := fault.Of(err); refusal == nil || !strings.Contains(refusal.Cure, "GRANT LOCK TABLES ON `shop`.*") {
		t.Errorf("got %v", err)
	}
}

func TestASpoolGivesItsRowsBackAndHasNoName(t *testing.T) {
	folder := t.TempDir()
	want := []string{"a", "", strings.Repeat("b", 100_000), "c"}
	s, err := newSpool(folder, &schema.Table{}, func(emit func(schema.Row) error) error {
		for _, row := range want {
			if err := emit(schema.Row(row)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the folder has %v, %v", left, err)
	}
	var got []string
	err = s.scan(func(row schema.Row) error {
		got = append(got, string(row))
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %.20q, %v", got, err)
	}
}
