package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rowrelay/applier"
	compiled "rowrelay/config/spec"
	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
	"rowrelay/internal/lineage"
	"rowrelay/replicator"
	"rowrelay/schema"
)

// route is a source and a target whose writes might come back to it.
type route struct {
	source   func() (replicator.Source, error)
	target   applier.Traceable
	settings compiled.Target
	owner    applier.Owner

	location applier.Location
	// shared says that the target's writes reach the source's tables. It was found for the source as asked describes it.
	shared bool
	asked  string
}

// newRoute returns nil for a target that can't be a source.
func newRoute(source func() (replicator.Source, error), target applier.Target, settings compiled.Target, owner applier.Owner) *route {
	traceable, is := target.(applier.Traceable)
	if !is || !settings.MayBeSource() {
		return nil
	}
	return &route{source: source, target: traceable, settings: settings, owner: owner}
}

// locate asks the target only if it hasn't been asked about these tables.
func (r *route) locate(ctx context.Context, tables []*schema.Table) error {
	isNew := func(table *schema.Table) bool { return r.location.Names[table.Name] == schema.Name{} }
	if r.location.Server != "" && !slices.ContainsFunc(tables, isNew) {
		return nil
	}
	location, err := r.target.Locate(ctx, r.owner, tables)
	if err == nil {
		r.location = location
	}
	return err
}

var errUntraced = errors.New("can't ask the source whether the target's writes would come back to it")

// untracedBy hides a fault, since the source's own are shown for the source. A limit may be the target's.
func untracedBy(err error) error {
	if connlimit.IsRefusal(err) && fault.Of(err) == nil {
		return fmt.Errorf("%w: %w", errUntraced, err)
	}
	return fmt.Errorf("%w: %s", errUntraced, err.Error())
}

// look reads the source's lineage. The target must have been located.
func (r *route) look(ctx context.Context) (view lineage.View, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	source, err := r.source()
	if err == nil {
		view, err = source.Lineage(ctx)
	}
	if err == nil {
		err = r.findShared(ctx, source, view)
	}
	if err != nil {
		return view, untracedBy(err)
	}
	return view, nil
}

func (r *route) findShared(ctx context.Context, source replicator.Source, view lineage.View) error {
	facts := fmt.Sprint(view.Server, view.IsReplica, r.location.Server)
	if facts == r.asked {
		return nil
	}
	r.shared = false
	if view.MayShareTables(r.location.Server) {
		resolved, err := r.settings.ResolveURL()
		if err != nil {
			return err
		}
		r.shared, err = source.Is(ctx, resolved)
		if err != nil {
			return err
		}
	}
	r.asked = facts
	return nil
}

// plan is what a route would post, without the links that it must not have.
type plan struct {
	feeds []lineage.Feed
	// refusal is about a link that was left out, and standoff about one whose loop another pipeline has to open.
	refusal  *applier.TableError
	standoff error
	// mayBeStale says that the refusal rests on what one pipeline has heard of another.
	mayBeStale bool
	// deselected says that the refused table is no longer selected.
	deselected bool
}

func (r *route) plan(view lineage.View, tables []*schema.Table) (p plan) {
	now := time.Now().UnixMicro()
	for _, table := range tables {
		link := lineage.Link{
			From: view.Table(table.Name), To: lineage.Table{Server: r.location.Server, Name: r.location.Names[table.Name]},
			Pipeline: r.owner.Pipeline, Owner: r.location.Owner, Where: r.location.Where, Since: now,
		}
		since, posted := r.postedSince(link)
		if posted {
			link.Since = since
		}
		feed := view.Trace(link)
		loop := feed.Loop()
		switch {
		case r.shared && (view.Selects(link.To.Name) || link.To.Name == link.From.Name):
			p.refusal = &applier.TableError{Table: table.ID, Err: intoSource(table.Name, link.To.Name)}
			p.mayBeStale, p.deselected = false, !view.Selects(link.From.Name)
			continue
		case loop != nil && (!posted || link.IsYoungest(loop)):
			p.refusal = &applier.TableError{Table: table.ID, Err: closesLoop(link, loop)}
			p.mayBeStale, p.deselected = !posted && len(loop) > 1, !view.Selects(link.From.Name)
			continue
		case loop != nil:
			p.standoff = fmt.Errorf("a newer pipeline has to give way, since %s; %s", describeLoop(link, loop), loopCure(loop))
		}
		p.feeds = append(p.feeds, feed)
	}
	slices.SortFunc(p.feeds, func(a, b lineage.Feed) int { return lineage.Compare(a.Link, b.Link) })
	p.feeds = slices.CompactFunc(p.feeds, lineage.Feed.Equal)
	return p
}

func (r *route) postedSince(link lineage.Link) (since int64, posted bool) {
	at, posted := slices.BinarySearchFunc(r.location.Posted, link, func(feed lineage.Feed, link lineage.Link) int {
		return lineage.Compare(feed.Link, link)
	})
	if !posted {
		return 0, false
	}
	return r.location.Posted[at].Since, true
}

// hasPosted reports whether tables that have been located have their links.
func (r *route) hasPosted(tables []*schema.Table) bool {
	posted := map[schema.Name]bool{}
	for _, feed := range r.location.Posted {
		posted[feed.To.Name] = true
	}
	return !slices.ContainsFunc(tables, func(table *schema.Table) bool { return !posted[r.location.Names[table.Name]] })
}

// decide plans, and before it refuses on hearsay gives the news of a removed pipeline the time to arrive.
func (r *route) decide(ctx context.Context, tables []*schema.Table) (plan, error) {
	if err := r.locate(ctx, tables); err != nil {
		return plan{}, err
	}
	for started := time.Now(); ; {
		view, err := r.look(ctx)
		if err != nil {
			return plan{}, err
		}
		p := r.plan(view, tables)
		if !p.mayBeStale || time.Since(started) > 2*hopTime {
			return p, nil
		}
		if err := sleep(ctx, settlePoll); err != nil {
			return plan{}, err
		}
	}
}

// foresee refuses a new pipeline, and changes nothing. It asks for the tables only if there can be cause.
func (r *route) foresee(ctx context.Context, list func() []*schema.Table) error {
	if err := r.locate(ctx, nil); err != nil {
		return err
	}
	view, err := r.look(ctx)
	if err != nil {
		return err
	}
	source, err := r.source()
	if err != nil {
		return err
	}
	untraced, err := source.Untraced(ctx)
	if err != nil {
		return untracedBy(err)
	}
	if !r.shared && len(view.Feeds)+len(untraced) == 0 {
		return nil
	}
	tables := list()
	p, err := r.decide(ctx, tables)
	if err != nil {
		return err
	}
	if p.refusal != nil {
		return p.refusal.Err // the table's id isn't the log's
	}
	if len(untraced) == 0 {
		return nil
	}
	return r.refuseUntraced(ctx, tables, untraced)
}

// refuseUntraced is for tables that some unknown pipeline writes. A loop would end in a table that is there already.
func (r *route) refuseUntraced(ctx context.Context, tables []*schema.Table, grants map[schema.Name]string) error {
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

func intoSource(from, to schema.Name) error {
	cause := fmt.Errorf("table %s would be written to %s, which is itself a selected table of the source", from, to)
	const cure = "select fewer tables, or send this one to a database that isn't selected, with rename_schemas or target_schema"
	return fault.Setup(cause, cure)
}

func closesLoop(link lineage.Link, loop []lineage.Link) error {
	return fault.Setup(fmt.Errorf("this pipeline would close a loop: %s", describeLoop(link, loop)), loopCure(loop))
}

func describeLoop(link lineage.Link, loop []lineage.Link) string {
	pipelines := map[string]bool{}
	for _, other := range loop {
		pipelines[other.Pipeline] = true
	}
	return fmt.Sprintf("the source's table %s is fed from the target's table %s, by pipeline %s",
		link.From.Name, link.To.Name, strings.Join(slices.Sorted(maps.Keys(pipelines)), " and "))
}

func loopCure(loop []lineage.Link) string {
	return fmt.Sprintf("mirror the table one way only, or remove pipeline %s; if its data folder is gone, run in its target (%s): %s",
		loop[0].Pipeline, loop[0].Where, loop[0].Withdrawal())
}
