package catalog

import (
	"fmt"
	"slices"
	"strings"
)

// Publication is read as JSON, since pg_publication has other columns in each release.
type Publication struct {
	OID       uint32 `json:"id"`
	Name      string `json:"pubname"`
	AllTables bool   `json:"puballtables"`
	Insert    bool   `json:"pubinsert"`
	Update    bool   `json:"pubupdate"`
	Delete    bool   `json:"pubdelete"`
	Truncate  bool   `json:"pubtruncate"`
	ViaRoot   bool   `json:"pubviaroot"`
	Generated string `json:"pubgencols"`
	Comment   string `json:"comment"`
	Owned     bool   `json:"owned"`
	// Stamp is the transaction that last altered its options.
	Stamp string `json:"stamp"`
	// Tables has the entries of the tables that it lists, and Namespaces the entries' OIDs for the schemas.
	Tables     map[uint32]Entry
	Namespaces map[uint32]uint32
}

// Entry is a table's row in pg_publication_rel.
type Entry struct {
	OID     uint32  `json:"id"`
	Columns []int16 `json:"columns"`
	Filter  string  `json:"filter"`
	// Inputs are the attributes in the filter.
	Inputs []int16 `json:"inputs"`
}

// Publishing is how one table is published.
type Publishing struct {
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

// IsPartial reports whether the stream leaves out some changes of rows.
func (p Publishing) IsPartial() bool { return !p.Insert || !p.Update || !p.Delete || p.Unlogged }

// NeedsIdentity reports whether updates or deletes are sent.
func (p Publishing) NeedsIdentity() bool { return p.Update || p.Delete }

// Lists reports whether the column list, if there is one, has an attribute.
func (p Publishing) Lists(number int16) bool {
	return p.Columns == nil || slices.Contains(p.Columns, number)
}

// Sends reports whether the stream has an attribute's values.
func (p Publishing) Sends(a *Attribute) bool {
	return !a.Dropped && !a.Virtual && p.Lists(a.Number) && (!a.Stored || p.Generated)
}

// IsSameEntry reports whether two values of [Publishing.ID] come from the same entry of a publication.
func IsSameEntry(a, b string) bool {
	entryA, _, _ := strings.Cut(a, "/")
	entryB, _, _ := strings.Cut(b, "/")
	return entryA == entryB
}

// Publishing returns how the publication sends a class under its own name. That is the zero value if it doesn't.
func (p *Publication) Publishing(c *Class) Publishing {
	how := Publishing{Insert: p.Insert, Update: p.Update, Delete: p.Delete, Truncate: p.Truncate, Generated: p.Generated == "s"}
	for ; c != nil; c = c.Parent {
		through := p.Namespaces[c.namespace]
		if p.AllTables {
			through = p.OID
		}
		if through != 0 {
			how.ID = fmt.Sprintf("%d/%s", through, p.Stamp)
			how.Implicit = true
			return how
		}
		if entry, listed := p.Tables[c.OID]; listed {
			how.ID = fmt.Sprintf("%d/%s", entry.OID, p.Stamp)
			how.Columns = entry.Columns
			how.Filter = entry.Filter
			how.Generated = how.Generated || entry.Columns != nil
			return how
		}
		// Through its root, a partition is published under another name.
		if p.ViaRoot {
			break
		}
	}
	return Publishing{}
}

// Publishes reports whether the publication sends a class under its own name.
func (p *Publication) Publishes(c *Class) bool { return p.Publishing(c).ID != "" }
