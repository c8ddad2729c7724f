// Package damage spoils files, and runs code that is meant to end its process over them.
package damage

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Way is a kind of damage.
type Way string

// The ways.
const (
	Flip     Way = "flip"
	Truncate Way = "truncate"
	Delete   Way = "delete"
)

// Ways has them all.
var Ways = []Way{Flip, Truncate, Delete}

// Do changes a bit of the byte at offset, ends the file before that byte, or deletes the file or folder.
func (w Way) Do(path string, offset int64) error {
	switch w {
	case Delete:
		return os.RemoveAll(path)
	case Truncate:
		return os.Truncate(path, offset)
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	var one [1]byte
	if _, err := file.ReadAt(one[:], offset); err != nil {
		return err
	}
	one[0] ^= 0x40
	_, err = file.WriteAt(one[:], offset)
	return err
}

const taskVariable = "ROWRELAY_TEST_TASK"

// Task returns the words that InChild has given this process, or nil if it is no child.
func Task() []string {
	task := os.Getenv(taskVariable)
	if task == "" {
		return nil
	}
	return strings.Split(task, "\n")
}

// Ending is how a process ended.
type Ending struct {
	Code   int
	Output string
}

// InChild runs t's top-level test again in a process of its own, where Task returns task.
func InChild(t *testing.T, task ...string) Ending {
	t.Helper()
	test, _, _ := strings.Cut(t.Name(), "/")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$", "-test.timeout=2m")
	// The race detector would wait a second before each exit.
	child.Env = append(os.Environ(), taskVariable+"="+strings.Join(task, "\n"), "GORACE=atexit_sleep_ms=0")
	output, err := child.CombinedOutput()
	_, exited := errors.AsType[*exec.ExitError](err)
	if err != nil && !exited {
		t.Fatal(err)
	}
	return Ending{Code: child.ProcessState.ExitCode(), Output: string(output)}
}

// CheckStorageFailed returns an error unless the process ended with status 1 and
// only one line, which says that storage failed and has all the words.
func (e Ending) CheckStorageFailed(words ...string) error {
	if e.Code != 1 || strings.Count(e.Output, "\n") != 1 {
		return fmt.Errorf("want exit 1 and one line, got exit %d and:\n%s", e.Code, e.Output)
	}
	for _, word := range append(words, "storage failed") {
		if !strings.Contains(e.Output, word) {
			return fmt.Errorf("%q is missing from: %s", word, e.Output)
		}
	}
	return nil
}
