package loop

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"rowrelay/applier"
	"rowrelay/config/spec"
	"rowrelay/internal/fault"
	"rowrelay/internal/lineage"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// server is a database with the table items, as a source. It keeps the feeds that are posted to it.
type server struct {
	replicator.Source
	name  lineage.Server
	mu    sync.Mutex
	feeds []lineage.Feed
}

var items = &schema.Table{ID: 1, Name: schema.Name{Namespace: "public", Local: "items"}}

func (s *server) Lineage(context.Context) (lineage.View, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := lineage.View{Server: s.name, Selects: func(schema.Name) bool { return true }}
	view.Add(slices.Clone(s.feeds))
	return view, nil
}

func (*server) Untraced(context.Context) (map[schema.Name]string, error) { return nil, nil }

// asTarget is a server in that role.
type asTarget struct {
	applier.Target
	applier.Traceable
	server *server
}

func (t asTarget) Locate(_ context.Context, owner applier.Owner, _ []*schema.Table) (applier.Location, error) {
	return applier.Location{Server: t.server.name, Owner: owner.Pipeline, Names: map[schema.Name]schema.Name{items.Name: items.Name}}, nil
}

func (t asTarget) Post(_ context.Context, _ applier.Owner, feeds []lineage.Feed) error {
	t.server.mu.Lock()
	defer t.server.mu.Unlock()
	t.server.feeds = slices.Clone(feeds)
	return nil
}

func (asTarget) Apply(context.Context, applier.Feed) error { return nil }

type feed struct{ applier.Feed }

func (feed) Tables() []*schema.Table { return []*schema.Table{items} }

func TestTheLinkThatWouldCloseALoopIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers := map[byte]*server{'a': {name: "a"}, 'b': {name: "b"}, 'c': {name: "c"}}
		// A pipeline's name is that of its source and its target.
		route := func(pipeline string) (*Route, applier.Target) {
			target := asTarget{server: servers[pipeline[1]]}
			open := func() (replicator.Source, error) { return servers[pipeline[0]], nil }
			return NewRoute(open, target, spec.Target{MayBeSource: func() bool { return true }}, applier.Owner{Pipeline: pipeline}), target
		}
		run := func(pipeline string) error {
			r, target := route(pipeline)
			return r.Guard(t.Context(), target, feed{}, func() bool { return false })
		}
		if err := errors.Join(run("ab"), run("bc")); err != nil {
			t.Fatalf("a chain gave %v", err)
		}
		closing, _ := route("ca")
		for _, err := range []error{closing.Foresee(t.Context(), feed{}.Tables), run("ca")} {
			if fault.Of(err) == nil || !strings.Contains(err.Error(), "would close a loop") || !strings.Contains(err.Error(), "ab and bc") {
				t.Errorf("the third link gave %v", err)
			}
		}
		if posted := servers['a'].feeds; len(posted) > 0 {
			t.Errorf("the refused link was posted: %+v", posted)
		}
	})
}
