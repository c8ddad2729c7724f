package config

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestARelativeReferenceStartsAtTheFilesFolder(t *testing.T) {
	folder := t.TempDir()
	const content = `
token: ${file:pw}
kafka: {brokers: "${file:pw}:9092"}
pipelines:
  - source: {url: "postgres://u:${file:pw}@h/shop"}
    targets: [{url: "https://h/${file:./pw}", bearer_token: "${file:pw}", headers: {X-Key: "${file:pw}"}}]
`
	path := filepath.Join(folder, "node.yaml")
	err := errors.Join(os.WriteFile(path, []byte(content), 0o600), os.WriteFile(filepath.Join(folder, "pw"), []byte("dummy\n"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	node, loadErr := Load(path)
	node, err = node.Resolve()
	if err = errors.Join(loadErr, err); err != nil || node.Token != "dummy" || node.Kafka.Brokers[0] != "dummy:9092" {
		t.Fatalf("%v, in %+v", err, node)
	}

	// The same file, applied from another folder than the node runs in, needs no allowance.
	t.Chdir(folder)
	applied, err := Load("node.yaml")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir("/")
	p := applied.Pipelines[0].Confined(node.Allowance(), func(Route) bool { return true })
	source, sourceErr := p.Source.Resolve()
	target, err := p.Targets[0].Resolve()
	if err = errors.Join(sourceErr, err); err != nil || p.Name != "shop" || source.URL != "postgres://u:dummy@h/shop" {
		t.Fatalf("%v, in %+v", err, p)
	}
	if target.URL != "https://h/dummy" || target.BearerToken != "dummy" || target.Headers["X-Key"] != "dummy" {
		t.Errorf("got %+v", target)
	}
}
