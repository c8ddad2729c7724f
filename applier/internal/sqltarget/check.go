package sqltarget

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"rowrelay/applier"
	"rowrelay/schema"
)

// Peeker is a Dialect whose Open would change something, such as making a file.
type Peeker interface {
	Peek(ctx context.Context) (Conn, error)
}

// checkup is a session that only looks.
type checkup struct {
	*session
	selected []*schema.Table
	warnings []string
	// substitutes has the columns that may get each.
	substitutes map[string][]string
}

func (t *target) Check(ctx context.Context, pipeline string, tables []*schema.Table) ([]string, error) {
	conn, err := t.peek(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	c := checkup{session: newSession(ctx, t, conn, applier.Owner{Pipeline: pipeline}), selected: tables, substitutes: map[string][]string{}}
	c.forgetEntries()
	var faults error
	for _, definition := range tables {
		if faults = errors.Join(faults, c.table(definition), c.rollbackIfBegun()); ctx.Err() != nil {
			break
		}
	}
	for _, substitute := range slices.Sorted(maps.Keys(c.substitutes)) {
		columns := c.substitutes[substitute]
		if len(columns) > 5 {
			columns = append(columns[:5], fmt.Sprintf("and %d more", len(columns)-5))
		}
		text := "some values of %s may have no equal in the target, and get a substitute since strict is false: %s"
		if t.options.Strict {
			text = "some values of %s may have no equal in the target, and would hold it; you can then " +
				applier.AllowSubstitutes + " (%s)"
		}
		c.warnings = append(c.warnings, fmt.Sprintf(text, list(columns), substitute))
	}
	return c.warnings, faults
}

func (c *checkup) rollbackIfBegun() error {
	if !c.begun {
		return nil
	}
	return c.rollback()
}

func (c *checkup) table(definition *schema.Table) error {
	name, _, err := c.nameFor(definition)
	if err != nil {
		return err
	}
	c.keep(entry{ID: definition.ID, Definition: definition, Name: name, Wanted: c.options.Names.Of(definition)})
	occupant, err := c.movableOccupant(name, func() []*schema.Table { return c.selected })
	if err != nil {
		return err
	}
	found, err := c.describe(name)
	if occupant != nil {
		found = nil
	}
	if err != nil {
		return err
	}
	l, err := c.ownLayout(name, definition)
	if err == nil && found != nil {
		l, err = c.existing(l, found)
	}
	if err != nil {
		return err
	}
	for p, column := range l.Columns {
		if column.Substitute != "" {
			c.substitutes[column.Substitute] = append(c.substitutes[column.Substitute], definition.Name.String()+"."+definition.Columns[p].Name)
		}
	}
	return nil
}

var boundedText = regexp.MustCompile(`(?i)^(?:varchar|char|character|character varying)\((\d+)\)`)

// existing checks a table that is there. One that a pipeline of this name has is taken to be this one's.
func (c *checkup) existing(own *Layout, found *Found) (*Layout, error) {
	name, definition := own.Name, own.Source
	claims, err := c.allClaimsOn(name, found)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(claims, func(other claim) bool { return other.live && other.Pipeline == c.owner.Pipeline }) {
		return own, nil
	}
	if err := found.checkFit(name); err != nil {
		return nil, err
	}
	if err := c.checkReadable(name.Namespace); c.cause(err) == Denied {
		return nil, unsureOf(name, c.explainDDL(err, "use", entriesName(name.Namespace), ToWrite))
	}
	left, err := c.checkAdoption(name, found, claims)
	if left != nil || err != nil {
		return own, err
	}
	for p, existing := range found.bind(own) {
		source := definition.Columns[p]
		if existing == nil {
			c.warnings = append(c.warnings, fmt.Sprintf("table %s lacks the column %s, which will be added; to do without it, exclude it", name, source.Name))
		} else if bound := boundedText.FindStringSubmatch(existing.Type); bound != nil && source.Type.Kind == schema.Text && c.traits.Namespace != "" {
			if length, _ := strconv.Atoi(bound[1]); length < source.Type.Length || source.Type.Length == 0 {
				verb := map[bool]string{true: "MODIFY %s %s", false: "ALTER %s TYPE %s"}[c.isMySQL()]
				c.warnings = append(c.warnings, fmt.Sprintf("the column %s of table %s is %s, which is too short for the source's %s; run: ALTER TABLE %s "+verb,
					existing.Name, name, existing.Type, source.Type.Native, own.SQL, c.traits.Types.Quote(existing.Name), own.Columns[p].Type))
			}
		}
	}
	return c.userLayout(name, definition, found)
}
