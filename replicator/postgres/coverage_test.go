package postgres

import (
	"strings"
	"testing"
)

func TestCheckNamesAPublicationThatFailsTheApplication(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.needsVersion(15)
	r.exec(`CREATE TABLE filtered (n int PRIMARY KEY, v int); CREATE TABLE listed (LIKE filtered INCLUDING ALL);
		CREATE TABLE whole (LIKE filtered INCLUDING ALL); CREATE TABLE fine (LIKE filtered INCLUDING ALL);
		ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE root (n int PRIMARY KEY, v int) PARTITION BY LIST (n);
		CREATE TABLE part (v int, n int NOT NULL); ALTER TABLE root ATTACH PARTITION part DEFAULT;
		CREATE PUBLICATION theirs FOR TABLE filtered WHERE (v > 0), listed (v) WHERE (n > 0), fine (n) WHERE (n > 0),
		root WHERE (v > 0), whole
			WITH (publish_via_partition_root);
		CREATE PUBLICATION other FOR TABLE whole (n)`)
	r.options.Publication = "theirs"
	for table, cause := range map[string]string{
		"filtered": "the row filter of the publication theirs uses v", "part": "the row filter of the publication theirs uses v",
		"listed": "the column list of the publication theirs lacks n", "whole": "the column list of the publication other",
	} {
		update := "UPDATE " + table + " SET v = 1"
		if _, err := r.db.DB.Exec(update); err == nil {
			t.Errorf("%s takes updates", table)
		}
		r.follow(r.finding("UPDATE and DELETE on public."+table, cause))
		r.exec(update)
	}
	report, err := r.source().Check(t.Context())
	if all := strings.Join(report.Warnings, "\n"); err != nil || strings.Contains(all, "PostgreSQL refuses") {
		t.Errorf("%s: %v", all, err)
	}
}

func TestNoStepOrCureFailsTheApplication(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.needsVersion(15)
	r.exec(`CREATE TABLE keyless (n int); CREATE PUBLICATION theirs`)
	r.options.Publication = "theirs"
	r.follow(r.finding("theirs lacks it"))
	r.exec(`UPDATE keyless SET n = 1; ALTER TABLE keyless REPLICA IDENTITY DEFAULT; ALTER PUBLICATION theirs SET (publish = 'insert')`)
	r.finding("leaves out update", "need a replica identity that suits it: public.keyless")

	// The partitions' identities differ, so rowrelay would set FULL on both.
	r.exec(`DROP TABLE keyless; CREATE TABLE root (n int NOT NULL, v int) PARTITION BY LIST (n);
		CREATE TABLE keyed PARTITION OF root (PRIMARY KEY (n)) FOR VALUES IN (1); CREATE TABLE rest PARTITION OF root DEFAULT;
		CREATE PUBLICATION other FOR TABLE keyed (n)`)
	r.options.Publication = ""
	r.options.FullReplicaIdentity = true
	r.mirror()
	r.exec(`UPDATE keyed SET v = 1`)
}
