package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/layout"
	"rowrelay/applier/internal/sqltarget/sqltext"
	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

// TryCreate also makes a temporary table if the user may, since only that shows whether InnoDB takes the rows and the key.
func (c *conn) TryCreate(ctx context.Context, l *layout.Layout) error {
	err := c.prepare(ctx, c.Create(l)[0])
	// A missing database would be made, and a copy prepares no statement.
	if err != nil && c.Classify(err) != dialect.Missing && mydb.ErrorNumber(err) != tooManyPrepared {
		return err
	}
	standIn, err := c.StandIn(ctx, dialect.Original{Layout: l}, schema.Name{Namespace: c.traits.Namespace, Local: "_rowrelay_rehearsal"})
	if standIn == nil {
		return err
	}
	_, err = c.session.ExecContext(ctx, strings.Join(slices.Concat(standIn.Create, standIn.Drop), ";"))
	if cause := c.Classify(err); cause == dialect.Denied || cause == dialect.Missing {
		return nil
	}
	return err
}

var (
	// notTemporary matches the lines of CREATE TABLE that a temporary table can't have. None of them refuses a row of a copy.
	notTemporary = regexp.MustCompile("^  (?:FULLTEXT |SPATIAL |CONSTRAINT `(?:[^`]|``)+` FOREIGN KEY )")
	tableCharset = regexp.MustCompile(` DEFAULT CHARSET=\w+(?: COLLATE=\w+)?`)
)

// StandIn is a temporary table. There is none where the binlog would have it, or where a default would use up a sequence.
func (c *conn) StandIn(ctx context.Context, original dialect.Original, name schema.Name) (*dialect.StandIn, error) {
	l := original.Layout
	logged, err := c.Query(ctx, "SELECT @@log_bin AND @@binlog_format <> 'ROW'")
	if err != nil || logged[0][0] == "1" {
		return nil, err
	}
	quoted := mydb.QuoteName(name)
	standIn := &dialect.StandIn{SQL: quoted, Drop: []string{"DROP TEMPORARY TABLE IF EXISTS " + quoted}}
	if original.Found == nil {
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
func (c *conn) Weights(ctx context.Context, column *layout.Column, texts [][]byte) (weights []string, _ error) {
	collated := func(literal []byte) string {
		return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", literal, column.Existing.Charset, column.Existing.Collation)
	}
	pads, err := c.Query(ctx, "SELECT "+collated([]byte("'a'"))+" = 'a '")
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
			list = append(list, fmt.Sprintf(form, collated(column.AppendLiteral(nil, texts[0], 0)))+" AS w")
			size += len(list[len(list)-1])
		}
		rows, err := c.Query(ctx, "SELECT "+sqltext.List(list))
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
	if c.types.MariaDB {
		set = "SET GLOBAL"
	}
	cause := fmt.Errorf("%s is larger than the target's max_allowed_packet of %d bytes", what, c.maxPacket)
	return fault.Refused(cause, fmt.Sprintf("raise that in the server's settings, or run: %s max_allowed_packet = %d", set, largest))
}

func (c *conn) RefusedColumn(l *layout.Layout, refusal string) (position int, known bool) {
	return slices.IndexFunc(l.Columns, func(column layout.Column) bool {
		return strings.Contains(refusal, "column '"+column.Name+"'") || strings.Contains(refusal, "."+column.SQL+" at row")
	}), true
}

// ReadUnlocked goes through variables, since INSERT ... SELECT may lock the row.
func (c *conn) ReadUnlocked(columns []string, from string) (prepare []string, values string) {
	variables := make([]string, len(columns))
	for i := range variables {
		variables[i] = fmt.Sprint("@rowrelay_own_", i)
	}
	values = sqltext.List(variables)
	return []string{"SELECT " + sqltext.List(columns) + from + " LIMIT 1 INTO " + values}, values
}
