package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

// version is set by the linker.
var version = "devel"

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments(0, 0),
		Run: func(command *cobra.Command, _ []string) {
			printLines(command, fmt.Sprintf("rowrelay %s (%s, %s/%s)", version, runtime.Version(), runtime.GOOS, runtime.GOARCH))
		},
	}
}
