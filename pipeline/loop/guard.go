package loop

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/lineage"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/schema"
)

// errNotDroppedYet is no fault, so that it doesn't end a mirror which was started with the cure.
var errNotDroppedYet = errors.New("the log has yet to let go of a refused table that is no longer selected")

// guard is a feed that hands out no table before its link has been admitted: found not to lead back to the source, and posted.
type guard struct {
	applier.Feed
	ctx             context.Context
	isSourceFailing func() bool

	mu    sync.Mutex
	route *Route
	// admitted has the source's names.
	admitted map[schema.Name]bool
}

// Guard calls a target's Apply with a feed, for as long as the target's writes don't come back to the source.
func (r *Route) Guard(ctx context.Context, target applier.Target, feed applier.Feed, isSourceFailing func() bool) error {
	guarded, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	g := &guard{Feed: feed, ctx: guarded, isSourceFailing: isSourceFailing, route: r}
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
		if err := notify.Sleep(g.ctx, lineagePoll); err != nil {
			return err
		}
		if err := g.review(); err != nil {
			return err
		}
	}
}

// review admits the source's present tables. While the source is away, nothing can go round.
func (g *guard) review() error {
	if g.isSourceFailing() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.admit(nil); !errors.Is(err, ErrUntraced) {
		return err
	}
	return nil
}

func (g *guard) Next(ctx context.Context) (applier.Batch, error) {
	batch, err := g.Feed.Next(ctx)
	if err != nil {
		return batch, err
	}
	var introduced []*schema.Table
	for i := range batch.Records {
		record := &batch.Records[i]
		if (record.Op == schema.CopyBegin || record.Op == schema.Define) && !record.Table.Dropped {
			introduced = append(introduced, record.Table)
		}
	}
	if introduced == nil {
		return batch, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.ContainsFunc(introduced, func(table *schema.Table) bool { return !g.admitted[table.Name] }) {
		return batch, nil
	}
	err = g.admit(introduced)
	// An earlier admission stands while the source is away.
	if errors.Is(err, ErrUntraced) && g.route.hasPosted(introduced) {
		return batch, nil
	}
	return batch, err
}

// admit posts the links of the source's tables, and of further ones that the log still has. It returns once a
// look after the last post has found no loop, and the news of links that were made meanwhile has had time to arrive.
func (g *guard) admit(further []*schema.Table) error {
	tables := slices.Concat(g.Tables(), further)
	r := g.route
	isNew := func(feed lineage.Feed) bool {
		_, posted := r.postedSince(feed.Link)
		return !posted
	}
	// fresh has the tables whose links this call has posted, the last at postedAt.
	fresh := map[schema.Name]bool{}
	var postedAt time.Time
	for {
		p, err := r.decide(g.ctx, tables)
		if err != nil {
			return err
		}
		if p.refusal != nil {
			p.feeds = slices.DeleteFunc(p.feeds, isNew)
		}
		for _, feed := range p.feeds {
			if isNew(feed) {
				fresh[feed.From.Name] = true
				postedAt = time.Now()
			}
		}
		changed := !slices.EqualFunc(p.feeds, r.location.Posted, lineage.Feed.Equal)
		if changed {
			if err := r.post(g.ctx, p.feeds); err != nil {
				return err
			}
		}
		if err := g.objection(p); err != nil {
			return err
		}
		if changed {
			continue
		}
		if time.Since(postedAt) >= timeForNews(p.feeds, fresh) {
			break
		}
		if err := notify.Sleep(g.ctx, newsPoll); err != nil {
			return err
		}
	}
	g.admitted = map[schema.Name]bool{}
	for _, table := range tables {
		g.admitted[table.Name] = true
	}
	return nil
}

// objection returns why the target can't go on with a plan, if so.
func (g *guard) objection(p plan) error {
	if p.refusal == nil {
		return p.standoff
	}
	isLive := slices.ContainsFunc(g.Tables(), func(table *schema.Table) bool { return table.ID == p.refusal.Table })
	if p.deselected && isLive {
		return errNotDroppedYet
	}
	return p.refusal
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
