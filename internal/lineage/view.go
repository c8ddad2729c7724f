package lineage

import (
	"cmp"
	"slices"
	"strings"

	"rowrelay/schema"
)

// View is what a source says of itself at one moment.
type View struct {
	Server Server
	// Folds says that it compares names in lower case, and IsReplica that another server's writes reach it.
	Folds, IsReplica bool
	// AllowsLocalTarget says that a target may be in the source's own Server. If not, such a target is refused as a whole.
	AllowsLocalTarget bool
	// Selects reports whether the source would capture a table of this name.
	Selects func(schema.Name) bool
	// Feeds are by the name of the table that they write. The server may be another by now, as a replica is.
	Feeds map[schema.Name][]Feed
}

// Add takes feeds that were found in the source. One that was posted elsewhere came with a dump or a clone, which
// nothing feeds, unless the source is a replica. After a failover the pipeline posts its feeds anew.
func (v *View) Add(feeds []Feed) {
	if v.Feeds == nil {
		v.Feeds = map[schema.Name][]Feed{}
	}
	for _, feed := range feeds {
		if feed.To.Server == v.Server || v.IsReplica {
			v.Feeds[feed.To.Name] = append(v.Feeds[feed.To.Name], feed)
		}
	}
}

// MayShareTables reports whether what is written to a target's server may show in the source's own tables.
// Only the source can tell for sure.
func (v *View) MayShareTables(target Server) bool {
	return v.AllowsLocalTarget && v.Server.engine() == target.engine() && (v.Server == target || v.IsReplica)
}

// Table returns one of the source's tables.
func (v *View) Table(name schema.Name) Table {
	if v.Folds {
		name = schema.Name{Namespace: strings.ToLower(name.Namespace), Local: strings.ToLower(name.Local)}
	}
	return Table{Server: v.Server, Name: name}
}

// Trace returns the feed of a link from the source. It leaves out the link itself, which a loop brings back.
func (v *View) Trace(link Link) Feed {
	var upstream []Link
	for _, feed := range v.Feeds[link.From.Name] {
		direct := feed.Link
		direct.To = link.From
		upstream = append(upstream, direct)
		upstream = append(upstream, feed.Upstream...)
	}
	upstream = slices.DeleteFunc(upstream, func(other Link) bool { return Compare(other, link) == 0 })
	slices.SortStableFunc(upstream, Compare)
	return Feed{Link: link, Upstream: slices.CompactFunc(upstream, func(a, b Link) bool { return Compare(a, b) == 0 })}
}

// Compare orders links by their owners and their tables' names.
func Compare(a, b Link) int {
	return cmp.Or(strings.Compare(a.Owner, b.Owner), compareNames(a.From.Name, b.From.Name), compareNames(a.To.Name, b.To.Name))
}

func compareNames(a, b schema.Name) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Local, b.Local))
}

// Equal reports whether two feeds say the same.
func (f Feed) Equal(other Feed) bool {
	return f.Link == other.Link && slices.Equal(f.Upstream, other.Upstream)
}

// Loop returns the links that lead from the feed's target back to its source, nearest the target first.
func (f Feed) Loop() (loop []Link) {
	for reached := []Table{f.To}; len(reached) > 0; reached = reached[1:] {
		for _, link := range f.Upstream {
			if link.From == reached[0] && !slices.Contains(loop, link) {
				loop = append(loop, link)
				reached = append(reached, link.To)
			}
		}
	}
	return loop
}

// IsYoungest reports whether the link is the one to give way in a loop.
func (l Link) IsYoungest(loop []Link) bool {
	return !slices.ContainsFunc(loop, func(other Link) bool { return cmp.Or(cmp.Compare(other.Since, l.Since), Compare(other, l)) > 0 })
}
