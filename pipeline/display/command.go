package display

import (
	"fmt"
	"regexp"
	"strings"

	"rowrelay/schema"
)

// TargetName is what the user calls a target in commands.
type TargetName struct {
	Pipeline, Target string
}

// ResyncCommand returns the command that copies one table again for the target, in quotes.
func (n TargetName) ResyncCommand(table schema.Name) string {
	return fmt.Sprintf(`"rowrelay resync %s --target %s --table %s"`, n.Pipeline, n.Target, shellWord(table.String()))
}

var needsNoQuotes = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

func shellWord(text string) string {
	if needsNoQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
