package postgres

import (
	"fmt"
	"slices"
	"strings"

	"rowrelay/internal/pgdb"
	"rowrelay/schema"
)

// warn shows what the catalog keeps from being mirrored exactly, and takes back what is cured.
func (k *keeper) warn(cat *catalog) {
	warnings := map[string]string{}
	var names []schema.Name
	for _, c := range cat.unlogged {
		names = append(names, c.name)
	}
	for _, u := range cat.units {
		for _, member := range u.members {
			names = append(names, member.name)
			if member.bypassesWAL() && u.published.ID != "" {
				warnings["unlogged "+member.name.String()] = partitionWarning(u, member)
			}
		}
		cat.warnOfCoverage(u, warnings)
		if text := k.publishingWarning(u); text != "" {
			warnings["publication "+u.name.String()] = text
		}
		if cause, cure := u.unreadable(k.role()); cause != "" && u.published.ID != "" {
			warnings["access "+u.name.String()] = cause + ", so it can't be copied; run: " + cure
		}
	}
	left := k.leftOut(cat)
	for _, table := range left {
		warnings["left out "+table.name.String()] = table.cause() + "; " + leaveOutOr + table.cure
	}
	k.monitor.Lacks(refusalOf(left))
	if p := cat.publications[k.memo.Publication]; p != nil {
		if omitted := omittedOperations(p); omitted != "" {
			warnings["publication"] = fmt.Sprintf("the publication %s leaves out %s, so a table is copied again after each of those; %s",
				p.Name, omitted, cat.omissionCure(p))
		}
	}
	k.watcher.exclusions.tell(cat)
	k.options.Filter.WarnUnmatched(k.monitor, names, "")
	k.warnings.Replace(k.monitor, warnings)
}

// omissionCure gives no statement that would make the application's updates fail.
func (cat *catalog) omissionCure(p *publication) string {
	if unfit := cat.unfitForUpdates(p); unfit != nil {
		return "before it publishes all, these need a replica identity that suits it: " + some(unfit, ", ")
	}
	return "run: ALTER PUBLICATION " + pgdb.Quote(p.Name) + " SET (publish = 'insert, update, delete, truncate')"
}

func partitionWarning(u *unit, partition *class) string {
	if partition.isForeign() {
		return fmt.Sprintf("the partition %s is foreign, and nothing tells of its changes, so %s is %s; "+
			"to avoid that, select the other partitions instead of the table", partition.name, u.name, copiedBlindly)
	}
	return fmt.Sprintf("the partition %s writes no WAL, so %s is copied again after each change of it; run: ALTER TABLE %s SET LOGGED",
		partition.name, u.name, pgdb.QuoteName(partition.name))
}

func (k *keeper) publishingWarning(u *unit) string {
	dba, p := k.memo.Publication, u.published
	identityCure := "give it a primary key that is not deferrable"
	if statements := u.fullIdentitySQL(); statements != nil && !slices.ContainsFunc(u.members, k.watcher.latest.Load().hasColumnList) {
		identityCure += ", or run: " + some(statements, "; ")
	}
	switch failure := k.failures[u.oid]; {
	case p.ID == "" && (failure == nil || k.isDenied(u)):
		return "" // it is left out
	case k.isDenied(u):
		return fmt.Sprintf("%s can't be published as it should be, since %s may not alter it; %s%s",
			u.name, k.role(), leaveOutOr, k.ownerSQL(u))
	case failure != nil:
		return fmt.Sprintf("%s is waiting to be published as it should be: %v; this is tried again each second", u.name, failure)
	case !u.identifiable() && (p.Update || p.Delete):
		return fmt.Sprintf("%s has no usable replica identity, yet its updates are published, so PostgreSQL may refuse them; %s", u.name, identityCure)
	case !u.identifiable():
		return fmt.Sprintf("%s has no usable replica identity, so only its inserts are streamed, and it is copied again after updates and deletes; %s", u.name, identityCure)
	}
	return omissions(u, dba)
}

// omissions reports the rows and columns that a DBA's publication leaves out.
func omissions(u *unit, publication string) string {
	var omitted []string
	for _, a := range u.attributes {
		if !a.dropped && !u.published.lists(a.number) {
			omitted = append(omitted, "the column "+a.name)
		}
	}
	if u.published.Filter != "" {
		omitted = append(omitted, "the rows that don't satisfy "+u.published.Filter)
	}
	if omitted != nil {
		return fmt.Sprintf("the publication %s leaves out of %s %s; publish the whole table to mirror those too", publication, u.name, some(omitted, ", "))
	}
	if u.parent != nil && publication != "" {
		return fmt.Sprintf("the partition %s is mirrored as a table of its own; to mirror %s instead, publish it with publish_via_partition_root", u.name, u.parent.name)
	}
	return ""
}

func omittedOperations(p *publication) string {
	var omitted []string
	for i, published := range []bool{p.Insert, p.Update, p.Delete, p.Truncate} {
		if !published {
			omitted = append(omitted, []string{"insert", "update", "delete", "truncate"}[i])
		}
	}
	return strings.Join(omitted, ", ")
}
