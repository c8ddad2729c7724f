package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"rowrelay/cmd/rowrelay/internal/terminal"
	"rowrelay/pipeline"
	"rowrelay/pipeline/status"
)

const (
	shownCopies = 8
	barWidth    = 20
)

// showProgress keeps a mirror's state on the screen until ctx ends.
func showProgress(ctx context.Context, screen *terminal.Screen, supervisor *pipeline.Supervisor) {
	defer screen.Show(nil)
	var changes int64
	since := time.Now()
	ticks := time.Tick(500 * time.Millisecond)
	for {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		statuses, _, err := supervisor.Status("")
		if err != nil || len(statuses) == 0 {
			continue
		}
		status := statuses[0]
		rate := float64(status.Changes-changes) / time.Since(since).Seconds()
		screen.Show(progressLines(status, rate))
		changes = status.Changes
		since = time.Now()
	}
}

func progressLines(p status.Pipeline, rate float64) []string {
	lines := []string{fmt.Sprintf("%s: %s, %s, %s changes/s, %s in all", p.Name, p.State,
		count(p.Tables, "table"), humanize.Comma(int64(rate)), humanize.Comma(p.Changes))}
	lines = append(lines, copyLines(p.Copies)...)
	for _, target := range p.Targets {
		lines = append(lines, "  "+targetLine(target))
	}
	return lines
}

// copyLines shows the tables being read first.
func copyLines(copies []status.Copy) (lines []string) {
	slices.SortStableFunc(copies, func(a, b status.Copy) int { return cmp.Compare(b.Rows, a.Rows) })
	for _, c := range copies[:min(len(copies), shownCopies)] {
		lines = append(lines, copyLine(c))
	}
	if more := len(copies) - shownCopies; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more to copy", more))
	}
	return lines
}

func copyLine(c status.Copy) string {
	bar := ""
	rows := humanize.Comma(c.Rows)
	if c.EstimatedRows > 0 {
		bar = strings.Repeat("#", int(min(barWidth, barWidth*c.Rows/c.EstimatedRows)))
		rows += " of about " + humanize.Comma(c.EstimatedRows)
	}
	line := fmt.Sprintf("  [%-*s] %s: %s rows", barWidth, bar, c.Table, rows)
	if c.SecondsLeft != nil {
		line += ", about " + formatEstimate(*c.SecondsLeft) + " left"
	}
	return line
}

func targetLine(target status.Target) string {
	applied := ""
	if target.AppliedPosition != "" {
		applied = ", applied " + target.AppliedPosition
	}
	step := "in step"
	if !target.InStep {
		step = "not in step, since " + target.Shortfall
	}
	lag := formatLag(target.LagSeconds, target.LagBytes)
	return fmt.Sprintf("target %s: %s%s, %s behind (%s), %s", target.Name, target.State, applied, lag, target.URL, step)
}
