package history

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// sampledRows bounds the first look for labels among a table's rows.
const sampledRows = 20000

// outOfTime is the server's error at its end.
const outOfTime = 3024

// recoverLabels finds what the question marks in labels stand for. MariaDB can be
// made to turn every number into its label. On MySQL only rows show them: the
// table's own, or else those of a temporary table, if the user may make one.
func (r *reading) recoverLabels(ctx context.Context, table schema.Name, c *column) error {
	name := mydb.Quote(c.Name)
	quoted := mydb.QuoteName(table)
	if r.mariaDB {
		number := map[schema.Kind]string{schema.Enum: "n + 1", schema.Set: "1 << n"}[c.Type.Kind]
		return r.readLabels(ctx, c, "", fmt.Sprintf(`WITH RECURSIVE r (label, n) AS (
			SELECT %s, 0 FROM (SELECT 1) AS _rowrelay_one LEFT JOIN %s ON FALSE
			UNION ALL SELECT %s, n + 1 FROM r WHERE n < %d) SELECT label FROM r`, name, quoted, number, len(c.Type.Labels)))
	}
	err := r.readLabels(ctx, c, "", fmt.Sprintf("SELECT %s AS label FROM %s LIMIT %d", name, quoted, sampledRows))
	if err != nil || !c.Doubtful {
		return err
	}
	err = r.spellEveryLabel(ctx, table, c)
	if mydb.ErrorNumber(err) == 0 {
		return err
	}
	return r.searchLabels(ctx, table, c)
}

func (r *reading) spellEveryLabel(ctx context.Context, table schema.Name, c *column) error {
	scratch := mydb.QuoteName(schema.Name{Namespace: table.Namespace, Local: "_rowrelay_labels"})
	run := func(format string, args ...any) error {
		return exec(ctx, r.conn, fmt.Sprintf(format, args...))
	}
	if err := renewGrants(ctx, r.conn); err != nil {
		return err
	}
	// The key is for sql_require_primary_key.
	const create = "CREATE TEMPORARY TABLE %s (n int AUTO_INCREMENT PRIMARY KEY) SELECT %s AS label FROM %s LIMIT 0"
	if err := run(create, scratch, mydb.Quote(c.Name), mydb.QuoteName(table)); err != nil {
		return err
	}
	numbers := make([]string, len(c.Type.Labels))
	for i := range numbers {
		numbers[i] = strconv.Itoa(i + 1)
		if c.Type.Kind == schema.Set {
			numbers[i] = strconv.FormatUint(1<<i, 10)
		}
	}
	err := run("INSERT INTO %s (label) VALUES (%s)", scratch, strings.Join(numbers, "), ("))
	if err == nil {
		err = r.readLabels(ctx, c, "", "SELECT label FROM "+scratch)
	}
	dropErr := run("DROP TEMPORARY TABLE %s", scratch) // also after a failure, since the session lives on
	if err != nil {
		return err
	}
	return dropErr
}

// readLabels adopts the labels that a query's values show.
func (r *reading) readLabels(ctx context.Context, c *column, hint, source string) error {
	labels := slices.Clone(c.Type.Labels)
	seen := slices.Clone(c.Seen)
	var number, text string
	query := "SELECT " + hint + " DISTINCT CAST(label + 0 AS UNSIGNED), label FROM (" + source + ") AS sample WHERE label IS NOT NULL"
	err := each(ctx, r.conn, query, nil, []any{&number, &text}, func() {
		n, _ := strconv.ParseUint(number, 10, 64)
		members := strings.Split(text, ",")
		for i := range labels {
			if c.Type.Kind == schema.Enum && n == uint64(i)+1 {
				labels[i] = text
				seen = append(seen, i)
			} else if c.Type.Kind == schema.Set && n>>i&1 != 0 && len(members) > 0 && labels[i] != "" {
				labels[i] = members[0]
				seen = append(seen, i)
				members = members[1:]
			}
		}
	})
	c.setLabels(labels, seen)
	return err
}

// setLabels takes labels, of which those at some positions are known to be right.
func (c *column) setLabels(labels []string, seen []int) {
	c.Type = withLabels(c.Type, labels)
	c.Doubtful = false
	c.Seen = nil
	var sure []int
	for i, label := range labels {
		if !strings.Contains(label, "?") {
			continue
		}
		if slices.Contains(seen, i) {
			sure = append(sure, i)
		} else {
			c.Doubtful = true
		}
	}
	if c.Doubtful {
		c.Seen = sure
	}
}

// isDoubtful reports whether the label at a position may stand for another.
func (c *column) isDoubtful(at int) bool {
	return c.Doubtful && strings.Contains(c.Type.Labels[at], "?") && !slices.Contains(c.Seen, at)
}

func (c *column) doubtfulLabels() (positions []int) {
	for i := range c.Type.Labels {
		if c.isDoubtful(i) {
			positions = append(positions, i)
		}
	}
	return positions
}

// Unsearched returns the tables whose rows may have been copied with a wrong label.
func (h *History) Unsearched() (tables []schema.Name) {
	for _, p := range h.published {
		s := p.sources[0]
		if slices.ContainsFunc(s.Columns, func(c column) bool { return c.Doubtful && c.Unsearched && h.mirrors(s, &c) }) {
			tables = append(tables, s.Name)
		}
	}
	slices.SortFunc(tables, compareNames)
	return tables
}

// searchLabels looks through a whole table for a row with each doubtful label, for a limited time.
func (r *reading) searchLabels(ctx context.Context, table schema.Name, c *column) error {
	name := mydb.Quote(c.Name)
	deadline := time.Now().Add(r.labelSearchTimeout)
	for i := range c.Type.Labels {
		if !c.isDoubtful(i) {
			continue
		}
		left := max(1, time.Until(deadline).Milliseconds())
		condition := fmt.Sprintf("%s + 0 = %d", name, i+1)
		if c.Type.Kind == schema.Set {
			condition = fmt.Sprintf("%s & %d", name, uint64(1)<<i)
		}
		source := fmt.Sprintf("SELECT %s AS label FROM %s WHERE %s LIMIT 1", name, mydb.QuoteName(table), condition)
		err := r.readLabels(ctx, c, fmt.Sprintf("/*+ MAX_EXECUTION_TIME(%d) */", left), source)
		if mydb.ErrorNumber(err) == outOfTime {
			c.Unsearched = true
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func labelsWarning(id schema.TableID) string { return fmt.Sprint("labels ", id) }

func (h *History) warnOfLabels(s *shape) {
	text := ""
	doubtful := slices.IndexFunc(s.Columns, func(c column) bool { return c.Doubtful && h.mirrors(s, &c) })
	if c := s.at(doubtful); c != nil {
		text = fmt.Sprintf(`a label of %s.%s has a "?", which is also how the catalog shows an emoji, so the table is copied again `+
			`when a row gets it; to avoid that, grant CREATE TEMPORARY TABLES ON %s.* and resync the table`,
			s.Name, c.Name, mydb.Quote(s.Name.Namespace))
	}
	h.log.Warn(labelsWarning(s.id), text)
}
