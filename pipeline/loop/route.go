package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rowrelay/applier"
	"rowrelay/config/spec"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/internal/lineage"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// A running pipeline passes its source's lineage on every lineagePoll, so news takes under hopTime for each pipeline.
	lineagePoll = time.Second
	hopTime     = 1500 * time.Millisecond
	// A new link waits for news from so many pipelines at most, and looks every newsPoll meanwhile.
	maxHops  = 4
	newsPoll = 200 * time.Millisecond

	readTimeout = 10 * time.Second
	postTimeout = 30 * time.Second
)

// ErrUntraced is in the chain of an error of the source's, which couldn't be asked.
var ErrUntraced = errors.New("can't ask the source whether the target's writes would come back to it")

// Route is a source, and a target whose writes might come back to it. One goroutine at a time may use it.
type Route struct {
	source   Opener
	target   applier.Traceable
	settings spec.Target
	owner    applier.Owner

	location applier.Location
	// sharesTables says that the target's writes reach the source's tables. It was found for the servers that sharingOf describes.
	sharesTables bool
	sharingOf    string
}

// NewRoute returns nil for a target that can't be a source.
func NewRoute(source Opener, target applier.Target, settings spec.Target, owner applier.Owner) *Route {
	traceable, is := target.(applier.Traceable)
	if !is || !settings.MayBeSource() {
		return nil
	}
	return &Route{source: source, target: traceable, settings: settings, owner: owner}
}

// Names returns the target's full name for each table.
func (r *Route) Names(ctx context.Context, tables []*schema.Table) (map[schema.Name]schema.Name, error) {
	err := r.locate(ctx, tables)
	return r.location.Names, err
}

// locate asks the target only if it hasn't been asked about these tables.
func (r *Route) locate(ctx context.Context, tables []*schema.Table) error {
	isNew := func(table *schema.Table) bool { return r.location.Names[table.Name] == schema.Name{} }
	if r.location.Server != "" && !slices.ContainsFunc(tables, isNew) {
		return nil
	}
	location, err := r.target.Locate(ctx, r.owner, tables)
	if err != nil {
		return err
	}
	r.location = location
	return nil
}

// readLineage asks the source. The target must have been located.
func (r *Route) readLineage(ctx context.Context) (lineage.View, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	source, err := r.source()
	if err != nil {
		return lineage.View{}, untraced(err)
	}
	view, err := source.Lineage(ctx)
	if err != nil {
		return view, untraced(err)
	}
	if err := r.findSharing(ctx, source, view); err != nil {
		return view, untraced(err)
	}
	return view, nil
}

// untraced hides a fault, since the source's own are shown for the source. A limit on connections may be the target's.
func untraced(err error) error {
	if connlimit.IsRefusal(err) && fault.Of(err) == nil {
		return fmt.Errorf("%w: %w", ErrUntraced, err)
	}
	return fmt.Errorf("%w: %s", ErrUntraced, err.Error())
}

func (r *Route) findSharing(ctx context.Context, source replicator.Source, view lineage.View) (err error) {
	servers := fmt.Sprint(view.Server, view.IsReplica, r.location.Server)
	if servers == r.sharingOf {
		return nil
	}
	r.sharesTables = false
	if view.MayShareTables(r.location.Server) {
		r.sharesTables, err = leadsTo(ctx, r.settings, source)
		if err != nil {
			return err
		}
	}
	r.sharingOf = servers
	return nil
}

// postedSince returns when a link was first posted, if it was.
func (r *Route) postedSince(link lineage.Link) (since int64, posted bool) {
	at, posted := slices.BinarySearchFunc(r.location.Posted, link, func(feed lineage.Feed, link lineage.Link) int {
		return lineage.Compare(feed.Link, link)
	})
	if !posted {
		return 0, false
	}
	return r.location.Posted[at].Since, true
}

// hasPosted reports whether tables that have been located have their links.
func (r *Route) hasPosted(tables []*schema.Table) bool {
	posted := map[schema.Name]bool{}
	for _, feed := range r.location.Posted {
		posted[feed.To.Name] = true
	}
	return !slices.ContainsFunc(tables, func(table *schema.Table) bool { return !posted[r.location.Names[table.Name]] })
}

func (r *Route) post(ctx context.Context, feeds []lineage.Feed) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	if err := r.target.Post(ctx, r.owner, feeds); err != nil {
		return err
	}
	r.location.Posted = feeds
	return nil
}

// Foresee refuses a new pipeline that would close a loop, and changes nothing. It asks for the tables only if there can be cause.
func (r *Route) Foresee(ctx context.Context, listTables func() []*schema.Table) error {
	if err := r.locate(ctx, nil); err != nil {
		return err
	}
	view, err := r.readLineage(ctx)
	if err != nil {
		return err
	}
	source, err := r.source()
	if err != nil {
		return err
	}
	grants, err := source.Untraced(ctx)
	if err != nil {
		return untraced(err)
	}
	if !r.sharesTables && len(view.Feeds)+len(grants) == 0 {
		return nil
	}
	tables := listTables()
	p, err := r.decide(ctx, tables)
	if err != nil {
		return err
	}
	if p.refusal != nil {
		return p.refusal.Err // without the table's id, which isn't the log's
	}
	if len(grants) == 0 {
		return nil
	}
	return r.refuseUnseen(ctx, tables, grants)
}

// refuseUnseen is for tables that some unknown pipeline writes. A loop would end in a table that the target has already.
func (r *Route) refuseUnseen(ctx context.Context, tables []*schema.Table, grants map[schema.Name]string) error {
	tables = slices.DeleteFunc(slices.Clone(tables), func(table *schema.Table) bool { return grants[table.Name] == "" })
	foreign, err := r.target.Foreign(ctx, tables)
	if err != nil || len(foreign) == 0 {
		return err
	}
	name := foreign[0].Name
	cause := fmt.Errorf("another pipeline made the source's table %s, and the source's user may not see whether it is fed from %s "+
		"in the target, which would close a loop", name, r.location.Names[name])
	return fault.Setup(cause, "have a DBA of the source run: "+grants[name])
}
