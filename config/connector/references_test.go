package connector

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rowrelay/config"
)

// fromAPI returns a connector as a node that allows nothing confines it. Each of more is name=value.
func fromAPI(more ...string) *config.Connector {
	properties := map[string]string{
		"connector.class": "PostgresConnector", "topic.prefix": "c", "database.hostname": "h", "database.user": "u", "database.dbname": "d",
	}
	for _, pair := range more {
		name, value, _ := strings.Cut(pair, "=")
		properties[name] = value
	}
	p := config.Pipeline{Connector: &config.Connector{Name: "c", Properties: properties}}
	return p.Confined(config.Node{}.Allowance(), func(config.Route) bool { return true }).Connector
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "secret.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheWorkersProvidersAllowReferences(t *testing.T) {
	open := writeFile(t, "pw=dummy")
	private := writeFile(t, "pw=dummy")
	for name, value := range map[string]string{
		"DB_PW": "dummy", "OTHER_DB_PW": "dummy", "CONNECT_CONFIG_PROVIDERS": "env, secrets",
		"CONNECT_CONFIG_PROVIDERS_ENV_PARAM_ALLOWLIST_PATTERN": "DB_.*",
		"CONNECT_CONFIG_PROVIDERS_SECRETS_CLASS":               "org.apache.kafka.common.config.provider.FileConfigProvider",
		"CONNECT_CONFIG_PROVIDERS_SECRETS_PARAM_ALLOWED_PATHS": filepath.Dir(open),
	} {
		t.Setenv(name, value)
	}
	for reference, allowed := range map[string]bool{
		"${env:DB_PW}": true, "${env:OTHER_DB_PW}": false, "${secrets:" + open + ":pw}": true, "${secrets:" + private + ":pw}": false,
		"${file:" + open + ":pw}": false, "${directory:" + filepath.Dir(private) + ":secret.properties}": false,
	} {
		c, err := Read(fromAPI("database.password="+reference, "config.providers=file,directory"), "kafka://b")
		used := err == nil && strings.Contains(c.Source.Options.URL, "u:dummy@")
		refused := err != nil && strings.Contains(err.Error(), "isn't allowed")
		if used != allowed || refused == allowed {
			t.Errorf("%s: %v", reference, err)
		}
	}
	if _, err := Read(fromAPI("database.sslcert="+private, "database.sslkey="+private), "kafka://b"); err == nil {
		t.Error("a connector may use any key of the node's")
	}
}

func TestNoResolvedValueIsEchoedOrStored(t *testing.T) {
	t.Setenv("CONNECT_CONFIG_PROVIDERS", "env")
	t.Setenv("VALUE", "Dummy-\"(one, Dummy-two ${env:Dummy}")
	const names = "snapshot.mode database.port connector.class table.include.list transforms transforms.secret.type"
	for name := range strings.FieldsSeq(names) {
		_, err := Read(fromAPI("transforms=secret", name+"=${env:VALUE}"), "kafka://b")
		if err == nil || strings.Contains(strings.ToLower(err.Error()), "dummy") {
			t.Errorf("%s: %v", name, err)
		}
	}

	for _, name := range []string{"HOST", "PW", "DEBEZIUM_SOURCE_DATABASE_SSLPASSWORD"} {
		t.Setenv(name, "dummy-"+name)
	}
	t.Setenv("DEBEZIUM_SINK_HTTP_URL", "http://hooks/dummy")
	t.Setenv("PREFIX", "shop")
	lines := "debezium.sink.type=http\nown=${PW}\n"
	written := fromAPI("database.hostname=${HOST}", "database.password=${own}", "database.port=${UNSET:5433}", "topic.prefix=${PREFIX}")
	for name, value := range written.Properties {
		lines += "debezium.source." + name + "=" + value + "\n"
	}
	node, err := LoadServer(writeFile(t, lines))
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := json.Marshal(node.Pipelines)
	c, err := Read(node.Pipelines[0].Connector, "")
	if err != nil || strings.Contains(string(stored), "dummy") || node.Pipelines[0].Connector.Properties["topic.prefix"] != "shop" {
		t.Fatalf("%v, in %s", err, stored)
	}
	if !strings.HasPrefix(c.Source.Options.URL, "postgres://u:dummy-PW@dummy-HOST:5433/d?") || c.sink.URL() != "http://hooks/dummy" {
		t.Errorf("it connects to %s and %s", c.Source.Options.URL, c.sink.URL())
	}
}

func TestTheNodesLoginGoesToItsOwnBrokersOnly(t *testing.T) {
	for brokers, sent := range map[string]bool{"": true, "b:9092": true, "x:9092": false, "a:9092,x:9092": false} {
		c, err := Read(fromAPI("producer.override.bootstrap.servers="+brokers), "kafka://node:dummy@a:9092,b:9092?sasl=plain")
		if err != nil || strings.Contains(c.sink.URL(), "dummy") != sent {
			t.Errorf("with the brokers %q: %+v, %v", brokers, c, err)
		}
	}
}

func TestLimitsOfAServersFile(t *testing.T) {
	if _, err := LoadServer(writeFile(t, "#"+strings.Repeat("x", config.MaxSize))); !errors.Is(err, config.ErrLimit) {
		t.Errorf("a large file gives %v", err)
	}
	if _, err := LoadServer(writeFile(t, "a=${a}${a}\ndebezium.source.b=${a}")); err == nil || !strings.Contains(err.Error(), "circle") {
		t.Errorf("a circle gives %v", err)
	}
}

func TestAHostsReferenceLeavesTheNodesBrokerAlone(t *testing.T) {
	t.Setenv("CONNECT_CONFIG_PROVIDERS", "env,file")
	t.Setenv("HOST", "dummy")
	const broker, text = "kafka://dummy:9092", "dummy:5432 and dummy:9092"
	user := "${file:" + writeFile(t, "user=someone") + ":user}"
	settings := fromAPI("database.hostname=${env:HOST}", "database.dbname="+user)
	c, err := Read(settings, broker)
	if err != nil {
		t.Fatal(err)
	}
	p := c.Pipeline(settings)
	_, err = p.Source.Resolve()
	if shown := Shown(p.Source.URL); err != nil || shown != "postgres://${env:HOST}:5432/"+user || p.Targets[0].URL != broker {
		t.Errorf("it shows %s and %s: %v", shown, p.Targets[0].URL, err)
	}
	if got := Mask(p.Connector, broker).Text(text); got != "${env:HOST}:5432 and dummy:9092" {
		t.Errorf("over the API: %s", got)
	}
	own := &config.Connector{Properties: settings.Properties}
	if got := Mask(own, broker).Text(text); got != text {
		t.Errorf("from the node's file: %s", got)
	}
}

func TestThePublicationsOfAHiddenSlotAreHidden(t *testing.T) {
	t.Setenv("CONNECT_CONFIG_PROVIDERS", "env")
	t.Setenv("SLOT", "dummy")
	mask := Mask(fromAPI("slot.name=${env:SLOT}"), "")
	var log strings.Builder
	mask.Logger(slog.New(slog.NewTextHandler(&log, nil))).With("pipeline", "c").Info("dummy and dummy_inserts, of dummy_orders")
	if got := log.String(); !strings.Contains(got, "${env:SLOT} and ${env:SLOT}_inserts, of dummy_orders") {
		t.Errorf("got %s", got)
	}
}
