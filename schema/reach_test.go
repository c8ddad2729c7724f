package schema_test

import (
	"slices"
	"testing"

	"rowrelay/schema"
)

func TestReachVisitsEachTableOfACycleOnce(t *testing.T) {
	children := map[schema.TableID][]schema.TableID{1: {2, 3}, 2: {4, 2}, 3: {4}, 4: {1}, 5: {1}}
	got := schema.Reach(1, func(id schema.TableID) []schema.TableID { return children[id] })
	if !slices.Equal(got, []schema.TableID{1, 2, 3, 4}) {
		t.Errorf("reached %v", got)
	}
}
