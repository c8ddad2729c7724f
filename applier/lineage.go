package applier

import (
	"context"

	"rowrelay/internal/lineage"
	"rowrelay/schema"
)

// Traceable is a database that may be some pipeline's source, and so keeps the [lineage] of its tables.
type Traceable interface {
	// Locate says where the tables would go, and changes nothing.
	Locate(ctx context.Context, owner Owner, tables []*schema.Table) (Location, error)
	// Foreign returns those of the tables that exist in the database, and weren't made by rowrelay.
	Foreign(ctx context.Context, tables []*schema.Table) ([]*schema.Table, error)
	// Post stores the owner's feeds in place of its earlier ones. [Database.Release] deletes them.
	Post(ctx context.Context, owner Owner, feeds []lineage.Feed) error
}

// Location is where tables go in a database, and what an owner has posted there.
type Location struct {
	Server lineage.Server
	// Owner and Where are for [lineage.Link].
	Owner, Where string
	// Names has the database's name for each of the source's.
	Names map[schema.Name]schema.Name
	// Posted is in the order of [lineage.Compare].
	Posted []lineage.Feed
}
