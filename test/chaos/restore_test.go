//go:build chaos

package chaos

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"rowrelay/testenv"
	"rowrelay/testenv/nodes"
	"rowrelay/testenv/relay"
)

// dump is a backup of a target, and the lineage of the pipeline that it was made under.
type dump struct {
	script  string
	lineage int
}

// client runs one of a server's programs on a database, and returns its output.
func client(d *testenv.Database, input, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := d.Client(program, args...)
	command.Stdin = strings.NewReader(input)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, &stderr)
	}
	return string(output), nil
}

func (d *dbTarget) dump() (string, error) {
	if d.Server.Engine == testenv.EnginePostgres {
		return client(d.Database, "", "pg_dump")
	}
	return client(d.Database, "", "mysqldump", "--single-transaction")
}

// load replaces all that a target holds. PostgreSQL does that in one transaction, so rowrelay keeps its connections.
func (r *round) load(d *dbTarget, script string) {
	r.t.Helper()
	r.note("replacing the contents of %s", d)
	d.expectOnly(anyRows)
	program := "psql"
	args := []string{"--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-"}
	empty := "DROP SCHEMA public CASCADE; CREATE SCHEMA public;\n"
	if d.Server.Engine != testenv.EnginePostgres {
		program = "mysql"
		args = nil
		empty = fmt.Sprintf("DROP DATABASE %s; CREATE DATABASE %[1]s; USE %[1]s;\n", d.Name)
		d.proxy.Cut()
		defer d.proxy.Heal()
	}
	testenv.Eventually(r.t, func() error { // it may lose a deadlock
		_, err := client(d.Database, empty+script, program, args...)
		return err
	})
}

// restoreTarget uses a new backup or the last one, which may be older than the log, the schema and the target's name.
func (r *round) restoreTarget() {
	d := oneOf(r, r.databases...)
	if r.toss() || d.backup == nil {
		script, err := d.dump()
		must(r.t, err)
		d.backup = &dump{script, r.lineage}
	}
	r.write(5)
	r.awaitInStep()
	r.load(d, d.backup.script)
	r.curable = d.backup.lineage != r.lineage
	r.recover()
}

func (r *round) emptyTarget() {
	at := r.random.IntN(len(r.databases))
	d := r.databases[at]
	switch {
	case r.toss():
		d.expectOnly(anyRows)
		r.databases[at] = r.newTarget(d.Server, d.own)
		r.databases[at].settings.Name = d.settings.Name
		r.apply()
	case d.own:
		r.load(d, constrainedTables+";")
	default:
		r.load(d, "")
	}
	r.recover()
}

// copyFolder replaces a folder with a copy of another, whose files keep their owners.
func (r *round) copyFolder(from, to string) {
	r.t.Helper()
	must(r.t, os.RemoveAll(to))
	output, err := exec.Command("cp", "-a", from, to).CombinedOutput()
	if err != nil {
		r.t.Fatalf("copy %s: %v: %s", from, err, output)
	}
}

// restoreSource puts back a cold copy of the server. Half of the time its log then outgrows the old position unseen.
func (r *round) restoreSource() {
	data := r.source.Server.DataDir()
	if r.random.IntN(3) == 0 || r.sourceBackup == "" {
		r.sourceBackup = data + ".backup"
		r.withSourceDown(func() { r.copyFolder(data, r.sourceBackup) })
	}
	r.write(5)
	r.awaitInStep()
	r.expectNewHistory()
	outgrow := r.toss()
	if outgrow {
		r.sourceProxy.Cut()
	}
	old := r.sourcePosition()
	r.withSourceDown(func() { r.copyFolder(r.sourceBackup, data) })
	if outgrow {
		r.outgrow(old)
		r.sourceProxy.Heal()
	}
	r.recover()
}

// logPosition is where a source's log ends. PostgreSQL's has one file.
type logPosition struct {
	file   string
	offset int
}

func (r *round) sourcePosition() logPosition {
	r.t.Helper()
	query := "SHOW BINARY LOGS"
	if r.source.isPostgres() {
		query = "SELECT 'wal', pg_current_wal_lsn() - '0/0'"
	}
	files := r.source.Rows(r.t, query)
	fields := strings.Split(files[len(files)-1], "|")
	offset, err := strconv.Atoi(fields[1])
	must(r.t, err)
	return logPosition{fields[0], offset}
}

func (r *round) outgrow(old logPosition) {
	r.note("the source's log grows past %v", old)
	for r.sourcePosition().file < old.file {
		r.source.Exec(r.t, "FLUSH BINARY LOGS")
	}
	for now := r.sourcePosition(); now.file == old.file && now.offset <= old.offset; now = r.sourcePosition() {
		r.writeBulk((old.offset - now.offset) / 3)
	}
	r.write(5)
}

// restoreFolder puts back a copy of a data folder, which in a cluster takes `cluster recover`.
// Half of the time the databases are away until the log has had the chance to outgrow their positions.
func (r *round) restoreFolder() {
	n := oneOf(r, r.Nodes...)
	backup := n.DataDir + ".backup"
	n.Stop(r.t)
	r.copyFolder(n.DataDir, backup)
	r.start(n)
	r.write(5)
	r.awaitInStep()
	before, err := r.status()
	must(r.t, err)
	r.expectNewHistory()
	outgrow := r.toss()
	r.withNodesDown(func() {
		r.note("restoring the folder of node %s (outgrown: %t)", n.Name, outgrow)
		r.copyFolder(backup, n.DataDir)
		if r.clustered() {
			r.recoverCluster(n)
		}
		if outgrow {
			r.eachProxy((*testenv.Proxy).Cut)
		}
	})
	if outgrow {
		due := map[string]time.Time{}
		end := time.Now().Add(5 * time.Second) // a pipeline that asks its targets first never grows
		r.until("the log has grown", func(p nodes.PipelineStatus) bool {
			r.followCures(due)
			r.write(2)
			return p.Position > before.Position+50 || time.Now().After(end)
		})
		r.eachProxy((*testenv.Proxy).Heal)
	}
	r.recover()
}

func (r *round) eachProxy(do func(*testenv.Proxy)) {
	for _, d := range r.databases {
		do(d.proxy)
	}
}

func (r *round) recoverCluster(survivor *nodes.Node) {
	r.t.Helper()
	for _, n := range r.others(survivor) {
		must(r.t, n.Wipe())
	}
	result := relay.Run(r.t, survivor.Env, "cluster", "recover", "--config", survivor.ConfigFile())
	if result.Code != 0 {
		r.t.Fatalf("rowrelay cluster recover: %s", result)
	}
}

// loseFolder takes every node's folder, since a cluster makes up for one.
func (r *round) loseFolder() {
	r.expectNewHistory()
	r.withNodesDown(func() {
		for _, n := range r.Nodes {
			must(r.t, n.Wipe())
		}
		r.write(3)
	})
	r.recover()
}

func (r *round) startEmpty(n *nodes.Node) {
	r.t.Helper()
	r.note("node %s starts with an empty folder", n.Name)
	must(r.t, n.Wipe())
	n.Start(r.t)
	r.damaged = nil
}

// damageFile spoils a file of a node whose log has a backlog, and has that node lead if it can.
func (r *round) damageFile() {
	n := oneOf(r, r.Nodes...)
	away := r.databases[1].proxy
	away.Cut()
	r.writeBulk(logLimit / 8)
	r.awaitCapture()
	n.Stop(r.t)
	r.start(n) // which moves the backlog from the stores' journals into their tables
	n.Stop(r.t)
	if !r.clustered() {
		r.expectNewHistory()
	}
	r.damage(n.DataDir)
	r.damaged = n
	n.Start(r.t)
	testenv.Eventually(r.t, func() error {
		if n.Process.Exited() || !r.clustered() {
			return nil
		}
		_, err := n.Run("cluster", "transfer", n.Name)
		return err
	})
	away.Heal()
	r.awaitRecovery(r.inStep)
	if r.damaged != nil {
		// Nothing has read the damage, which would otherwise end the node in the middle of another fault.
		r.startEmpty(n)
	}
	r.awaitRecovery(r.inStep)
	r.recover()
}

func (r *round) damage(folder string) {
	r.t.Helper()
	byKind := map[string][]string{}
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Size() > 0 {
			kind := strings.Trim(entry.Name(), "0123456789.-")
			byKind[kind] = append(byKind[kind], path)
		}
		return err
	})
	must(r.t, err)
	files := byKind[oneOf(r, "sst", "sst", "blob", "blob", "log", "MANIFEST")]
	if len(files) == 0 {
		files = byKind["sst"]
	}
	// The number of files depends on timing, so a fraction is drawn.
	path := files[int(r.random.Float64()*float64(len(files)))]
	data, err := os.ReadFile(path)
	must(r.t, err)
	at := int(r.random.Float64() * float64(len(data)))
	switch r.random.IntN(4) {
	case 0:
		r.note("deleting %s", path)
		must(r.t, os.Remove(path))
	case 1:
		r.note("cutting %s from %d to %d bytes", path, len(data), at)
		must(r.t, os.Truncate(path, int64(at)))
	default:
		r.note("flipping byte %d of %d in %s", at, len(data), path)
		data[at] ^= 0xff
		must(r.t, os.WriteFile(path, data, 0o600))
	}
}
