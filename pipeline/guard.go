package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/lineage"
	"rowrelay/replicator"
	"rowrelay/schema"
)

const (
	// A running pipeline passes its source's lineage on every tracePoll, so news takes under hopTime for each pipeline.
	tracePoll = time.Second
	hopTime   = 1500 * time.Millisecond
	// A new link waits for news from so many pipelines at most, and looks every settlePoll meanwhile.
	maxHops    = 4
	settlePoll = 200 * time.Millisecond

	lookPatience, postPatience = 10 * time.Second, 30 * time.Second
)

// guard is a feed that hands out no table before its link has been admitted: found not to lead back to the source, and posted.
type guard struct {
	applier.Feed
	ctx      context.Context
	pipeline *pipeline

	mu    sync.Mutex
	route *route
	// admitted has the source's names.
	admitted map[schema.Name]bool
}

// routeTo returns nil for a target that can't be a source.
func (d *delivery) routeTo(target applier.Target) *route {
	return newRoute(d.pipeline.latestSource, target, d.config, d.owner())
}

// latestSource can lend the capture's connections.
func (p *pipeline) latestSource() (replicator.Source, error) {
	if opened := p.opened.Load(); opened != nil {
		return *opened, nil
	}
	return p.config.Source.Open()
}

func (p *pipeline) liveTables() (tables []*schema.Table) {
	p.ledger.read(func() { tables = p.ledger.liveTables() })
	return tables
}

func (p *pipeline) isDropped(id schema.TableID) (dropped bool) {
	p.ledger.read(func() { dropped = p.ledger.tables[id] == nil || p.ledger.tables[id].Dropped })
	return dropped
}

// errNotDroppedYet is no fault, so that it doesn't end a mirror which was started with the cure.
var errNotDroppedYet = errors.New("the log has yet to let go of a refused table that is no longer selected")

// applyGuarded is Apply, for as long as the target's writes don't come back to the source.
func (d *delivery) applyGuarded(ctx context.Context, target applier.Target, feed applier.Feed) error {
	route := d.routeTo(target)
	if route == nil {
		return target.Apply(ctx, feed)
	}
	guarded, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	g := &guard{Feed: feed, ctx: guarded, pipeline: d.pipeline, route: route}
	if err := g.review(); err != nil {
		return err
	}
	var watcher sync.WaitGroup
	watcher.Go(func() { cancel(g.watch()) })
	err := target.Apply(guarded, g)
	if ctx.Err() == nil && guarded.Err() != nil {
		err = context.Cause(guarded)
	}
	cancel(nil)
	watcher.Wait()
	return err
}

func (g *guard) watch() error {
	for {
		if err := sleep(g.ctx, tracePoll); err != nil {
			return err
		}
		if err := g.review(); err != nil {
			return err
		}
	}
}

// review admits the source's present tables. While the source is away, nothing can go round.
func (g *guard) review() error {
	if g.pipeline.source.failing.Load() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.admit(nil); !errors.Is(err, errUntraced) {
		return err
	}
	return nil
}

func (g *guard) Next(ctx context.Context) (applier.Batch, error) {
	batch, err := g.Feed.Next(ctx)
	var named []*schema.Table
	for i := range batch.Records {
		if record := &batch.Records[i]; (record.Op == schema.CopyBegin || record.Op == schema.Define) && !record.Table.Dropped {
			named = append(named, record.Table)
		}
	}
	if err != nil || named == nil {
		return batch, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.ContainsFunc(named, func(table *schema.Table) bool { return !g.admitted[table.Name] }) {
		return batch, nil
	}
	err = g.admit(named)
	// An earlier admission stands while the source is away.
	if errors.Is(err, errUntraced) && g.route.hasPosted(named) {
		return batch, nil
	}
	return batch, err
}

// admit posts the links of the source's tables, and of further ones that the log still has. It returns once a
// look after the last post has found no loop, and the news of links that were made meanwhile has had time to arrive.
func (g *guard) admit(further []*schema.Table) error {
	tables, r := slices.Concat(g.pipeline.liveTables(), further), g.route
	// fresh has the tables whose links this call has posted, at postedAt.
	fresh := map[schema.Name]bool{}
	var postedAt time.Time
	for {
		p, err := r.decide(g.ctx, tables)
		if err != nil {
			return err
		}
		isNew := func(feed lineage.Feed) bool {
			_, posted := r.postedSince(feed.Link)
			return !posted
		}
		if p.refusal != nil {
			p.feeds = slices.DeleteFunc(p.feeds, isNew)
		}
		for _, feed := range p.feeds {
			if isNew(feed) {
				fresh[feed.From.Name], postedAt = true, time.Now()
			}
		}
		changed := !slices.EqualFunc(p.feeds, r.location.Posted, lineage.Feed.Equal)
		if changed {
			err = g.post(p.feeds)
		}
		switch {
		case err != nil:
			return err
		case p.refusal != nil && p.deselected && !g.pipeline.isDropped(p.refusal.Table):
			return errNotDroppedYet
		case p.refusal != nil:
			return p.refusal
		case p.standoff != nil:
			return p.standoff
		case changed:
			continue
		}
		if time.Since(postedAt) >= timeForNews(p.feeds, fresh) {
			break
		}
		if err := sleep(g.ctx, settlePoll); err != nil {
			return err
		}
	}
	g.admitted = map[schema.Name]bool{}
	for _, table := range tables {
		g.admitted[table.Name] = true
	}
	return nil
}

// timeForNews is how long it takes to hear of a link that was made upstream of some tables. It is zero if nothing feeds them.
func timeForNews(feeds []lineage.Feed, tables map[schema.Name]bool) time.Duration {
	hops := 0
	for _, feed := range feeds {
		if tables[feed.From.Name] {
			hops = max(hops, len(feed.Upstream))
		}
	}
	return time.Duration(min(hops, maxHops)) * hopTime
}

func (g *guard) post(feeds []lineage.Feed) error {
	ctx, cancel := context.WithTimeout(g.ctx, postPatience)
	defer cancel()
	err := g.route.target.Post(ctx, g.route.owner, feeds)
	if err == nil {
		g.route.location.Posted = feeds
	}
	return err
}
