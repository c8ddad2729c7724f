package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// sampledRows bounds the search for labels among a table's rows.
const sampledRows = 20000

// recoverLabels finds what the question marks in labels stand for. MariaDB can be
// made to turn every number into its label. On MySQL only rows show them: the
// table's own, or else those of a temporary table, if the user may make one.
func (r *reading) recoverLabels(ctx context.Context, table schema.Name, c *column) error {
	name, quoted := mydb.Quote(c.Name), mydb.QuoteName(table)
	if r.mariaDB {
		number := map[schema.Kind]string{schema.Enum: "n + 1", schema.Set: "1 << n"}[c.Type.Kind]
		return r.readLabels(ctx, c, fmt.Sprintf(`WITH RECURSIVE r (label, n) AS (SELECT %s, 0 FROM (SELECT 1) AS _rowrelay_one LEFT JOIN %s ON FALSE
			UNION ALL SELECT %s, n + 1 FROM r WHERE n < %d) SELECT label FROM r`, name, quoted, number, len(c.Type.Labels)))
	}
	err := r.readLabels(ctx, c, fmt.Sprintf("SELECT %s AS label FROM %s LIMIT %d", name, quoted, sampledRows))
	if err != nil || !c.Doubtful {
		return err
	}
	if err = r.spellEveryLabel(ctx, table, c); mydb.ErrorNumber(err) != 0 {
		return nil // the column stays doubtful, and is warned of
	}
	return err
}

func (r *reading) spellEveryLabel(ctx context.Context, table schema.Name, c *column) error {
	scratch := mydb.QuoteName(schema.Name{Namespace: table.Namespace, Local: "_rowrelay_labels"})
	run := func(format string, args ...any) error {
		return each(ctx, r.conn, fmt.Sprintf(format, args...), nil, nil, nil)
	}
	if err := run("CREATE TEMPORARY TABLE %s SELECT %s AS label FROM %s LIMIT 0", scratch, mydb.Quote(c.Name), mydb.QuoteName(table)); err != nil {
		return err
	}
	numbers := make([]string, len(c.Type.Labels))
	for i := range numbers {
		if numbers[i] = strconv.Itoa(i + 1); c.Type.Kind == schema.Set {
			numbers[i] = strconv.FormatUint(1<<i, 10)
		}
	}
	err := run("INSERT INTO %s (label) VALUES (%s)", scratch, strings.Join(numbers, "), ("))
	if err == nil {
		err = r.readLabels(ctx, c, "SELECT label FROM "+scratch)
	}
	return cmp.Or(err, run("DROP TEMPORARY TABLE %s", scratch))
}

// readLabels takes the labels that a query's values show.
func (r *reading) readLabels(ctx context.Context, c *column, source string) error {
	labels := slices.Clone(c.Type.Labels)
	seen := make([]bool, len(labels))
	var number, text string
	query := "SELECT DISTINCT CAST(label + 0 AS UNSIGNED), label FROM (" + source + ") AS sample WHERE label IS NOT NULL"
	err := each(ctx, r.conn, query, nil, []any{&number, &text}, func() {
		n, _ := strconv.ParseUint(number, 10, 64)
		members := strings.Split(text, ",")
		for i := range labels {
			if c.Type.Kind == schema.Enum && n == uint64(i)+1 {
				labels[i], seen[i] = text, true
			} else if c.Type.Kind == schema.Set && n>>i&1 != 0 && len(members) > 0 && labels[i] != "" {
				labels[i], seen[i], members = members[0], true, members[1:]
			}
		}
	})
	c.Type, c.Doubtful = withLabels(c.Type, labels), false
	for i, label := range labels {
		c.Doubtful = c.Doubtful || !seen[i] && strings.Contains(label, "?")
	}
	return err
}
