package warning_test

import (
	"slices"
	"testing"

	"rowrelay/replicator/internal/warning"
)

type calls []string

func (c *calls) Warn(key, text string) { *c = append(*c, key+"="+text) }

func TestOnlyChangesAreTold(t *testing.T) {
	var set warning.Set
	for _, step := range []struct {
		warnings map[string]string
		want     calls
	}{
		{map[string]string{"a": "1", "b": "1", "c": "1"}, calls{"a=1", "b=1", "c=1"}},
		{map[string]string{"a": "1", "b": "2"}, calls{"b=2", "c="}},
		{map[string]string{"a": "1", "b": ""}, calls{"b="}},
		{map[string]string{"a": "1", "b": ""}, nil},
	} {
		var got calls
		set.Replace(&got, step.warnings)
		slices.Sort(got)
		if !slices.Equal(got, step.want) {
			t.Errorf("%v: told %q, want %q", step.warnings, got, step.want)
		}
	}
}
