//go:build race

package relay

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"rowrelay/testenv"
)

// standInVariable makes this program stand in for rowrelay. It has the race detector, as `make test`'s binary does.
const standInVariable = "RELAY_TEST_STAND_IN"

func TestMain(m *testing.M) {
	behaviour := os.Getenv(standInVariable)
	if behaviour == "" {
		Binary = os.Executable
		os.Exit(m.Run())
	}
	if strings.Contains(behaviour, "race") {
		race()
	}
	fmt.Println("ready")
	if strings.Contains(behaviour, "hang") {
		time.Sleep(time.Hour)
	}
	os.Exit(1) // which the detector leaves as it is, so that the code tells nothing
}

var racy int

func race() {
	done := make(chan struct{})
	go func() {
		racy++
		close(done)
	}()
	time.Sleep(10 * time.Millisecond)
	racy++
	<-done
}

// recorder is a test whose failures are only noted.
type recorder struct {
	testing.TB
	failures string
	cleanups []func()
}

func (r *recorder) Error(args ...any) { r.failures += fmt.Sprint(args...) }
func (r *recorder) Fatal(args ...any) { r.Error(args...) }
func (r *recorder) Cleanup(do func()) { r.cleanups = append(r.cleanups, do) }

func awaitReady(t testing.TB, p *Process) {
	testenv.Eventually(t, func() error {
		if !strings.Contains(p.Output(), "ready") {
			return errors.New("the process isn't ready")
		}
		return nil
	})
}

func TestARaceInTheBinaryFailsTheTest(t *testing.T) {
	for name, use := range map[string]func(t testing.TB, env string){
		"a node that is killed, and started again": func(t testing.TB, env string) {
			n := New(t)
			n.Env = []string{env + " hang"}
			n.Start(t)
			awaitReady(t, n.Process)
			n.Kill()
			n.Env = []string{standInVariable + "=hang"}
			n.Start(t)
		},
		"a node that exits by itself": func(t testing.TB, env string) {
			n := New(t)
			n.Env = []string{env}
			n.Start(t)
			<-n.Process.Done()
		},
		"a command whose error is ignored": func(t testing.TB, env string) {
			n := New(t)
			n.Env = []string{env}
			_, _ = n.Command(testenv.Patience, "status")
		},
		"a command without a node": func(t testing.TB, env string) { Run(t, []string{env}) },
		"a command that is killed": func(t testing.TB, env string) { awaitReady(t, Spawn(t, []string{env + " hang"})) },
		"reports that the environment sends elsewhere": func(t testing.TB, env string) {
			Run(t, []string{env, "GORACE=log_path=" + t.TempDir() + "/elsewhere"})
		},
	} {
		for _, behaviour := range []string{"race", "clean"} {
			t.Run(name+"/"+behaviour, func(t *testing.T) {
				inner := &recorder{TB: t}
				use(inner, standInVariable+"="+behaviour)
				for _, cleanup := range inner.cleanups {
					cleanup()
				}
				if behaviour == "clean" && inner.failures != "" {
					t.Errorf("a clean process failed the test: %s", inner.failures)
				}
				if behaviour == "race" && !strings.Contains(inner.failures, "DATA RACE") {
					t.Errorf("the race went unnoticed: %q", inner.failures)
				}
			})
		}
	}
}
