package registry

import (
	"slices"
	"strings"
	"testing"

	"rowrelay/config"
)

func TestStrictIsTheDefaultWhetherOrNotItIsWritten(t *testing.T) {
	with := func(strict *bool) config.Pipeline {
		return config.Pipeline{Name: "shop", Targets: []config.Target{
			{Name: "db", URL: "sqlite:/shop.db", Strict: strict}, {Name: "hook", URL: "http://localhost/cdc", Strict: strict},
		}}
	}
	stored := Entry{Config: with(nil)}
	for _, strict := range []*bool{nil, new(true)} {
		edited := stored.Edited(with(strict))
		if details := differences(stored, edited); details != nil {
			t.Errorf("the same settings would %q", details)
		}
		if edited.Config.Targets[1].Strict != nil {
			t.Error("a node of the first release would refuse the endpoint")
		}
	}
	details := differences(stored, stored.Edited(with(new(false))))
	if !slices.Equal(details, []string{"change target db", "change target hook"}) {
		t.Errorf("strict: false would %q", details)
	}
}

// targetsOf reads words like "URL" and "NAME=URL".
func targetsOf(text string) (p config.Pipeline) {
	for word := range strings.FieldsSeq(text) {
		name, url, _ := strings.Cut(word, "=")
		if strings.Contains(name, ":") || url == "" {
			name = ""
			url = word
		}
		p.Targets = append(p.Targets, config.Target{Name: name, URL: url})
	}
	return p
}

func TestWhichTargetIsWhichAfterAnEdit(t *testing.T) {
	t.Setenv("HOOK", "http://a")
	for _, c := range []struct{ before, after, want string }{
		{"http://a", "iris=http://a", "iris was http"},
		{"iris=http://a", "http://a", "iris was iris"},
		{"http://u:old@a", "http://u:new@a", "http was http"},
		{"http://a", "${HOOK}", "http was http"},
		{"http://a", "http://b", "http is new"},
		{"http://a?tenant=1", "http://a?tenant=2", "http is new"},
		{"kafka://a", "kafka://b", "kafka is new"},
		{"http://a", "http=http://b", "http was http"},
		{"x=http://a y=http://b", "x=http://b y=http://a", "x was y, y was x"},
		{"x=http://a", "x=http://b y=http://a", "x is new, y was x"},
		{"postgres://a/x", "postgres://moved/x", "postgres was postgres"},
		{"x=http://a", "x=sqlite:/a", "x is new"},
		{"x=http://a", "x=kafka://a", "x is new"},
		{"postgres://a/x", "mysql://a/x", "mysql is new"},
		{
			"postgres://u:old@a/x postgres://b/x", "postgres://new/x postgres://b/x postgres://u:new@a/x",
			"postgres-3 is new, postgres-2 was postgres-2, postgres was postgres",
		},
	} {
		before := Entry{}.Edited(targetsOf(c.before))
		after := before.Edited(targetsOf(c.after))
		var got []string
		for _, target := range after.Config.Targets {
			if earlier := before.targetWithID(after.identityOf(target).ID); earlier != nil {
				got = append(got, target.Name+" was "+earlier.Name)
			} else {
				got = append(got, target.Name+" is new")
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("from %s to %s: %v, want %s", c.before, c.after, got, c.want)
		}
		if again := after.Edited(targetsOf(c.after)); differences(after, again) != nil {
			t.Errorf("%s applied twice: %v", c.after, differences(after, again))
		}
	}
}

func TestEndpointWhoseVariableChangesIsNew(t *testing.T) {
	t.Setenv("HOOK", "http://a")
	before := Entry{}.Edited(targetsOf("${HOOK}"))
	t.Setenv("HOOK", "http://b")
	if dropped := before.TargetsNotIn(before.Edited(targetsOf("${HOOK}"))); len(dropped) != 1 {
		t.Fatalf("dropped %v", dropped)
	}
}

func TestOnlyAnEarlierReleasesExclusionsAreInherited(t *testing.T) {
	earlier := Entry{Config: config.Pipeline{Source: config.Source{ExcludeTables: []string{"old"}}}}
	wanted := config.Pipeline{Source: config.Source{ExcludeTables: []string{"old", "added"}}}
	if got := earlier.Edited(wanted).Edited(wanted).InheritedExclusions(); len(got) != 1 || got[0].Pattern != "old" {
		t.Errorf("inherited %v", got)
	}
}
