package main

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
)

// exiting is locked for good by the first fatal error, so that the process ends with one line.
var exiting sync.Mutex

// exitOnFatal returns the hook for a failure that a node must not outlive, such as one of its disk.
// It exits at once. An orderly stop would wait for the failed part, and meanwhile keep another node from taking over.
func exitOnFatal(logger *slog.Logger) func(error) {
	// A command that opens a stopped node's folder discards the log, but must still say why it ends.
	if !logger.Enabled(context.Background(), slog.LevelError) {
		logger = slog.Default()
	}
	return func(err error) {
		exiting.Lock()
		logger.Error(strings.ReplaceAll(err.Error(), "\n", ", "))
		os.Exit(1)
	}
}
