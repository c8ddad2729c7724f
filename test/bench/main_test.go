//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
)

var (
	rounds = flag.Int("rounds", 3, "how often each contender drains a backlog")
	scale  = flag.Float64("scale", 1, "multiplies the size of every workload")
)

func scaled(n int) int { return max(1, int(float64(n)**scale)) }

// report is one of the tables that are printed in the end.
type report struct {
	heading []string
	rows    [][]string
}

var (
	ratios = report{heading: []string{"Workload", "Contender", "Peer", "Changes/s", "Peer's", "Ratio", "Aim",
		"CPU s: source, rowrelay, target", "Peer's", "Peak MiB"}}
	limits = report{heading: []string{"Measure", "Value", "Aim"}}
)

func TestMain(m *testing.M) {
	code := m.Run()
	ratios.print()
	limits.print()
	os.Exit(code)
}

func (r *report) add(cells ...string) { r.rows = append(r.rows, cells) }

// print writes Markdown.
func (r *report) print() {
	if len(r.rows) == 0 {
		return
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	fmt.Fprintln(out)
	for _, row := range slices.Concat([][]string{r.heading, slices.Repeat([]string{"---"}, len(r.heading))}, r.rows) {
		fmt.Fprintln(out, "| "+strings.Join(row, "\t| ")+"\t|")
	}
	_ = out.Flush()
}

func markIfMissed(aim string, met bool) string {
	if met {
		return aim
	}
	return aim + ", missed"
}

// atMost reports a figure that has an upper limit. The format has one verb.
func atMost(measure, format string, value, limit float64) {
	limits.add(measure, fmt.Sprintf(format, value), markIfMissed("≤ "+fmt.Sprintf(format, limit), value <= limit))
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
