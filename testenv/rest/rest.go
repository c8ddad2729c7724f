// Package rest calls Kafka Connect's REST API, on a real worker or on rowrelay.
package rest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"

	"rowrelay/testenv"
)

// Worker is the API at a host:port.
type Worker struct {
	Addr string
	// Token, if set, gives what is sent to rowrelay's own routes. Connect's get none, as from Connect's clients.
	Token func() string
}

// Config is a connector's properties.
type Config map[string]string

// For returns the properties that lead a connector to a database. The name is also its slot's and its topics' prefix.
func For(db *testenv.Database, name string) Config {
	host, port, _ := net.SplitHostPort(db.Server.Addr())
	config := Config{"topic.prefix": name, "database.hostname": host, "database.port": port, "database.password": testenv.Password}
	if db.Server.Engine == testenv.EnginePostgres {
		return config.With("connector.class=io.debezium.connector.postgresql.PostgresConnector", "database.user=postgres",
			"database.dbname="+db.Name, "plugin.name=pgoutput", "slot.name="+name)
	}
	return config.With("connector.class=io.debezium.connector.mysql.MySqlConnector", "database.user=root",
		"database.include.list="+db.Name, "database.connectionTimeZone=UTC", "database.server.id=7001",
		"schema.history.internal=io.debezium.relational.history.MemorySchemaHistory")
}

// With returns a copy with more properties, each name=value.
func (c Config) With(properties ...string) Config {
	c = maps.Clone(c)
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		c[name] = value
	}
	return c
}

func (c Config) String() string {
	text, _ := json.Marshal(map[string]string(c)) // it can't fail
	return string(text)
}

// Call makes a request such as "GET /connectors".
func (w Worker) Call(route, body string) (code int, reply string, err error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, "http://"+w.Addr+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	if w.Token != nil && strings.HasPrefix(path, "/api/") {
		request.Header.Set("Authorization", "Bearer "+w.Token())
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// Must makes a request that has to succeed, and repeats it while the worker starts or rebalances.
func (w Worker) Must(t testing.TB, route, body string) (reply string) {
	t.Helper()
	testenv.Eventually(t, func() (err error) {
		var code int
		code, reply, err = w.Call(route, body)
		if err != nil || code/100 == 2 {
			return err
		}
		err = fmt.Errorf("%s: %d %s", route, code, reply)
		if code == http.StatusConflict || code == http.StatusServiceUnavailable {
			return err
		}
		return testenv.Abort(err)
	})
	return reply
}

// Await waits until a GET's reply has a text.
func (w Worker) Await(t testing.TB, path, text string) (reply string) {
	t.Helper()
	testenv.Eventually(t, func() (err error) {
		_, reply, err = w.Call("GET "+path, "")
		if err == nil && !strings.Contains(reply, text) {
			err = fmt.Errorf("want %s in %s: %.2000s", text, path, reply)
		}
		return err
	})
	return reply
}
