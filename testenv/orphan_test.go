package testenv_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"rowrelay/testenv"
)

func TestKilledTestBinaryLeavesNoServerOrData(t *testing.T) {
	if os.Getenv("TESTENV_DOOMED") != "" {
		server := testenv.StartPostgres(t)
		fmt.Println(server.Addr(), server.DataDir())
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	t.Parallel()
	doomed := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	doomed.Env = append(os.Environ(), "TESTENV_DOOMED=1")
	output, _ := doomed.Output()
	var addr, dir string
	if _, err := fmt.Sscan(string(output), &addr, &dir); err != nil || doomed.ProcessState.Exited() {
		t.Fatalf("%s: %s", doomed.ProcessState, output)
	}
	testenv.Eventually(t, func() error {
		if _, err := os.Stat(dir); err == nil {
			return fmt.Errorf("%s is still there", dir)
		}
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			return err
		}
		return listener.Close()
	})
}
