package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestAllOfKeepsLongListsShallow(t *testing.T) {
	if got := AllOf(nil); got != True {
		t.Errorf("no conditions give %s", got)
	}
	all := AllOf(slices.Repeat([]string{"x"}, 1000))
	if strings.Count(all, "x") != 1000 || strings.Contains(all, strings.Repeat("x AND ", 100)) {
		t.Errorf("want 1000 conditions in runs of at most 100, got %s", all)
	}
}

func TestLists(t *testing.T) {
	columns := []string{"a", "b", "c"}
	for got, want := range map[string]string{
		Assign(columns[:2], Qualify("s", columns[:2])): "a = s.a, b = s.b",
		ListSome(columns, 3):                           "a, b, c",
		ListSome(columns, 1):                           "a, and 2 more",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
