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
)

const (
	shownCopies = 8
	barWidth    = 20
)

// showProgress keeps a mirror's state on the screen until ctx ends.
func showProgress(ctx context.Context, screen *terminal.Screen, supervisor *pipeline.Supervisor) {
	defer screen.Show(nil)
	changes, since := int64(0), time.Now()
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if statuses, _, err := supervisor.Status(""); err == nil && len(statuses) > 0 {
			status := statuses[0]
			screen.Show(progressLines(status, float64(status.Changes-changes)/time.Since(since).Seconds()))
			changes, since = status.Changes, time.Now()
		}
	}
}

func progressLines(status pipeline.Status, rate float64) []string {
	lines := []string{fmt.Sprintf("%s: %s, %s, %s changes/s, %s in all", status.Name, status.State,
		count(status.Tables, "table"), humanize.Comma(int64(rate)), humanize.Comma(status.Changes))}
	lines = append(lines, copyLines(status.Copies)...)
	for _, target := range status.Targets {
		lines = append(lines, "  "+targetLine(target))
	}
	return lines
}

// copyLines shows the tables being read first.
func copyLines(copies []pipeline.CopyStatus) (lines []string) {
	slices.SortStableFunc(copies, func(a, b pipeline.CopyStatus) int { return cmp.Compare(b.Rows, a.Rows) })
	for _, c := range copies[:min(len(copies), shownCopies)] {
		filled, total := 0, ""
		if c.EstimatedRows > 0 {
			filled, total = int(min(barWidth, barWidth*c.Rows/c.EstimatedRows)), " of about "+humanize.Comma(c.EstimatedRows)
		}
		lines = append(lines, fmt.Sprintf("  [%-*s] %s: %s%s rows%s", barWidth, strings.Repeat("#", filled), c.Table, humanize.Comma(c.Rows), total,
			about(", about ", c.SecondsLeft, " left")))
	}
	if more := len(copies) - shownCopies; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more to copy", more))
	}
	return lines
}

func targetLine(target pipeline.TargetStatus) string {
	applied := ""
	if target.AppliedPosition != "" {
		applied = ", applied " + target.AppliedPosition
	}
	step := "in step"
	if !target.InStep {
		step = "not in step, since " + target.Shortfall
	}
	lag := behind(target.LagSeconds, target.LagBytes)
	return fmt.Sprintf("target %s: %s%s, %s behind (%s), %s", target.Name, target.State, applied, lag, target.URL, step)
}

func behind(seconds float64, bytes int64) string {
	return fmt.Sprintf("%.1f s and %s", seconds, size(bytes))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// about words an estimate, if there is one.
func about(before string, seconds *float64, after string) string {
	if seconds == nil {
		return ""
	}
	return before + (time.Duration(*seconds+1) * time.Second).String() + after
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
