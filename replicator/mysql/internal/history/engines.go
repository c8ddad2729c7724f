package history

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/mydb"
	"rowrelay/replicator/mysql/internal/history/ddl"
	"rowrelay/schema"
)

// These engines' tables don't hold just the rows that the binlog gives them.
const (
	blackhole = "blackhole"
	merge     = "mrg_myisam"
	federated = "federated"
)

const writtenThroughMerge = "it was written through a MERGE table"

func engineWarning(id schema.TableID) string { return fmt.Sprint("engine ", id) }

func (h *History) warnOfEngine(s *shape) {
	text := ""
	if s.Engine == blackhole {
		text = s.Name.String() + " is a BLACKHOLE table, so targets are emptied again after each write; exclude it to avoid that"
	}
	h.log.Warn(engineWarning(s.id), text)
}

// borrowingEngines show the rows of other tables, whose changes the binlog doesn't have under their name.
var borrowingEngines = map[string]string{
	merge:     "a MERGE table, whose rows belong to its members",
	federated: "a FEDERATED table, whose rows belong to another server",
}

// Borrowers says which selected tables have no rows of their own, and so can't be kept in step.
func (h *History) Borrowers() (causes []string) {
	for _, p := range h.published {
		if what, borrows := borrowingEngines[p.sources[0].Engine]; borrows {
			causes = append(causes, fmt.Sprintf("%s is %s", p.definition.Name, what))
		}
	}
	slices.Sort(causes)
	return causes
}

// SideEffects returns the mirrored tables that a rows event of a table leaves other than it says, and why.
func (h *History) SideEffects(ctx context.Context, conn Conn, name schema.Name) (tables []schema.TableID, reason string, err error) {
	if s := h.shapes[h.key(name)]; s != nil && s.id != 0 && s.Engine == blackhole {
		return []schema.TableID{s.id}, "it is a BLACKHOLE table, which keeps no row", nil
	}
	members, err := h.members(ctx, conn, name)
	for _, member := range members {
		tables = append(tables, member.id)
	}
	return tables, writtenThroughMerge, err
}

func (a *applying) staleMembers(ctx context.Context) error {
	if a.Kind != ddl.Write && a.Kind != ddl.TruncateTable {
		return nil
	}
	for _, name := range a.Tables {
		members, err := a.members(ctx, a.conn, name)
		if err != nil {
			return err
		}
		for _, member := range members {
			a.stale[a.key(member.Name)] = writtenThroughMerge
		}
	}
	return nil
}

// members returns the mirrored tables that a MERGE table may write to, and none for any other table.
func (h *History) members(ctx context.Context, conn Conn, name schema.Name) ([]*shape, error) {
	known := h.shapes[h.key(name)]
	if known != nil && known.Engine != merge {
		return nil, nil
	}
	var members []*shape
	for _, p := range h.published {
		if p.sources[0].Engine == "myisam" {
			members = append(members, p.sources[0])
		}
	}
	if members == nil {
		return nil, nil
	}
	var merges bool
	err := each(ctx, conn, `SELECT 1 FROM information_schema.TABLES
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND upper(ENGINE) = 'MRG_MYISAM'`,
		[]any{name.Namespace, name.Local}, []any{&merges}, nil)
	if err != nil || !merges && known == nil {
		return nil, err
	}
	text, err := showCreateTable(ctx, conn, name)
	if isOutage(err) {
		return nil, err
	}
	_, union, listed := strings.Cut(h.fold(text), h.fold(" UNION=("))
	if !listed {
		return members, nil
	}
	return slices.DeleteFunc(members, func(s *shape) bool { return !strings.Contains(union, h.fold(mydb.Quote(s.Name.Local))) }), nil
}
