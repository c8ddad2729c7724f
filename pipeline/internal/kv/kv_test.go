package kv_test

import (
	"slices"
	"strings"
	"testing"

	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/internal/parttest"
	"rowrelay/wal"
)

func TestValuesComeBackAndADamagedOneIsNamed(t *testing.T) {
	store := parttest.NewStore(t)
	var write wal.Write
	kv.Put(&write, "number/a", kv.Encode(1))
	kv.Put(&write, "number/b", kv.Encode(2))
	kv.Put(&write, "text", kv.Encode("three"))
	parttest.Must(t, store.Write(t.Context(), write))

	numbers, err := kv.List[int](store.Store, "number/")
	slices.Sort(numbers)
	if err != nil || !slices.Equal(numbers, []int{1, 2}) {
		t.Errorf("listed %v, %v", numbers, err)
	}
	if missing, err := kv.Get[int](store.Store, "none"); missing != 0 || err != nil {
		t.Errorf("a missing key gave %d, %v", missing, err)
	}
	if _, err := kv.Get[int](store.Store, "text"); err == nil || !strings.Contains(err.Error(), "key text is damaged") {
		t.Errorf("a damaged key gave %v", err)
	}
}
