package compat

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/relay"
	"rowrelay/testenv/rest"
)

// endpoint keeps the requests that it gets, unless it is down.
type endpoint struct {
	*httptest.Server
	mu      sync.Mutex
	down    bool
	bodies  []string
	headers []http.Header
}

func newEndpoint(t *testing.T) *endpoint {
	e := &endpoint{}
	e.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.down || err != nil {
			panic(http.ErrAbortHandler)
		}
		e.bodies = append(e.bodies, string(body))
		e.headers = append(e.headers, r.Header)
	}))
	t.Cleanup(e.Close)
	return e
}

func (e *endpoint) setDown(down bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.down = down
}

func (e *endpoint) events() ([]string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.bodies), nil
}

// startServer starts rowrelay instead of a Debezium Server, on a file as Windows saves it.
func startServer(t *testing.T, url, offsets string, source rest.Config) *relay.Node {
	node := relay.New(t)
	_, port, _ := net.SplitHostPort(node.Addr)
	lines := []string{"\ufeffdebezium.sink.type=http", "debezium.sink.http.url=${SINK_URL:unused}  ", "debezium.format.value=json",
		"quarkus.http.host=127.0.0.1", "quarkus.http.port=" + port, "debezium.source.offset.storage.file.filename=" + offsets}
	for name, value := range source.With("database.password=not this one") {
		lines = append(lines, "debezium.source."+name+" = "+value)
	}
	file := filepath.Join(t.TempDir(), "application.properties")
	must(t, os.WriteFile(file, []byte(strings.Join(lines, "\r\n")), 0o600))
	node.Name = source["topic.prefix"]
	node.Args = []string{"run", "--config", file}
	node.Env = append(node.Env, "SINK_URL="+url, "DEBEZIUM_SOURCE_DATABASE_PASSWORD="+testenv.Password)
	node.Start(t)
	return node
}

var dispatchedColumns = map[string][]string{
	"orders":    {"purchaser", "quantity", "product_id"},
	"products":  {"name", "description", "weight"},
	"customers": {"first_name", "last_name", "email"},
}

// dispatch reads events as the InterSystems IRIS example in docs/debezium.md does, and returns its tables' rows.
func dispatch(t *testing.T, bodies []string) (rows []string) {
	tables := map[string]string{}
	for _, body := range bodies {
		var event struct {
			Payload struct {
				Op            string
				Source        struct{ Connector, Table string }
				Before, After map[string]json.RawMessage
			}
		}
		must(t, json.Unmarshal([]byte(body), &event))
		p := event.Payload
		key := "id"
		if p.Source.Table == "orders" && p.Source.Connector == "mysql" {
			key = "order_number"
		}
		columns := dispatchedColumns[p.Source.Table]
		switch {
		case p.Op == "d" && p.Source.Table == "orders":
			delete(tables, "orders "+string(p.Before[key]))
		case columns != nil && (p.Op == "c" || p.Op == "u" || p.Op == "r"):
			id := p.Source.Table + " " + string(p.After[key])
			tables[id] = id
			if p.Source.Table == "orders" {
				var days int
				must(t, json.Unmarshal(p.After["order_date"], &days))
				tables[id] += " " + time.Unix(0, 0).UTC().AddDate(0, 0, days).Format(time.DateOnly)
			}
			for _, column := range columns {
				tables[id] += " " + string(p.After[column])
			}
		}
	}
	return slices.Sorted(maps.Values(tables))
}

func TestServerFeedsAnIRISDispatcherThroughAnOutage(t *testing.T) {
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			db := testenv.Shared(t, engine).NewDatabase(t)
			e := newEndpoint(t)
			key := "order_number"
			inventory := db.Name + "."
			if engine == testenv.EnginePostgres {
				db.Exec(t, "CREATE SCHEMA inventory")
				key = "id"
				inventory = "inventory."
			}
			run := func(sql string) { db.Exec(t, strings.NewReplacer("inventory.", inventory, "$key", key).Replace(sql)) }
			run(`CREATE TABLE inventory.customers (id int PRIMARY KEY, first_name varchar(40), last_name varchar(40), email varchar(80));
				CREATE TABLE inventory.products (id int PRIMARY KEY, name varchar(40), description varchar(200), weight float);
				CREATE TABLE inventory.orders ($key int PRIMARY KEY, order_date date NOT NULL, purchaser int, quantity int, product_id int);
				INSERT INTO inventory.customers VALUES (1, '太郎', '山田', 'taro@example.com');
				INSERT INTO inventory.products VALUES (7, '自転車', '二輪', 3.14);
				INSERT INTO inventory.orders VALUES (10, '2016-01-16', 1, 1, 7), (11, '2016-01-17', 1, 2, 7)`)
			e.setDown(true)
			node := startServer(t, e.URL, filepath.Join(t.TempDir(), "data", "offsets.dat"), rest.For(db, "iris"))
			node.Await(t, relay.Mentioning("127.0.0.1"))
			run(`UPDATE inventory.products SET description = '軽い二輪'; DELETE FROM inventory.orders WHERE $key = 10;
				UPDATE inventory.orders SET $key = 12; INSERT INTO inventory.customers VALUES (2, '花子', '鈴木', NULL)`)
			node.Worker().Await(t, "/q/health", `{"status":"UP","checks":[{"name":"debezium","status":"UP"}]}`)
			e.setDown(false)
			node.CatchUp(t)

			bodies, _ := e.events()
			want := []string{
				`customers 1 "太郎" "山田" "taro@example.com"`,
				`customers 2 "花子" "鈴木" null`,
				"orders 12 2016-01-17 1 2 7",
				`products 7 "自転車" "軽い二輪" 3.14`,
			}
			if got := dispatch(t, bodies); !slices.Equal(got, want) {
				t.Errorf("got %q\nwant %q", got, want)
			}
			newKey := fmt.Sprintf(`"payload":{%q:12}}`, key)
			hasNewKey := func(h http.Header) bool {
				header, _ := base64.StdEncoding.DecodeString(h.Get("X-DEBEZIUM-__DEBEZIUM.NEWKEY"))
				return strings.HasSuffix(string(header), newKey)
			}
			if !slices.ContainsFunc(e.headers, hasNewKey) {
				t.Errorf("no request has the header of a new key")
			}
		})
	}
}
