package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/internal/mydb"
)

// reviewLacks tells the log of the selected tables that can't be mirrored, and takes up those that now can.
func (f *follower) reviewLacks(ctx context.Context) error {
	granted, err := f.history.Retry(ctx, f.server.DB())
	if err != nil {
		return err
	}
	if granted {
		f.rows.Invalidate()
		if err := f.save(); err != nil {
			return err
		}
	}
	if err := f.rememberUnread(); err != nil {
		return err
	}
	f.last.review = time.Now()
	var lack error
	for i, refusal := range []error{f.refuseUnsearched(), f.refuseBorrowers(), f.refuseUnread()} {
		text := ""
		if refusal != nil {
			lack = refusal
			text = refusal.Error()
		}
		f.monitor.Warn(fmt.Sprint("lack ", i), text)
	}
	f.monitor.Lacks(lack)
	return nil
}

func (f *follower) refuseUnsearched() error {
	tables := f.history.Unsearched()
	if len(tables) == 0 {
		return nil
	}
	return fault.Setup(
		fmt.Errorf(`a label of %s has a "?" that may stand for an emoji, and the table is too large to search for it`, tables[0]),
		fmt.Sprintf("have a DBA run: %s; then run `rowrelay resync %s`",
			f.server.GrantOnDatabase(tables[0].Namespace, "CREATE TEMPORARY TABLES"), f.options.Pipeline))
}

// refuseNewPipeline returns the fault of the tables that can't be mirrored. A pipeline that has run before goes on with its other tables.
func (f *follower) refuseNewPipeline() error {
	if err := f.refuseUnread(); err != nil {
		return err
	}
	return f.refuseBorrowers()
}

func (f *follower) refuseUnread() error {
	unread := f.history.Unread()
	if len(unread) == 0 {
		return nil
	}
	var names, grants []string
	for _, name := range unread {
		names = append(names, name.String())
		grants = append(grants, f.server.Grant("SELECT ON "+mydb.QuoteName(name)))
	}
	return fault.Setup(fmt.Errorf("%s can't be mirrored, since the user may not read it", strings.Join(names, ", ")),
		"leave such tables out, or have a DBA run: "+strings.Join(grants, "; "))
}

func (f *follower) refuseBorrowers() error {
	causes := f.history.Borrowers()
	if len(causes) == 0 {
		return nil
	}
	return fault.Setup(errors.New(strings.Join(causes, "; ")+", so the binlog lacks changes of it"),
		"exclude such tables, and mirror those that have the rows")
}
