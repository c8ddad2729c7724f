package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"rowrelay/pipeline/status"
	"rowrelay/server/api"
	"rowrelay/server/node"
)

const shownSuspensions = 10

func statusCommand() *cobra.Command {
	var (
		where  locator
		asJSON bool
	)
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show nodes, pipelines, targets, lag and warnings",
		Example: "  rowrelay status\n  rowrelay status --addr http://node-a:8083 --json",
		Args:    arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			status, err := gatherStatus(command.Context(), where)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(command, status, "  ")
			}
			printLines(command, statusLines(status)...)
			return nil
		},
	}
	where.flags(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

func askStatus(ctx context.Context, client api.Client) (api.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return client.Status(ctx)
}

// gatherStatus asks the named node. If none is named, it adds the pipelines of this user's mirrors on other ports.
func gatherStatus(ctx context.Context, where locator) (api.Status, error) {
	client, err := where.running(ctx, "")
	if err != nil {
		return api.Status{}, err
	}
	status, err := askStatus(ctx, client)
	if where != (locator{}) {
		return status, err
	}
	mirrors := node.Mirrors()
	for _, folder := range slices.Sorted(maps.Keys(mirrors)) {
		if mirrors[folder].Address == client.Address || !folder.InUse() {
			continue
		}
		other, otherErr := askStatus(ctx, clientOf(mirrors[folder]))
		switch {
		case otherErr != nil:
			status.Warnings = append(status.Warnings, fmt.Sprintf("the mirror in %s: %v", folder, otherErr))
		case err != nil: // nothing is at the default address, so this mirror takes its place
			other.Warnings = append(other.Warnings, status.Warnings...)
			status = other
			err = nil
		default:
			status.Pipelines = append(status.Pipelines, other.Pipelines...)
		}
	}
	return status, err
}

func statusLines(status api.Status) (lines []string) {
	if len(status.Nodes) > 1 || status.Error != "" {
		lines = append(lines, fmt.Sprintf("node %s, leader %s", status.Node, cmp.Or(status.Leader, "none")))
		for _, member := range status.Nodes {
			line := fmt.Sprintf("  %s: %s (%s)", member.Name, member.Role, member.Address)
			if !member.Reachable {
				line += ", unreachable: " + member.Error
			}
			lines = append(lines, line)
		}
	}
	lines = append(lines, problemLines("", status.Error, status.Warnings)...)
	if len(status.Pipelines) == 0 {
		lines = append(lines, "no pipelines")
	}
	for _, p := range status.Pipelines {
		lines = append(lines, pipelineLines(p)...)
	}
	return lines
}

func pipelineLines(p status.Pipeline) []string {
	lines := []string{fmt.Sprintf("pipeline %s: %s, %s (%s)", p.Name, p.State, count(p.Tables, "table"), p.Source)}
	lines = append(lines, problemLines("  ", p.Error, p.Warnings)...)
	if p.CapturedPosition != "" {
		position := cmp.Or(p.SourcePosition, "an unknown position")
		line := fmt.Sprintf("  source: at %s, captured %s, %s behind", position, p.CapturedPosition, formatLag(p.LagSeconds, p.LagBytes))
		if p.SlotBytes > 0 {
			line += "; the slot holds " + formatSize(p.SlotBytes)
		}
		lines = append(lines, line)
	}
	if p.LogLimit > 0 {
		line := fmt.Sprintf("  log: %s of %s", formatSize(p.LogBytes), formatSize(p.LogLimit))
		if p.LogFullSeconds != nil {
			line += ", full in about " + formatEstimate(*p.LogFullSeconds)
		}
		lines = append(lines, line)
	}
	lines = append(lines, copyLines(p.Copies)...)
	if p.Verifying != nil {
		lines = append(lines, "  "+verifyingLine(p.Verifying))
	}
	for _, target := range p.Targets {
		lines = append(lines, "  "+targetLine(target))
		lines = append(lines, problemLines("    ", target.Error, target.Warnings)...)
		if target.Verified != nil {
			lines = append(lines, "    verified: "+target.Verified.String())
		}
		for _, s := range target.Suspended[:min(len(target.Suspended), shownSuspensions)] {
			lines = append(lines, fmt.Sprintf("    not exact: %s is %s", s.Table, s.Reason))
		}
		if more := len(target.Suspended) - shownSuspensions; more > 0 {
			lines = append(lines, fmt.Sprintf("    not exact: %d more, which --json lists", more))
		}
	}
	return lines
}
