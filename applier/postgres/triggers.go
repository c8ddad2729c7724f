package postgres

import (
	"context"
	"fmt"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/rowbatch"
	"rowrelay/internal/pgdb"
)

const (
	asReplica = "SET LOCAL session_replication_role = replica"
	asOrigin  = "SET LOCAL session_replication_role TO DEFAULT"
	// firstToGrantSettings is the version that brought GRANT SET ON PARAMETER.
	firstToGrantSettings = 150000
)

// nameOf is the JSON of a [schema.Name], given a table's oid.
func nameOf(oid string) string {
	return `(SELECT json_build_object('namespace', m.nspname, 'local', r.relname)
		FROM pg_class r JOIN pg_namespace m ON m.oid = r.relnamespace WHERE r.oid = ` + oid + `)`
}

// rootOf is the oid of the table that a partition is part of, or of any other table itself.
func rootOf(oid string) string { return "coalesce(pg_partition_root(" + oid + "), " + oid + ")::oid" }

// sumOf is a [catalog.TriggerSum]'s Sum for an array of oids. It also changes with a new foreign key or partition.
func sumOf(oids string) string {
	return `(SELECT coalesce(sum(hashtext(fact)), 0) FROM unnest(` + oids + `) AS watched(id), LATERAL (
		SELECT concat(oid, tgenabled, tgname) FROM pg_catalog.pg_trigger WHERE tgrelid = id
		UNION ALL SELECT concat(oid, ev_enabled, rulename) FROM pg_catalog.pg_rewrite WHERE ev_class = id
		UNION ALL SELECT inhrelid::text FROM pg_catalog.pg_inherits WHERE inhparent = id) AS facts(fact))`
}

// isEmpty needs no right to read the table.
func isEmpty(oid string) string {
	return "NOT EXISTS (SELECT FROM (" + pgdb.FamilyQuery(oid) + ") AS parts WHERE pg_relation_size(parts.oid) > 0)"
}

// attachedQuery gives the JSON of a [catalog.Attached], for the tables in f.oids.
var attachedQuery = `json_build_object(
	'Sum', json_build_object('Tables', f.oids::text[], 'Sum', ` + sumOf("f.oids") + `),
	'Triggers', (SELECT json_agg(json_build_object('name', name, 'body', body, 'IsRule', kind = 'RULE', 'Fires', enabled,
			'Table', ` + nameOf("relation") + `) ORDER BY relation, name)
		FROM (` + pgdb.TriggersQuery("f.oids") + `) t WHERE enabled <> 'D'),
	'Keys', (SELECT json_agg(json_build_object('name', g.tgname, 'Fires', g.tgenabled, 'Table', ` + nameOf("g.tgrelid") + `,
			'Constraint', k.conname, 'Child', ` + nameOf(rootOf("k.conrelid")) + `, 'ChildIsEmpty', ` + isEmpty(rootOf("k.conrelid")) + `,
			'Columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey)),
			'Acts', g.tgfoid::regproc::text ~ 'cascade|setnull|setdefault') ORDER BY g.oid)
		FROM pg_trigger g JOIN pg_constraint k ON k.oid = g.tgconstraint
		WHERE g.tgrelid = ANY (f.oids) AND k.contype = 'f' AND g.tgenabled <> 'D' AND g.tgfoid::regproc::text !~ 'check'))`

// GuardTriggers fails because a subquery has two rows.
func (c *conn) GuardTriggers(triggers catalog.TriggerSum) string {
	conditions := []string{fmt.Sprintf("%s = %d", sumOf("'{"+strings.Join(triggers.Tables, ",")+"}'::oid[]"), triggers.Sum)}
	for _, table := range triggers.Empty {
		conditions = append(conditions, isEmpty("to_regclass("+pgdb.Literal(pgdb.QuoteName(table))+")::oid"))
	}
	return "SELECT (SELECT 1 UNION ALL SELECT 2 WHERE NOT (" + strings.Join(conditions, " AND ") + ")) AS triggers_are_unchanged"
}

var firingClauses = map[catalog.Firing]string{
	catalog.ForOrigin: "ENABLE", catalog.ForReplica: "ENABLE REPLICA", catalog.Always: "ENABLE ALWAYS", catalog.Never: "DISABLE",
}

func (c *conn) SetFiring(trigger catalog.Trigger, firing catalog.Firing) string {
	kind := " TRIGGER "
	if trigger.IsRule {
		kind = " RULE "
	}
	return "ALTER TABLE " + pgdb.QuoteName(trigger.Table) + " " + firingClauses[firing] + kind + pgdb.Quote(trigger.Name)
}

// MayReplicate tries, since hosted servers allow it in ways of their own.
func (c *conn) MayReplicate(ctx context.Context) (may bool, grant string, err error) {
	if c.mayReplicate || c.traits.IsReplica {
		return true, "", nil
	}
	begin := "SAVEPOINT trial"
	undo := "ROLLBACK TO trial; RELEASE trial"
	if c.pg.TxStatus() == 'I' {
		begin = c.session.Opening + "; " + strings.Join(c.session.Pins, "; ")
		undo = rowbatch.Rollback
	}
	refusal := c.pg.Exec(ctx, begin+"; "+asReplica).Close()
	if refusal != nil && pgdb.Code(refusal) != pgdb.InsufficientPrivilege {
		return false, "", refusal
	}
	c.mayReplicate = refusal == nil
	if c.types.Version >= firstToGrantSettings {
		grant = c.grantReplica()
	}
	return c.mayReplicate, grant, c.pg.Exec(ctx, undo).Close()
}

func (c *conn) grantReplica() string {
	return "GRANT SET ON PARAMETER session_replication_role TO " + pgdb.Quote(c.user)
}
