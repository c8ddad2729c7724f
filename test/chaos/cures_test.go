package chaos

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var printedCommand = regexp.MustCompile("[\"`]rowrelay ([^\"`]+)[\"`]|run: rowrelay ([^;\n]+)")

// commandIn returns the arguments of the last command that a message prints, or nil.
func commandIn(message string) []string {
	matches := printedCommand.FindAllStringSubmatch(message, -1)
	if len(matches) == 0 {
		return nil
	}
	last := matches[len(matches)-1]
	return strings.Fields(last[1] + last[2])
}

func TestCommandsAreFoundInMessages(t *testing.T) {
	for message, want := range map[string]string{
		`inexact; "rowrelay resync p --table t" copies it again`:        "resync p --table t",
		"run `rowrelay resync p` to copy everything again":              "resync p",
		`see "rowrelay status"; or run: rowrelay skip p --target t; ok`: "skip p --target t",
		"rowrelay tries again": "",
	} {
		if got := commandIn(message); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
}
