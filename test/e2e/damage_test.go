package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/compare"
	"rowrelay/testenv/damage"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/relay"
)

var memberCure = regexp.MustCompile(`storage failed.*\.blob is damaged.*; empty (\S+) and start this node again`)

func TestLeaderWithADamagedFileGivesWayAndIsCured(t *testing.T) {
	t.Parallel()
	source := testenv.Postgres(t).NewDatabase(t)
	replica := testenv.Postgres(t).NewDatabase(t)
	source.Exec(t, "CREATE TABLE notes (id int PRIMARY KEY, body text)")
	cluster, err := nodes.Link(relay.New(t), relay.New(t), relay.New(t))
	must(t, err)
	t.Cleanup(cluster.Close)
	for _, n := range cluster.Nodes {
		n.Start(t)
	}
	victim, err := cluster.AwaitWhole(cluster.Nodes)
	must(t, err)
	other := cluster.Others(victim)[0]
	askOther := func(args ...string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			_, err := other.Run(args...)
			return err
		})
	}
	targets := []nodes.Target{{Name: "replica", URL: replica.URL()}}
	must(t, other.Apply(nodes.Pipeline{Name: "notes", Source: nodes.Source{URL: source.URL()}, Targets: targets}))
	askOther("wait", "notes")
	askOther("pause", "notes")

	// The backlog is hard to compress, so that its entries are large enough for blobs.
	source.Exec(t, `INSERT INTO notes SELECT n, (SELECT string_agg(md5(n || '-' || i), '') FROM generate_series(1, 30) i)
		FROM generate_series(1, 1000) n`)
	testenv.Eventually(t, func() error {
		status, err := other.Status(t.Context())
		if err != nil {
			return err
		}
		return atLeast("records", int64(status.Pipeline("notes").Position), 1000)
	})
	// A clean stop writes all of it out, and empties the node's cache.
	victim.Stop(t)
	blobs, err := filepath.Glob(filepath.Join(victim.DataDir, "store", "wal", "*", "*.blob"))
	must(t, err)
	must(t, atLeast("blobs", len(blobs), 1))
	for _, blob := range blobs {
		info, err := os.Stat(blob)
		must(t, err)
		must(t, damage.Flip.Do(blob, info.Size()/2))
	}
	victim.Start(t)
	transferToVictim := func() error {
		status, err := other.Status(t.Context())
		if err != nil || status.Leader == victim.Name || victim.Process.Exited() {
			return err
		}
		if _, err := other.Run("cluster", "transfer", victim.Name); err != nil {
			return err
		}
		return fmt.Errorf("node %s doesn't lead yet", victim.Name)
	}
	testenv.Eventually(t, transferToVictim)
	askOther("resume", "notes")

	ending := victim.Finish(t)
	cure := memberCure.FindStringSubmatch(ending.Stderr)
	if ending.Code != 1 || cure == nil || !strings.HasPrefix(cure[1], victim.DataDir) {
		t.Fatalf("the leader ended with %s", ending)
	}
	askOther("wait", "notes")
	must(t, compare.Equal(compare.Server(source), compare.Server(replica)))

	must(t, os.RemoveAll(cure[1]))
	victim.Start(t)
	_, err = cluster.AwaitWhole(cluster.Nodes)
	must(t, err)
	testenv.Eventually(t, transferToVictim)
	source.Exec(t, "DELETE FROM notes WHERE id % 2 = 0")
	askOther("wait", "notes")
	must(t, compare.Equal(compare.Server(source), compare.Server(replica)))
}

var singleCure = regexp.MustCompile(`MANIFEST-\d+ is damaged.* or empty (\S+) and copy again`)

// loseFolder damages a stopped node's folder, and empties the one that the node then names. The line must have the next step.
func loseFolder(t *testing.T, node *relay.Node, nextStep string) {
	t.Helper()
	manifests, err := filepath.Glob(filepath.Join(node.DataDir, "store", "wal", "*", "MANIFEST-*"))
	must(t, err)
	must(t, damage.Truncate.Do(manifests[len(manifests)-1], 50))
	node.Start(t)
	expectRefusal(t, node, "storage failed", nextStep)
	cure := singleCure.FindStringSubmatch(node.Process.Output())
	if cure == nil || !strings.HasPrefix(cure[1], node.DataDir) {
		t.Fatal("the line lacks the file or the folder")
	}
	must(t, os.RemoveAll(cure[1]))
}

func TestMirrorWithADamagedFileIsCured(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		replica := sqliteTarget(t)
		node := startMirror(t, source, replica)
		node.CatchUp(t)
		node.Stop(t)
		must(t, damage.Truncate.Do(filepath.Join(node.DataDir, "node.json"), 5))
		result := relay.Run(t, node.Env, "pause", node.Name, "--data-dir", node.DataDir)
		must(t, containsAll(result.Stderr, "storage failed", "node.json", "start the node again"))
		node.Start(t)
		node.CatchUp(t)
		node.Stop(t)

		source.Exec(t, "DELETE FROM items WHERE id = 1")
		loseFolder(t, node, "add --take-over to `rowrelay mirror`")
		node.SetMirror(source.URL(), replica.url, "--take-over")
		node.Start(t)
		expectEqual(t, node, source, replica)
	})
}

func TestNodeWithADamagedFileIsCured(t *testing.T) {
	forEachEngine(t, func(t *testing.T, source *testenv.Database) {
		source.Exec(t, createItems)
		replica := sqliteTarget(t)
		node := relay.New(t)
		const config = "pipelines: [{name: %s, source: {url: %q}, targets: [{url: %q}]}]"
		must(t, node.SetConfig(fmt.Sprintf(config, node.Name, source.URL(), replica.url)))
		node.Start(t)
		node.CatchUp(t)
		node.Stop(t)

		source.Exec(t, "DELETE FROM items WHERE id = 1")
		loseFolder(t, node, "`rowrelay resync PIPELINE --take-over`")
		node.Start(t)
		node.Await(t, relay.Mentioning("--take-over"))
		ask(t, node, 0, "resync", node.Name, "--take-over")
		expectEqual(t, node, source, replica)
	})
}
