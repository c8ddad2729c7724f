package cluster

import (
	"flag"
	"fmt"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"rowrelay/testenv/damage"
	"rowrelay/wal"
)

var damageSeed = flag.Uint64("damage-seed", 1, "chooses the bytes that TestDamagedFolder spoils")

const (
	// Of the records in a killed node's folder, the last tailRecords are only in the write-ahead file of Raft's log.
	storedRecords, tailRecords = 24, 4
	damageRecordBytes          = 6 << 10
)

// killedFolder returns a data folder as kill -9 leaves it, with every kind of file in both databases.
func killedFolder(t *testing.T) string {
	r, n := alone(t)
	n.config.Logger = slog.Default()
	n.start()
	r.write(storedRecords/2, damageRecordBytes)
	must(t, n.compact())
	r.write(storedRecords/2-tailRecords, damageRecordBytes)
	must(t, n.log.db.Flush())
	r.write(tailRecords, damageRecordBytes)
	everything := vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))}
	dir := filepath.Join(t.TempDir(), "data")
	_, err := vfs.Clone(n.disk.CrashClone(everything), vfs.Default, n.config.Dir, dir)
	must(t, err)
	n.kill()
	return dir
}

// readFolder starts a node, and reads all that it has.
func readFolder(t *testing.T, dir string) {
	r, n := alone(t)
	n.useRealDisk(dir)
	n.config.Logger = slog.Default()
	n.start()
	r.leader()
	end := n.Store().Bounds(testLog).End
	if end != storedRecords {
		t.Fatalf("the node runs with %d of its %d records", end, storedRecords)
	}
	r.acknowledged = storedRecords
	r.check()
	first, last := n.log.span()
	for index := first; index <= last; index++ {
		must(t, n.log.GetLog(index, new(raft.Log)))
	}
}

func TestDamagedFolder(t *testing.T) {
	t.Parallel()
	task := damage.Task()
	if task != nil {
		readFolder(t, task[0])
		return
	}
	intact := killedFolder(t)
	onlyDelete := []damage.Way{damage.Delete}
	for _, c := range []struct {
		// pattern's last match, the newest file, is damaged.
		pattern string
		ways    []damage.Way
		// harmless ways may leave the node running, with all its data.
		harmless []damage.Way
	}{
		{"format", damage.Ways, nil},
		{"raft", onlyDelete, nil},
		{"wal", onlyDelete, nil},
		{"raft/*.log", damage.Ways, nil},
		{"raft/*.blob", damage.Ways, nil},
		{"raft/*.sst", damage.Ways, []damage.Way{damage.Flip}},
		{"raft/MANIFEST-*", damage.Ways, nil},
		{"raft/OPTIONS-*", damage.Ways, damage.Ways},
		{"raft/marker.manifest.*", onlyDelete, nil},
		{"raft/marker.format-version.*", onlyDelete, nil},
		{"raft/synced-log", damage.Ways, damage.Ways},
		{"wal/1/*.log", onlyDelete, onlyDelete},
		{"wal/1/*.blob", damage.Ways, nil},
		{"wal/1/*.sst", damage.Ways, []damage.Way{damage.Flip}},
		{"wal/1/MANIFEST-*", damage.Ways, nil},
		{"wal/1/OPTIONS-*", damage.Ways, damage.Ways},
		{"wal/1/marker.manifest.*", onlyDelete, nil},
		{"wal/1/marker.format-version.*", onlyDelete, nil},
	} {
		for _, way := range c.ways {
			t.Run(fmt.Sprint(way, " ", strings.ReplaceAll(c.pattern, "/", " ")), func(t *testing.T) {
				dir := t.TempDir()
				must(t, os.CopyFS(dir, os.DirFS(intact)))
				path := damageNewest(t, filepath.Join(dir, c.pattern), way)
				ending := damage.InChild(t, dir)
				if ending.Code == 0 && slices.Contains(c.harmless, way) {
					return
				}
				if strings.Contains(c.pattern, "marker") {
					// The rest of a marker's name is its content, and is lost with it.
					path = filepath.Join(dir, c.pattern)
				}
				must(t, ending.CheckStorageFailed(path+" is damaged", "empty "+dir, "--take-over"))
				// A supervisor starts the node again, which must not take the damage for a new beginning.
				must(t, damage.InChild(t, dir).CheckStorageFailed(path+" is damaged"))
			})
		}
	}
}

func damageNewest(t *testing.T, pattern string, way damage.Way) string {
	paths, err := filepath.Glob(pattern)
	must(t, err)
	if len(paths) == 0 {
		t.Fatalf("the folder has no %s", pattern)
	}
	path := paths[len(paths)-1]
	info, err := os.Stat(path)
	must(t, err)
	// The format file's last byte, a newline, means nothing.
	span := max(info.Size()-1, 1)
	if strings.HasSuffix(path, ".log") {
		// A write-ahead file may be a reused one, whose end is an older file's.
		span = min(span, tailRecords*damageRecordBytes)
	}
	name := fnv.New64()
	_, _ = name.Write([]byte(t.Name()))
	offset := rand.New(rand.NewPCG(*damageSeed, name.Sum64())).Int64N(span)
	t.Logf("-damage-seed %d: byte %d of %d in %s", *damageSeed, offset, info.Size(), path)
	must(t, way.Do(path, offset))
	return path
}

// Receipts are not synced, and a power cut may keep any part of what wasn't.
func TestPowerCutIsNotTakenForDamage(t *testing.T) {
	t.Parallel()
	r, n := alone(t)
	random := rand.New(rand.NewPCG(*damageSeed, 0))
	for range 12 {
		n.start()
		r.write(1+random.IntN(20), 30<<10)
		_, term := r.leader()
		term.Propose(t.Context(), wal.Write{Puts: map[string][]byte{"in flight": payload(0, 100<<10)}})
		cut := n.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(101), RNG: random})
		n.kill()
		n.disk = cut
	}
	n.start()
	r.leader()
	r.check()
}
