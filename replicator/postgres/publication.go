package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
)

// publication is read as JSON, since its catalog has other columns in each release.
type publication struct {
	OID        uint32 `json:"id"`
	Name       string `json:"pubname"`
	AllTables  bool   `json:"puballtables"`
	Insert     bool   `json:"pubinsert"`
	Update     bool   `json:"pubupdate"`
	Delete     bool   `json:"pubdelete"`
	Truncate   bool   `json:"pubtruncate"`
	ViaRoot    bool   `json:"pubviaroot"`
	Generated  string `json:"pubgencols"`
	Comment    string `json:"comment"`
	Owned      bool   `json:"owned"`
	Stamp      string `json:"stamp"`
	Tables     map[uint32]listing
	Namespaces map[uint32]uint32
}

// listing is a table's entry in a publication.
type listing struct {
	OID     uint32  `json:"id"`
	Columns []int16 `json:"columns"`
	Filter  string  `json:"filter"`
	// Inputs are the attributes in the filter.
	Inputs []int16 `json:"inputs"`
}

// publishing is how one table is published.
type publishing struct {
	// ID changes whenever the table may have gone unpublished for a while. It is empty if the table is unpublished.
	ID                               string
	Insert, Update, Delete, Truncate bool
	// Generated says that stored generated columns are sent.
	Generated bool
	// Implicit says that the table isn't listed by name, so nothing keeps it from being unlogged for a while.
	Implicit bool
	// Unlogged says that some partition writes no WAL, so that none of its changes are sent.
	Unlogged bool
	Columns  []int16
	Filter   string
}

// partial reports whether the stream leaves out some changes of rows.
func (p publishing) partial() bool { return !p.Insert || !p.Update || !p.Delete || p.Unlogged }

func (p publishing) lists(number int16) bool {
	return p.Columns == nil || slices.Contains(p.Columns, number)
}

func (p publishing) sends(a *attribute) bool {
	return !a.dropped && !a.virtual && p.lists(a.number) && (!a.stored || p.Generated)
}

// readPublications reads those that are named, and any other with a row filter or a column list.
// It spells a filter only where that is needed, since it must wait for the table's lock.
func (cat *catalog) readPublications(ctx context.Context, conn *pgx.Conn, names []string) error {
	details, namespaces, others := "", "NULL", ""
	if cat.version >= 15 {
		details = `, 'columns', r.prattrs::int2[],
			'filter', CASE WHEN p.pubname = ANY ($1) OR r.prattrs IS NOT NULL THEN pg_get_expr(r.prqual, r.prrelid) END,
			'inputs', ARRAY(SELECT DISTINCT m[1]::int2 FROM regexp_matches(r.prqual::text, ':varattno (\d+)', 'g') m)`
		others = ` OR p.oid IN (SELECT prpubid FROM pg_publication_rel WHERE prqual IS NOT NULL OR prattrs IS NOT NULL)`
		namespaces = `(SELECT jsonb_object_agg(pnnspid::text, oid::int8) FROM pg_publication_namespace WHERE pnpubid = p.oid)`
	}
	rows, _ := conn.Query(ctx, `
		SELECT to_jsonb(p) || jsonb_build_object('id', p.oid::int8, 'comment', obj_description(p.oid, 'pg_publication'),
			'owned', pg_has_role(p.pubowner, 'USAGE'), 'stamp', p.xmin::text, 'namespaces', `+namespaces+`,
			'tables', (SELECT jsonb_object_agg(r.prrelid::text, jsonb_build_object('id', r.oid::int8`+details+`))
				FROM pg_publication_rel r WHERE r.prpubid = p.oid))
		FROM pg_publication p WHERE p.pubname = ANY ($1)`+others, names)
	found, err := pgx.CollectRows(rows, pgx.RowTo[*publication])
	for _, p := range found {
		cat.publications[p.Name] = p
	}
	return err
}

func (p *publication) of(c *class) publishing {
	how := publishing{Insert: p.Insert, Update: p.Update, Delete: p.Delete, Truncate: p.Truncate, Generated: p.Generated == "s"}
	for ; c != nil; c = c.parent {
		entry, listed := p.Tables[c.oid]
		through := p.Namespaces[c.namespace]
		if p.AllTables {
			through = p.OID
		}
		if how.Implicit = through != 0; !how.Implicit {
			through, how.Columns, how.Filter = entry.OID, entry.Columns, entry.Filter
			how.Generated = how.Generated || entry.Columns != nil
		}
		if listed || how.Implicit {
			how.ID = fmt.Sprintf("%d/%s", through, p.Stamp)
			return how
		}
		// Through its root, a partition is published under another name.
		if p.ViaRoot {
			break
		}
	}
	return publishing{}
}

// publicationSQL makes a DBA's publication of the tables whose updates it is safe to publish.
func (cat *catalog) publicationSQL(name string) string {
	var tables []string
	for _, u := range cat.units {
		if u.identifiable() {
			tables = append(tables, "ONLY "+pgdb.QuoteName(u.name))
		}
	}
	sql := "CREATE PUBLICATION " + pgdb.Quote(name)
	if len(tables) > 0 {
		sql += " FOR TABLE " + strings.Join(tables, ", ")
	}
	return sql + " WITH (" + cat.publicationOptions() + ")"
}

func (cat *catalog) publicationOptions() string {
	if cat.hasVirtualColumns() {
		return "publish_via_partition_root = true, publish_generated_columns = stored"
	}
	return "publish_via_partition_root = true"
}

// dropPublications drops those that bear the memo's mark.
func dropPublications(ctx context.Context, conn *pgx.Conn, m memo) error {
	rows, _ := conn.Query(ctx, `SELECT pubname FROM pg_publication WHERE pubname IN ($1, $2) AND obj_description(oid, 'pg_publication') = $3`,
		m.allOperations(), m.insertsOnly(), m.mark())
	names, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("look for the publications: %w", err)
	}
	for _, name := range names {
		if _, err := conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+pgdb.Quote(name)); err != nil {
			return fmt.Errorf("drop the publication %s: %w", name, err)
		}
	}
	return nil
}
