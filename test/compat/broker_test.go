//go:build debezium

package compat

import (
	"syscall"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/jvm"
	"rowrelay/testenv/rest"
	"rowrelay/testenv/topics"
)

func brokerAway(t *testing.T) {
	first := jvm.StartBroker(t)
	first.AddBroker(t).Signal(syscall.SIGTERM)
	first.AwaitBrokers(t, 1)
	db := testenv.Postgres(t).NewDatabase(t)
	db.Exec(t, `CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)`)
	worker, node := startWorker(t, first.Addr)
	config := rest.For(db, "away").With("topic.creation.default.replication.factor=3", "topic.creation.default.partitions=1")
	worker.Must(t, "PUT /connectors/away/config", config.String())
	awaitWarning(t, node, "2 replicas in place of 3")
	all, err := topics.NewReader(t, first.Addr).ListTopics(t.Context())
	if replicas := all["away.public.items"].Partitions[0].Replicas; len(replicas) != 2 {
		t.Errorf("got the replicas %v in a cluster of two: %v", replicas, err)
	}
}
