package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rowrelay/applier/internal/sqltarget"
	"rowrelay/applier/internal/typemap"
	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// TryCreate also makes a temporary table if the user may, since only that shows whether InnoDB takes the rows and the key.
func (c *conn) TryCreate(ctx context.Context, l *sqltarget.Layout) error {
	err := c.prepare(ctx, c.Create(l)[0])
	// A missing database would be made, and a copy prepares no statement.
	if err != nil && c.Classify(err) != sqltarget.Missing && mydb.ErrorNumber(err) != tooManyPrepared {
		return err
	}
	standIn, err := c.StandIn(ctx, l, nil, nil, schema.Name{Namespace: c.traits.Namespace, Local: "_rowrelay_rehearsal"})
	if standIn == nil {
		return err
	}
	_, err = c.session.ExecContext(ctx, strings.Join(slices.Concat(standIn.Create, standIn.Drop), ";"))
	if cause := c.Classify(err); cause == sqltarget.Denied || cause == sqltarget.Missing {
		return nil
	}
	return err
}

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
func (c *conn) Rules(ctx context.Context, table schema.Name) (*sqltarget.Rules, error) {
	lines, err := c.showCreate(ctx, table)
	if err != nil && c.Classify(err) != sqltarget.Denied {
		return nil, err
	}
	namespace, local := quoteString(table.Namespace), quoteString(table.Local)
	// MariaDB shows a trigger's timing and text only to a user with the TRIGGER privilege.
	triggers, err := c.Query(ctx, "SELECT action_statement FROM information_schema.triggers WHERE event_object_schema = "+namespace+
		" AND event_object_table = "+local+" AND action_timing <> 'AFTER' AND event_manipulation NOT IN ('UPDATE', 'DELETE')")
	if err != nil {
		return nil, err
	}
	texts := slices.Concat(triggers...)
	rules := &sqltarget.Rules{
		Columns: map[string]sqltarget.ColumnRule{}, Triggers: strings.Join(texts, "\n"), Opaque: slices.Contains(texts, ""),
		NeedsValues: c.traits.Types.Engine == typemap.MariaDB,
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
	rules.Placed, err = c.partitionCondition(ctx, table)
	if err != nil {
		return nil, err
	}
	rules.Checks += rules.Placed
	rows, err := c.Query(ctx, columnRules+"table_schema = "+namespace+" AND table_name = "+local)
	for _, row := range rows {
		rule := sqltarget.ColumnRule{NotNull: row[1] == "1", Filled: row[2] == "1"}
		if parts := declared[mydb.Quote(row[0])]; parts != nil {
			modify, collation, rest := "ALTER TABLE "+mydb.QuoteName(table)+" MODIFY "+parts[1]+" ", parts[2], parts[3]
			rule.Retype = func(to string) string {
				if !fitsIndexes(lines, parts[1], to) {
					return ""
				}
				if !strings.Contains(to, " COLLATE ") {
					to += collation
				}
				if unbounded.MatchString(to) { // whose default must be an expression
					return modify + to + literalDefault.ReplaceAllString(rest, "$1($2)")
				}
				return modify + to + rest
			}
			if row[3] != "1" {
				rule.AllowNull = modify + row[4] + collation + strings.Replace(rest, " NOT NULL", " NULL", 1)
			}
		}
		rules.Columns[row[0]] = rule
	}
	return rules, err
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

var (
	// notTemporary matches the lines of CREATE TABLE that a temporary table can't have. None of them refuses a row of a copy.
	notTemporary = regexp.MustCompile("^  (?:FULLTEXT |SPATIAL |CONSTRAINT `(?:[^`]|``)+` FOREIGN KEY )")
	tableCharset = regexp.MustCompile(` DEFAULT CHARSET=\w+(?: COLLATE=\w+)?`)
)

// StandIn is a temporary table. There is none where the binlog would have it, or where a default would use up a sequence.
func (c *conn) StandIn(
	ctx context.Context, l *sqltarget.Layout, found *sqltarget.Found, _ *sqltarget.Rules, name schema.Name,
) (*sqltarget.StandIn, error) {
	logged, err := c.Query(ctx, "SELECT @@log_bin AND @@binlog_format <> 'ROW'")
	if err != nil || logged[0][0] == "1" {
		return nil, err
	}
	quoted := mydb.QuoteName(name)
	standIn := &sqltarget.StandIn{SQL: quoted, Drop: []string{"DROP TEMPORARY TABLE IF EXISTS " + quoted}}
	if found == nil {
		standIn.Create = []string{"CREATE TEMPORARY" + strings.TrimPrefix(c.Create(l.As(name))[0], "CREATE")}
		return standIn, nil
	}
	lines, err := c.showCreate(ctx, l.Name)
	end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, ")") })
	if end < 0 {
		return nil, err
	}
	parts := slices.DeleteFunc(slices.Clone(lines[1:end]), notTemporary.MatchString)
	body := strings.TrimSuffix(strings.Join(parts, "\n"), ",")
	if strings.Contains(body, "nextval(") {
		return nil, nil
	}
	options := c.traits.TableOptions + tableCharset.FindString(lines[end])
	standIn.Create = []string{"CREATE TEMPORARY TABLE " + quoted + " (" + body + ")" + options}
	return standIn, nil
}

func (c *conn) GrantStandIns() string {
	return c.grantOn(c.traits.Namespace, "CREATE TEMPORARY TABLES")
}

// Weights drops spaces at the end where the collation ignores them, which WEIGHT_STRING doesn't.
func (c *conn) Weights(ctx context.Context, column *sqltarget.Column, texts [][]byte) (weights []string, _ error) {
	collated := func(text []byte) string {
		return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", column.AppendLiteral(nil, text, 0), column.Existing.Charset, column.Existing.Collation)
	}
	pads, err := c.Query(ctx, fmt.Sprintf("SELECT CONVERT('a' USING %s) COLLATE %s = 'a '", column.Existing.Charset, column.Existing.Collation))
	if err != nil {
		return nil, err
	}
	form := "HEX(WEIGHT_STRING(%s))"
	if pads[0][0] == "1" {
		form = "HEX(WEIGHT_STRING(RTRIM(%s)))"
	}
	const mostAtOnce = 1000
	for len(texts) > 0 {
		var list []string
		for size := 0; len(texts) > 0 && len(list) < mostAtOnce && size <= c.limit(); texts = texts[1:] {
			list = append(list, fmt.Sprintf(form, collated(texts[0]))+" AS w")
			size += len(list[len(list)-1])
		}
		rows, err := c.Query(ctx, "SELECT "+strings.Join(list, ", "))
		if err != nil {
			return nil, err
		}
		weights = append(weights, rows[0]...)
	}
	return weights, nil
}

func (c *conn) CheckSize(what string, size int) error {
	if size <= c.maxPacket {
		return nil
	}
	const largest = 1 << 30
	set := "SET PERSIST"
	if c.traits.Types.Engine == typemap.MariaDB {
		set = "SET GLOBAL"
	}
	cause := fmt.Errorf("%s is larger than the target's max_allowed_packet of %d bytes", what, c.maxPacket)
	return fault.Refused(cause, fmt.Sprintf("raise that in the server's settings, or run: %s max_allowed_packet = %d", set, largest))
}
