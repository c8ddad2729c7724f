package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rowrelay/test/docs"
)

func TestTheReferenceHasExactlyTheCommandsAndTheirFlags(t *testing.T) {
	page, err := docs.Read("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	root := rootCommand()
	root.InitDefaultVersionFlag()
	root.InitDefaultCompletionCmd()
	actual := map[string][]string{}
	addCommands(actual, root)

	for _, section := range page.Below("commands") {
		command := strings.Trim(section.Heading, "`")
		flags, exists := actual[command]
		delete(actual, command)
		if !exists {
			t.Errorf("the reference has the command %q, which doesn't exist", command)
			continue
		}
		if documented := documentedFlags(t, page, section); !slices.Equal(documented, flags) {
			t.Errorf("the reference gives %q the flags\n%v, but it has\n%v", command, documented, flags)
		}
	}
	for command := range actual {
		t.Errorf("the reference lacks the command %q", command)
	}
}

// addCommands adds the sorted flags of a command, and of those below it, by their paths.
// A command that only groups others has no section in the reference, and the shells of "completion" share one.
func addCommands(flags map[string][]string, command *cobra.Command) {
	if command.Name() == "completion" {
		flags[command.CommandPath()] = flagsOf(command.Commands()[0])
		return
	}
	own := flagsOf(command)
	if len(own) > 0 || !command.HasSubCommands() {
		flags[command.CommandPath()] = own
	}
	for _, child := range command.Commands() {
		addCommands(flags, child)
	}
}

func flagsOf(command *cobra.Command) []string {
	var names []string
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		names = append(names, "--"+flag.Name)
		if flag.Shorthand != "" {
			names = append(names, "-"+flag.Shorthand)
		}
	})
	slices.Sort(names)
	return names
}

// documentedFlags returns, sorted, those in a section's table, and in the sections that its line "It takes the …" links to.
func documentedFlags(t *testing.T, page docs.Page, section docs.Section) []string {
	rows := section.Rows()
	for _, line := range section.Lines {
		if !strings.HasPrefix(line, "It takes the ") {
			continue
		}
		for _, link := range docs.Links(line) {
			shared := page.Find(strings.TrimPrefix(link, "#"))
			if shared == nil {
				t.Fatalf("the reference has no section %s", link)
			}
			rows = append(rows, shared.Rows()...)
		}
	}
	var names []string
	for _, row := range rows {
		for _, usage := range docs.Code(row[0]) {
			name, _, _ := strings.Cut(usage, " ")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
