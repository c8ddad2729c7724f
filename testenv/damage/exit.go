package damage

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

// exiting is locked for good by the first failure.
var exiting sync.Mutex

// Exit is the Fatal hook for a test's store or cluster. It ends the process as the program does: with status 1 and one line.
func Exit(err error) {
	exiting.Lock()
	fmt.Fprintln(os.Stderr, strings.ReplaceAll(err.Error(), "\n", ", "))
	os.Exit(1)
}
