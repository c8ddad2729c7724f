package connect

import (
	"maps"
	"strings"
	"testing"
)

func TestAStoredSecretGoesToNoNewRecipient(t *testing.T) {
	const jaas, brokers = "producer.override.sasl.jaas.config", "producer.override.bootstrap.servers"
	stored := map[string]string{
		"connector.class": "PostgresConnector", "database.hostname": "h", "database.user": "u", "database.password": "dummy",
		"sink.http.url": "http://h/dummy", jaas: "dummy", brokers: "a,b",
	}
	for change, refused := range map[string]string{
		"database.dbname=other": "", "database.port=5432": "", brokers + "=b, a": "", "sink.http.url=http://x": "",
		"database.hostname=x": "database.password", "database.port=1": "database.password", "database.user=v": "database.password",
		"connector.class=MySqlConnector": "database.password", brokers + "=a,x": jaas,
	} {
		name, value, _ := strings.Cut(change, "=")
		patch := changes{name: new(scalar(value))}
		put := changes{}
		for name, value := range new(API).shown(stored) {
			put[name] = new(scalar(value))
		}
		maps.Copy(put, patch)
		_, patched := patch.merge(stored, stored)
		merged, problems := put.merge(nil, stored)
		got := ""
		for _, problem := range append(problems, patched...) {
			got += problem.Name
		}
		if got != refused+refused || merged["database.password"] != "dummy" {
			t.Errorf("%s: a PUT gives %v, and a PATCH %v", change, problems, patched)
		}
	}
	written := changes{"database.hostname": new(scalar("x")), "database.password": new(scalar("another"))}
	if _, problems := written.merge(stored, stored); problems != nil {
		t.Errorf("with the password written out: %v", problems)
	}
}
