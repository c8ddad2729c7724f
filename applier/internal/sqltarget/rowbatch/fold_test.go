package rowbatch

import (
	"strconv"
	"testing"

	"rowrelay/schema"
)

// BenchmarkFold reduces a transaction's worth of updates, each key twice, in scattered order.
func BenchmarkFold(b *testing.B) {
	const changes = 25_000
	rows := make([]schema.Row, changes)
	for i := range rows {
		rows[i] = schema.Row{}.AppendData([]byte(strconv.Itoa(i * 3001 % (changes / 2)))).AppendData(make([]byte, 100))
	}
	var f fold
	var values []schema.Value
	for b.Loop() {
		for _, row := range rows {
			values = row.Values(values[:0])
			f.add([]int{0}, replaced, row, values)
		}
		if net := f.reduce(); len(net) != changes/2 {
			b.Fatalf("%d keys are left", len(net))
		}
	}
	b.ReportMetric(float64(b.N*changes)/b.Elapsed().Seconds(), "changes/s")
}
