package compat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"rowrelay/testenv"
	"rowrelay/testenv/topics"
)

// rewrite takes something out of a message that may differ.
type rewrite struct {
	// where, if set, must be in the message.
	where   string
	pattern *regexp.Regexp
	with    string
}

var (
	// always are clocks, and the differences that docs/debezium.md lists.
	always = []rewrite{
		{"", regexp.MustCompile(`("ts_[mun]s":)\d+`), "${1}0"},
		{"", regexp.MustCompile(`runId=[0-9a-f-]{36}`), "runId"},
		{"", regexp.MustCompile(`"sequence":"\[[^,]*,`), `"sequence":"[,`},
		// Each program has its own snapshot.
		{`"op":"r"`, regexp.MustCompile(`("txId":|"lsn":|"sequence":"\[,\\")(\d+|null)`), "${1}0"},
		{`"status":"END"`, regexp.MustCompile(`("id":"\d+:)\d+`), "${1}0"},
		{`"type":"CREATE"`, regexp.MustCompile(`("snapshot":"true".*"file":).*"ddl":"CREATE TABLE .*?("tableChanges":\[\{"type")`), "$1$2"},
	}
	// acrossRuns are the positions, which only two readers of one server share.
	acrossRuns = []rewrite{
		{"", regexp.MustCompile(`("(?:txId|lsn|pos|thread)":|"sequence":"\[,\\"|,pos=)\d+`), "${1}0"},
		{"", regexp.MustCompile(`"id":"\d+:\d+"`), `"id":"0:0"`},
	}
)

func apply(rewrites []rewrite, lines []string) []string {
	lines = slices.Clone(lines)
	for i := range lines {
		for _, r := range rewrites {
			if strings.Contains(lines[i], r.where) {
				lines[i] = r.pattern.ReplaceAllString(lines[i], r.with)
			}
		}
	}
	return lines
}

func bytesOrNone(data []byte) string {
	if data == nil {
		return "(none)"
	}
	return strings.ReplaceAll(string(data), "\n", `\n`)
}

func lineOf(r *kgo.Record) string {
	partition := fmt.Sprint(r.Partition)
	if r.Key == nil {
		partition = "any"
	}
	line := fmt.Sprintf("%s\t%s\t%s\t%s\t", strings.TrimPrefix(r.Topic, ours), partition, bytesOrNone(r.Key), bytesOrNone(r.Value))
	for _, h := range r.Headers {
		line += fmt.Sprintf("%s=%s;", h.Key, h.Value)
	}
	return line
}

// messagesOf returns an engine's messages, a line each, from the topics that start with a prefix.
func messagesOf(reader *topics.Reader, prefix string, engine testenv.Engine) ([]string, error) {
	records, err := reader.All(prefix + string(engine))
	if err != nil {
		return nil, err
	}
	beats, err := reader.All(prefix + "__debezium-heartbeat." + string(engine))
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, r := range append(records, beats...) {
		line := lineOf(r)
		if strings.Contains(line, `"event_count":0,`) {
			lines = lines[:len(lines)-1] // this ends a transaction that has no events, so its beginning goes too
		} else if !isSnapshotPreamble(line) {
			lines = append(lines, line)
		}
	}
	repeatedHeartbeat := func(a, b string) bool { return a == b && strings.HasPrefix(a, "__debezium-heartbeat") }
	lines = slices.CompactFunc(apply(always, lines), repeatedHeartbeat)
	slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(partitionOf(a), partitionOf(b)) })
	return lines, nil
}

// isSnapshotPreamble reports whether a line is one of a snapshot's schema changes that creates no table.
func isSnapshotPreamble(line string) bool {
	return strings.Contains(line, `"snapshot":"true"`) && strings.Contains(line, `"ddl":`) && !strings.Contains(line, `"type":"CREATE"`)
}

// partitionOf returns a line's topic and partition.
func partitionOf(line string) string { return strings.Join(strings.SplitN(line, "\t", 3)[:2], "\t") }

// awaitRows waits until every mode's last table has had its copy, and so many changes.
func awaitRows(t *testing.T, reader *topics.Reader, prefix string, db *testenv.Database, changes int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		lines, err := messagesOf(reader, prefix, db.Server.Engine)
		for _, m := range modes {
			// A mode that copies nothing has a heartbeat instead.
			marks := regexp.MustCompile(`^(__debezium-heartbeat.` + m.prefix(db) + `|` + m.prefix(db) + `\S+zz_end)\t`)
			count := len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !marks.MatchString(line) }))
			if count <= changes {
				return fmt.Errorf("%s%s has %d of its last messages: %w", prefix, m.prefix(db), count, err)
			}
		}
		return nil
	})
}

// difference shows the first difference in each partition.
func difference(got, want []string) error {
	var report []string
	partitions := map[string]bool{}
	for _, line := range slices.Concat(want, got) {
		partition := partitionOf(line)
		if partitions[partition] {
			continue
		}
		partitions[partition] = true
		of := func(lines []string) string {
			elsewhere := func(line string) bool { return partitionOf(line) != partition }
			return strings.Join(slices.DeleteFunc(slices.Clone(lines), elsewhere), "\n")
		}
		a := of(got)
		b := of(want)
		at := 0
		for at < min(len(a), len(b)) && a[at] == b[at] {
			at++
		}
		if a != b {
			from := max(0, at-90)
			number := strings.Count(a[:at], "\n") + 1
			report = append(report, fmt.Sprintf("%s, message %d:\n got %.220q\nwant %.220q", partition, number, a[from:], b[from:]))
		}
	}
	if report != nil {
		return fmt.Errorf("%d partitions differ:\n%s", len(report), strings.Join(report, "\n"))
	}
	return nil
}
