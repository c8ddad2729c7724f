package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"rowrelay/testenv"
	"rowrelay/testenv/proc"
	"rowrelay/testenv/relay"
)

var (
	codeBlock    = regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")
	localPort    = regexp.MustCompile(`127\.0\.0\.1(:|", )(\d+)`)
	startsNode   = regexp.MustCompile(`rowrelay (mirror|run) .*&`)
	nodeGreeting = regexp.MustCompile(`data folder is`)
)

// TestTutorials types each sh block into one shell, and expects the lines of a text block in the output of the one before.
func TestTutorials(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../../docs/tutorials/*.md")
	must(t, err)
	must(t, atLeast("tutorials", len(pages), 3))
	// One after the other: they share the name of their slot.
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			text, err := os.ReadFile(page)
			must(t, err)
			source := testenv.Postgres(t).NewDatabase(t)
			reader := newShell(t, source, testenv.Postgres(t).NewDatabase(t))
			for _, block := range codeBlock.FindAllStringSubmatch(withFreePorts(t, string(text)), -1) {
				if block[1] == "sh" {
					reader.enter(block[2])
				} else {
					reader.await(func(output string) error { return containsAll(output, strings.Split(block[2], "\n")...) })
				}
			}
			reader.enter("wait\n")
			must(t, source.Expect("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0"))
		})
	}
}

func withFreePorts(t *testing.T, text string) string {
	ports := map[string]string{}
	return localPort.ReplaceAllStringFunc(text, func(address string) string {
		port := localPort.FindStringSubmatch(address)[2]
		if ports[port] == "" {
			free, err := testenv.ReserveAddr()
			must(t, err)
			_, ports[port], _ = strings.Cut(free, ":")
		}
		return strings.TrimSuffix(address, port) + ports[port]
	})
}

type shell struct {
	t       *testing.T
	process *proc.Process
	input   *os.File
	log     string
	// earlier is how much was printed before the last commands.
	earlier int
}

func newShell(t *testing.T, source, target *testenv.Database) *shell {
	binary, err := relay.Binary()
	must(t, err)
	dir := t.TempDir()
	must(t, os.Symlink(binary, filepath.Join(dir, "rowrelay")))
	output, err := os.Create(filepath.Join(dir, "output"))
	must(t, err)
	defer output.Close()
	typed, input, err := os.Pipe()
	must(t, err)
	defer typed.Close()
	// The trap ends what it has started, also if this program ends first.
	cmd := exec.Command("bash", "-ec", `trap 'kill $(jobs -p) 2>/dev/null' EXIT; while IFS= read -rd '' commands; do eval "$commands" </dev/null; done`)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, typed, output, output
	cmd.Env = []string{"HOME=" + dir, "SOURCE=" + source.URL(), "TARGET=" + target.URL(),
		"PATH=" + strings.Join([]string{dir, filepath.Dir(source.Server.Program("psql")), os.Getenv("PATH")}, ":")}
	process, err := proc.Start(cmd, syscall.SIGTERM)
	must(t, err)
	t.Cleanup(func() {
		_ = input.Close()
		process.Kill()
	})
	return &shell{t: t, process: process, input: input, log: output.Name()}
}

// enter returns once the commands have succeeded, and the nodes that they start have said so.
func (s *shell) enter(commands string) {
	const prompt = "<the commands have ended>"
	info, err := os.Stat(s.log)
	must(s.t, err)
	s.earlier = int(info.Size())
	_, err = fmt.Fprintf(s.input, "%secho '%s'\x00", commands, prompt)
	must(s.t, err)
	s.await(func(output string) error { return containsAll(output, prompt) })
	s.await(func(output string) error {
		return atLeast("nodes have started: "+output, len(nodeGreeting.FindAllString(output, -1)), len(startsNode.FindAllString(commands, -1)))
	})
}

func (s *shell) await(check func(output string) error) {
	testenv.Eventually(s.t, func() error {
		ended := s.process.Exited()
		output, err := os.ReadFile(s.log)
		must(s.t, err)
		if ended {
			return testenv.Abort(fmt.Errorf("a command failed: %s", output))
		}
		return check(string(output[s.earlier:]))
	})
}
