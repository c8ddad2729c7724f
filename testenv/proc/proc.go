// Package proc runs child processes that never outlive their parent.
package proc

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Process is a started command.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts cmd in its own process group. If this program ends first, however it ends,
// the process gets orphanSignal.
func Start(cmd *exec.Cmd, orphanSignal syscall.Signal) (*Process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	release, err := atExit(`kill -"$1" "$2"; kill -CONT "$2"`, strconv.Itoa(int(orphanSignal)), strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		release()
		close(p.done)
	}()
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the process has ended and its output is complete.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process with SIGKILL and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Wait returns the exit code, which is -1 after a fatal signal. A process that takes longer
// than timeout is killed, and that is an error.
func (p *Process) Wait(timeout time.Duration) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-time.After(timeout):
		p.Kill()
		return -1, fmt.Errorf("%s still ran after %s", p.cmd.Path, timeout)
	}
}

// TempDir makes a temporary folder that goes when remove is called or this program ends.
func TempDir(parent, pattern string) (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp(parent, pattern)
	if err != nil {
		return "", nil, err
	}
	// The pause lets orphans that write there end first.
	release, err := atExit(`sleep 2; rm -rf "$1"`, dir)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	remove = func() {
		_ = os.RemoveAll(dir)
		release()
	}
	return dir, remove, nil
}

// openPipes keeps the watchdogs' pipes from the garbage collector, whose closing one would look like our end.
var openPipes sync.Map

// atExit has a shell run script once this program is gone, unless release was called. The shell
// waits on a pipe, which the kernel closes even after SIGKILL, on every Unix.
func atExit(script string, args ...string) (release func(), err error) {
	shell := exec.Command("/bin/sh", append([]string{"-c", "read -r released || { " + script + "; }", "watchdog"}, args...)...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of Ctrl-C's reach
	pipe, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, fmt.Errorf("start watchdog: %w", err)
	}
	openPipes.Store(pipe, nil)
	return sync.OnceFunc(func() {
		defer openPipes.Delete(pipe)
		_, _ = pipe.Write([]byte("\n"))
		_ = shell.Wait()
	}), nil
}
