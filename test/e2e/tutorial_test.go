package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
	asksStatus   = regexp.MustCompile(`^rowrelay status.*\n$`)
)

// varying finds what may differ between a tutorial's output and another run's.
var varying = []*regexp.Regexp{
	regexp.MustCompile(`\d{4}-\d\d-\d\d[ T]\d\d:\d\d:[\d.]+`), // a time
	regexp.MustCompile(`postgres://[^)]+`),                    // the URL of SOURCE or TARGET
	regexp.MustCompile(`:\d+/#token=\w+`),                     // the console's port and token
	regexp.MustCompile(`\b[0-9A-F]+/[0-9A-F]+\b`),             // a position in the WAL
	regexp.MustCompile(`[\d.]+ (s|B|[KMGT]iB)\b`),             // a lag or a size
	regexp.MustCompile(`node=[bc]`),                           // the winner of an election
}

// optional finds the parts of the status that it shows only once it has measured them.
var optional = regexp.MustCompile(`(?m)(; the slot holds|, full in about) [\w. ]+$`)

// TestTutorials types each sh block into one shell, and expects each line of a text block, whole, in the output of the sh block before it.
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
					reader.expect(block[2])
				}
			}
			reader.enter("wait\n")
			must(t, source.Expect("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0"))
		})
	}
}

// stableLines returns the lines of some output, with a "…" for whatever varies.
func stableLines(output string) []string {
	output = optional.ReplaceAllString(output, "")
	for _, pattern := range varying {
		output = pattern.ReplaceAllString(output, "…")
	}
	return strings.Split(strings.TrimSuffix(output, "\n"), "\n")
}

// hasLines allows any order and further lines, since the nodes in the background print into the same terminal.
func hasLines(output, expected string) error {
	unmatched := stableLines(output)
	for _, line := range stableLines(expected) {
		at := slices.Index(unmatched, line)
		if at < 0 {
			return fmt.Errorf("the line %q is missing from:\n%s", line, output)
		}
		unmatched = slices.Delete(unmatched, at, at+1)
	}
	return nil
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
	home    string
	// commands are the last that were entered, and earlier is how much was printed before them.
	commands string
	earlier  int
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
	const script = `trap 'kill $(jobs -p) 2>/dev/null' EXIT
		while IFS= read -rd '' commands; do eval "$commands" </dev/null; done`
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = dir
	cmd.Stdin = typed
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.Env = []string{"HOME=" + dir, "SOURCE=" + source.URL(), "TARGET=" + target.URL(),
		"PATH=" + strings.Join([]string{dir, filepath.Dir(source.Server.Program("psql")), os.Getenv("PATH")}, ":")}
	process, err := proc.Start(cmd, syscall.SIGTERM)
	must(t, err)
	t.Cleanup(func() {
		_ = input.Close()
		process.Kill()
	})
	return &shell{t: t, process: process, input: input, log: output.Name(), home: dir}
}

// enter returns once the commands have succeeded, and the nodes that they start have said so.
func (s *shell) enter(commands string) {
	const prompt = "<the commands have ended>"
	info, err := os.Stat(s.log)
	must(s.t, err)
	s.commands = commands
	s.earlier = int(info.Size())
	_, err = fmt.Fprintf(s.input, "%secho '%s'\x00", commands, prompt)
	must(s.t, err)
	s.await(func(output string) error { return containsAll(output, prompt) })
	s.await(func(output string) error {
		started := len(nodeGreeting.FindAllString(output, -1))
		return atLeast("nodes have started: "+output, started, len(startsNode.FindAllString(commands, -1)))
	})
}

// expect waits until the last commands, or the nodes meanwhile, have printed some lines.
func (s *shell) expect(lines string) {
	lines = strings.ReplaceAll(lines, "/home/you", s.home)
	s.await(func(output string) error {
		err := hasLines(output, lines)
		// A status shows one moment, at which a busy machine may have kept a node from answering.
		if err != nil && asksStatus.MatchString(s.commands) {
			s.enter(s.commands)
		}
		return err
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
