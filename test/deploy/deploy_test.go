package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"rowrelay/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestShippedConfigurationsLoad(t *testing.T) {
	t.Parallel()
	read := func(name string) []byte {
		text, err := os.ReadFile("../../deploy/" + name)
		must(t, err)
		return text
	}
	var (
		compose struct {
			Configs map[string]struct{ Content string }
		}
		configMap struct{ Data map[string]string }
	)
	must(t, yaml.Unmarshal(read("compose.yaml"), &compose))
	must(t, yaml.Unmarshal(read("kubernetes.yaml"), &configMap))
	for _, c := range []struct {
		text             string
		peers, pipelines int
	}{
		{strings.ReplaceAll(compose.Configs["rowrelay"].Content, "$$", "$"), 3, 1},
		{configMap.Data["rowrelay.yaml"], 3, 0},
		{strings.NewReplacer("# pipelines", "pipelines", "#  ", " ").Replace(string(read("debian/rowrelay.yaml"))), 0, 1},
	} {
		path := filepath.Join(t.TempDir(), "rowrelay.yaml")
		must(t, os.WriteFile(path, []byte(c.text), 0o600))
		if node, err := config.Load(path); err != nil || len(node.Cluster.Peers) != c.peers || len(node.Pipelines) != c.pipelines {
			t.Errorf("got %+v and %v from:\n%s", node, err, c.text)
		}
	}
}
