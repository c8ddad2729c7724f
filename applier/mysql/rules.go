package mysql

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget/catalog"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// declaration splits a line of SHOW CREATE TABLE into a column's name, and what follows its type and collation.
var declaration = regexp.MustCompile("^  (`(?:[^`]|``)+`) \\w+(?:\\((?:'(?:[^'\\\\]|''|\\\\.)*'|[^')])*\\))?(?: unsigned)?(?: zerofill)?" +
	`((?: CHARACTER SET \w+)?(?: COLLATE \w+)?)(.*?),?$`)

func (c *conn) showCreate(ctx context.Context, table schema.Name) ([]string, error) {
	rows, err := c.Query(ctx, "SHOW CREATE TABLE "+mydb.QuoteName(table))
	if err != nil {
		return nil, err
	}
	return strings.Split(rows[0][1], "\n"), nil
}

// An ENUM that can't be NULL takes its first label for a default.
const columnRules = "SELECT column_name, is_nullable = 'NO', " +
	"column_default IS NOT NULL OR extra LIKE '%auto_increment%' OR data_type = 'enum', column_key = 'PRI', column_type " +
	"FROM information_schema.columns WHERE "

// Rules has statements that repeat the rest of a column's declaration, which MODIFY would otherwise drop.
func (c *conn) Rules(ctx context.Context, table schema.Name) (*catalog.Rules, error) {
	lines, err := c.showCreate(ctx, table)
	if err != nil && c.Classify(err) != dialect.Denied {
		return nil, err
	}
	// MariaDB shows a trigger's timing and text only to a user with the TRIGGER privilege.
	triggers, err := c.Query(ctx, "SELECT action_statement FROM information_schema.triggers WHERE "+isTriggerOn(table)+
		" AND action_timing <> 'AFTER' AND event_manipulation NOT IN ('UPDATE', 'DELETE')")
	if err != nil {
		return nil, err
	}
	texts := slices.Concat(triggers...)
	rules := &catalog.Rules{
		Columns: map[string]catalog.ColumnRule{}, Triggers: strings.Join(texts, "\n"), Opaque: slices.Contains(texts, ""),
		NeedsValues: c.types.MariaDB,
	}
	declared := map[string][]string{}
	for _, line := range lines {
		if _, check, has := strings.Cut(line, " CHECK ("); has && !strings.HasPrefix(check, "json_valid(") {
			rules.Checks += check
		}
		if _, expression, has := strings.Cut(line, " GENERATED ALWAYS AS "); has && !strings.Contains(line, "`rowrelay_") {
			rules.Checks += expression
		}
		if parts := declaration.FindStringSubmatch(line); parts != nil {
			declared[parts[1]] = parts
		}
	}
	rules.HasPartition, err = c.partitionCondition(ctx, table)
	if err != nil {
		return nil, err
	}
	rules.Checks += rules.HasPartition
	rows, err := c.Query(ctx, columnRules+isTable(table))
	for _, row := range rows {
		rule := catalog.ColumnRule{NotNull: row[1] == "1", Filled: row[2] == "1"}
		if parts := declared[mydb.Quote(row[0])]; parts != nil {
			column := declaredColumn{table: table, lines: lines, name: parts[1], collation: parts[2], rest: parts[3]}
			rule.Retype = column.retype
			if isPrimary := row[3] == "1"; !isPrimary {
				rule.AllowNull = column.modify(row[4]+column.collation, strings.Replace(column.rest, " NOT NULL", " NULL", 1))
			}
		}
		rules.Columns[row[0]] = rule
	}
	return rules, err
}

// declaredColumn is a column as SHOW CREATE TABLE has it.
type declaredColumn struct {
	table schema.Name
	// lines are the whole table's.
	lines []string
	// name is quoted, and rest is what follows the type and the collation.
	name, collation, rest string
}

func (d declaredColumn) modify(columnType, rest string) string {
	return "ALTER TABLE " + mydb.QuoteName(d.table) + " MODIFY " + d.name + " " + columnType + rest
}

// retype is [catalog.ColumnRule.Retype].
func (d declaredColumn) retype(to string) string {
	if !fitsIndexes(d.lines, d.name, to) {
		return ""
	}
	if !strings.Contains(to, " COLLATE ") {
		to += d.collation
	}
	if unbounded.MatchString(to) { // whose default must be an expression
		return d.modify(to, literalDefault.ReplaceAllString(d.rest, "$1($2)"))
	}
	return d.modify(to, d.rest)
}

var (
	unbounded      = regexp.MustCompile(`^\w*(?:text|blob)\b`)
	varcharLength  = regexp.MustCompile(`^varchar\((\d+)\)`)
	literalDefault = regexp.MustCompile(`^((?: NOT NULL)? DEFAULT )('(?:[^'\\]|''|\\.)*')`)
	indexParts     = regexp.MustCompile("^  (?:PRIMARY KEY|(?:UNIQUE )?KEY `(?:[^`]|``)+`) (\\(.*\\))")
)

// fitsIndexes reports whether each index on the whole of a quoted column would take a type, if its other parts were as long.
func fitsIndexes(lines []string, column, to string) bool {
	const mostCharacters = 768
	length := 0
	if bound := varcharLength.FindStringSubmatch(to); bound != nil {
		length, _ = strconv.Atoi(bound[1])
	}
	whole := regexp.MustCompile(`[(,]` + regexp.QuoteMeta(column) + `[,) ]`)
	return !slices.ContainsFunc(lines, func(line string) bool {
		parts := indexParts.FindString(line)
		return whole.MatchString(parts) && (unbounded.MatchString(to) || length*(1+strings.Count(parts, ",")) > mostCharacters)
	})
}
