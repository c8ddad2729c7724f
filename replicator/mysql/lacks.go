package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
)

// noteUnread stores the names of the unread tables. It comes before the commit that passes their changes.
func (c *capture) noteUnread() error {
	unread := c.history.Unread()
	if slices.Equal(unread, c.unread) {
		return nil
	}
	c.unread, c.reviewed = unread, time.Time{}
	return c.remember()
}

// reviewLacks tells the log of the selected tables that can't be mirrored, and takes up those that now can.
func (c *capture) reviewLacks(ctx context.Context) error {
	granted, err := c.history.Retry(ctx, c.server.db)
	if err != nil {
		return err
	}
	if granted {
		c.tables.outdate()
		if err := c.save(); err != nil {
			return err
		}
	}
	if err := c.noteUnread(); err != nil {
		return err
	}
	c.reviewed = time.Now()
	var lack error
	for i, refusal := range []error{c.refuseUnsearched(), c.refuseBorrowers(), c.refuseUnread()} {
		text := ""
		if refusal != nil {
			lack, text = refusal, refusal.Error()
		}
		c.log.Warn(fmt.Sprint("lack ", i), text)
	}
	c.log.Lacks(lack)
	return nil
}

func (c *capture) refuseUnsearched() error {
	tables := c.history.Unsearched()
	if len(tables) == 0 {
		return nil
	}
	return fault.Setup(
		fmt.Errorf(`a label of %s has a "?" that may stand for an emoji, and the table is too large to search for it`, tables[0]),
		fmt.Sprintf("have a DBA run: GRANT %s TO %s; then run `rowrelay resync %s`",
			c.server.onDatabases.Adding(tables[0].Namespace, "CREATE TEMPORARY TABLES"), c.server.account, c.options.Pipeline))
}

// refuseAtFirst is for a new pipeline. One that has run before goes on with its other tables.
func (c *capture) refuseAtFirst() error {
	if err := c.refuseUnread(); err != nil {
		return err
	}
	return c.refuseBorrowers()
}

func (c *capture) refuseUnread() error {
	unread := c.history.Unread()
	if len(unread) == 0 {
		return nil
	}
	var names, grants []string
	for _, name := range unread {
		names = append(names, name.String())
		grants = append(grants, fmt.Sprintf("GRANT SELECT ON %s TO %s", mydb.QuoteName(name), c.server.account))
	}
	return fault.Setup(fmt.Errorf("%s can't be mirrored, since the user may not read it", strings.Join(names, ", ")),
		"leave such tables out, or have a DBA run: "+strings.Join(grants, "; "))
}

func (c *capture) refuseBorrowers() error {
	causes := c.history.Borrowers()
	if len(causes) == 0 {
		return nil
	}
	return fault.Setup(errors.New(strings.Join(causes, "; ")+", so the binlog lacks changes of it"),
		"exclude such tables, and mirror those that have the rows")
}
