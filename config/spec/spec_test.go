package spec

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"rowrelay/applier"
	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/internal/fault"
)

func native(targetURL string, node Node) *Pipeline {
	return Compile(config.Pipeline{
		Name:    "shop",
		Source:  config.Source{URL: "postgres://u:dummy@h/shop"},
		Targets: []config.Target{{Name: "out", URL: targetURL}},
	}, node)
}

func TestEachKindOfTargetOpensAsItsCapabilitiesSay(t *testing.T) {
	for _, c := range []struct {
		url                     string
		isDatabase, mayBeSource bool
	}{
		{"postgres://u@h/d", true, true},
		{"mariadb://u@h/d", true, true},
		{"sqlite:" + t.TempDir() + "/a.db", true, false},
		{"https://h/in", false, false},
		{"kafka://h:9092", false, false},
	} {
		target := native(c.url, Node{}).Target("out")
		opened, err := target.Open(nil)
		if err != nil {
			t.Fatalf("%s: %v", c.url, err)
		}
		_, isDatabase := opened.(applier.Database)
		if isDatabase != c.isDatabase || target.Capabilities().KeepsCheckpoint != c.isDatabase || target.MayBeSource() != c.mayBeSource {
			t.Errorf("%s opens as %T, with %+v and MayBeSource %t", c.url, opened, target.Capabilities(), target.MayBeSource())
		}
	}
}

func TestReferencesAreResolvedAtEachCall(t *testing.T) {
	target := native("${SPEC_TEST_URL}", Node{Clustered: true}).Targets[0]
	_, err := target.Open(nil)
	if fault.Of(err) == nil || !strings.Contains(err.Error(), "SPEC_TEST_URL is not set") || target.Capabilities() != applier.Mirror {
		t.Errorf("without the variable it has %+v, and gives %v", target.Capabilities(), err)
	}
	t.Setenv("SPEC_TEST_URL", "sqlite:/a.db")
	if _, err := target.Open(nil); fault.Of(err) == nil || !strings.Contains(err.Error(), "a file on one machine") {
		t.Errorf("a file in a cluster gives %v", err)
	}
	t.Setenv("SPEC_TEST_URL", "http://h")
	if _, err := target.Open(nil); err != nil || target.Capabilities() != (applier.Capabilities{}) {
		t.Errorf("an endpoint has %+v, and gives %v", target.Capabilities(), err)
	}
}

func TestNativeDefaults(t *testing.T) {
	p := native("https://u:dummy@h/dummy", Node{})
	target := p.Targets[0]
	if p.Source.URL != "postgres://h/shop" || target.URL != "https://h/…" {
		t.Errorf("it shows %s and %s", p.Source.URL, target.URL)
	}
	if !target.StrictEvents || target.OnGap != config.Resend || target.RestartsOnNewShape || p.SameTargetAtAnyURL {
		t.Errorf("got %+v", target)
	}
	if policy := p.Source.Policy(); !reflect.DeepEqual(policy, Policy{}) {
		t.Errorf("the policy is %+v", policy)
	}
}

func TestAShapeHoldsItsNames(t *testing.T) {
	names := applier.Names{Default: "d", Tables: map[string]string{"a": "b"}}
	shape := names.Shape()
	if shape != `[{"":"d"},null,{"a":"b"}]` || !reflect.DeepEqual(applier.NamesIn(shape), names) {
		t.Errorf("the shape %s has %+v", shape, applier.NamesIn(shape))
	}
}

func TestAConnectorsPropertiesBecomeAPolicy(t *testing.T) {
	t.Setenv("SPEC_TEST_MODE", "always")
	settings := &config.Connector{Name: "shop", Properties: map[string]string{
		"connector.class":        "PostgresConnector",
		"topic.prefix":           "sales",
		"database.hostname":      "h",
		"database.user":          "u",
		"database.dbname":        "d",
		"snapshot.mode":          "${env:SPEC_TEST_MODE}",
		"heartbeat.interval.ms":  "2000",
		"heartbeat.action.query": "SELECT 1",
	}}
	node := Node{Broker: "kafka://b:9092"}
	read, err := connector.Read(settings, node.Broker)
	if err != nil {
		t.Fatal(err)
	}
	p := Compile(read.Pipeline(settings), node)
	target := p.Targets[0]
	if target.Shape != "sales" || !target.RestartsOnNewShape || target.StrictEvents || target.OnGap != "" || !p.SameTargetAtAnyURL {
		t.Errorf("got %+v", target)
	}
	policy := p.Source.Policy()
	if !policy.CopiesAtEachStart || policy.StartsOverIfLost || policy.Handover == nil || policy.Heartbeat.Every != 2*time.Second {
		t.Errorf("the policy is %+v", policy)
	}

	t.Setenv("SPEC_TEST_MODE", "when_needed")
	if policy := p.Source.Policy(); policy.CopiesAtEachStart || !policy.StartsOverIfLost {
		t.Errorf("with another mode the policy is %+v", policy)
	}

	t.Setenv("SPEC_TEST_MODE", "sometimes")
	_, sourceErr := p.Source.Open()
	_, targetErr := target.Open(nil)
	if policy := p.Source.Policy(); !reflect.DeepEqual(policy, Policy{}) || fault.Of(sourceErr) == nil || fault.Of(targetErr) == nil {
		t.Errorf("properties that don't read give %+v, %v and %v", policy, sourceErr, targetErr)
	}
}
