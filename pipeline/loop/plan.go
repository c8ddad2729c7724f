package loop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/fault"
	"rowrelay/internal/lineage"
	"rowrelay/pipeline/internal/notify"
	"rowrelay/schema"
)

// plan is what a route would post, without the links that it must not have.
type plan struct {
	feeds []lineage.Feed
	// refusal is about a link that was left out.
	refusal *applier.TableError
	// mayBeStale says that the refusal rests on what one pipeline has heard of another.
	mayBeStale bool
	// deselected says that the refused table is no longer selected.
	deselected bool
	// standoff is about a link whose loop another pipeline has to open.
	standoff error
}

// decide plans. Before it refuses on hearsay, it gives the news of a removed pipeline the time to arrive.
func (r *Route) decide(ctx context.Context, tables []*schema.Table) (plan, error) {
	if err := r.locate(ctx, tables); err != nil {
		return plan{}, err
	}
	started := time.Now()
	for {
		view, err := r.readLineage(ctx)
		if err != nil {
			return plan{}, err
		}
		p := r.plan(view, tables)
		if !p.mayBeStale || time.Since(started) > 2*hopTime {
			return p, nil
		}
		if err := notify.Sleep(ctx, newsPoll); err != nil {
			return plan{}, err
		}
	}
}

func (r *Route) plan(view lineage.View, tables []*schema.Table) (p plan) {
	now := time.Now().UnixMicro()
	for _, table := range tables {
		link := lineage.Link{
			From:     view.Table(table.Name),
			To:       lineage.Table{Server: r.location.Server, Name: r.location.Names[table.Name]},
			Pipeline: r.owner.Pipeline,
			Owner:    r.location.Owner,
			Where:    r.location.Where,
			Since:    now,
		}
		since, posted := r.postedSince(link)
		if posted {
			link.Since = since
		}
		refuse := func(err error, mayBeStale bool) {
			p.refusal = &applier.TableError{Table: table.ID, Err: err}
			p.mayBeStale = mayBeStale
			p.deselected = !view.Selects(link.From.Name)
		}
		feed := view.Trace(link)
		links := feed.Loop()
		switch {
		case r.sharesTables && (view.Selects(link.To.Name) || link.To.Name == link.From.Name):
			refuse(writesIntoSource(table.Name, link.To.Name), false)
			continue
		case links != nil && (!posted || link.IsYoungest(links)):
			cause := fmt.Errorf("this pipeline would close a loop: %s", describeLoop(link, links))
			refuse(fault.Setup(cause, loopCure(links)), !posted && len(links) > 1)
			continue
		case links != nil:
			p.standoff = fmt.Errorf("a newer pipeline has to give way, since %s; %s", describeLoop(link, links), loopCure(links))
		}
		p.feeds = append(p.feeds, feed)
	}
	slices.SortFunc(p.feeds, func(a, b lineage.Feed) int { return lineage.Compare(a.Link, b.Link) })
	p.feeds = slices.CompactFunc(p.feeds, lineage.Feed.Equal)
	return p
}

func writesIntoSource(from, to schema.Name) error {
	cause := fmt.Errorf("table %s would be written to %s, which is itself a selected table of the source", from, to)
	const cure = "select fewer tables, or send this one to a database that isn't selected, with rename_schemas or target_schema"
	return fault.Setup(cause, cure)
}

func describeLoop(link lineage.Link, links []lineage.Link) string {
	pipelines := map[string]bool{}
	for _, other := range links {
		pipelines[other.Pipeline] = true
	}
	return fmt.Sprintf("the source's table %s is fed from the target's table %s, by pipeline %s",
		link.From.Name, link.To.Name, strings.Join(slices.Sorted(maps.Keys(pipelines)), " and "))
}

func loopCure(links []lineage.Link) string {
	return fmt.Sprintf("mirror the table one way only, or remove pipeline %s; if its data folder is gone, run in its target (%s): %s",
		links[0].Pipeline, links[0].Where, links[0].Withdrawal())
}
