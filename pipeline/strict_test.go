package pipeline

import (
	"slices"
	"testing"

	"rowrelay/config"
)

func TestStrictIsTheDefaultWhetherOrNotItIsWritten(t *testing.T) {
	with := func(strict *bool) config.Pipeline {
		return config.Pipeline{Name: "shop", Targets: []config.Target{
			{Name: "db", URL: "sqlite:/shop.db", Strict: strict}, {Name: "hook", URL: "http://localhost/cdc", Strict: strict},
		}}
	}
	stored := spec{Config: with(nil)}
	for _, strict := range []*bool{nil, new(true)} {
		edited := stored.edited(with(strict))
		if details := differences(stored, edited); details != nil {
			t.Errorf("the same settings would %q", details)
		}
		if edited.Config.Targets[1].Strict != nil {
			t.Error("a node of the first release would refuse the endpoint")
		}
	}
	details := differences(stored, stored.edited(with(new(false))))
	if !slices.Equal(details, []string{"change target db", "change target hook"}) {
		t.Errorf("strict: false would %q", details)
	}
}
