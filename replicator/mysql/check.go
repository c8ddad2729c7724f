package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/rehearsal"
	"rowrelay/replicator/mysql/internal/scan"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

// Check implements [replicator.Source]. It starts a follower on a log that keeps nothing.
func (s *source) Check(ctx context.Context) (replicator.Report, error) {
	ctx, cancel := context.WithCancel(ctx) // ends every connection
	defer cancel()
	log := rehearsal.New()
	checked, err := server.Connect(ctx, s.config)
	if err != nil {
		return replicator.Report{}, err
	}
	defer checked.Close()
	// Under a reader's name of its own, it ends no other check's dump.
	f := newFollower(checked, uuid.New(), s.options, log.Host())
	defer f.close()
	demand, shortage := checked.Demand(ctx)
	if shortage == nil {
		shortage = connlimit.Tally{}.Add(demand)
	}
	err = errors.Join(f.checkAll(ctx), shortage)
	report := log.Report()
	report.Demand = demand
	report.Warnings = append(report.Warnings, demand.Warnings...)
	f.describeTables(&report)
	return report, err
}

// describeTables adds what only a check needs to know of them.
func (f *follower) describeTables(report *replicator.Report) {
	if len(report.Tables) == 0 {
		return
	}
	traits := map[schema.TableID]scan.Traits{}
	for _, definition := range report.Tables {
		table := f.history.ByID(definition.ID)
		traits[definition.ID] = scan.Traits{Sorted: scan.HasSortableKey(definition), Transactional: table != nil && table.Transactional}
		definition.OtherIndexes = f.history.OtherIndexes(definition)
		if len(definition.Key) == 0 {
			const warning = "%s has no key, so each update and delete searches the target's whole table; run: " +
				"ALTER TABLE %s ADD row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE PRIMARY KEY"
			report.Warnings = append(report.Warnings, fmt.Sprintf(warning, definition.Name, mydb.QuoteName(definition.Name)))
		}
	}
	report.OpenSampler = func(ctx context.Context) (replicator.Sampler, error) { return scan.OpenSampler(ctx, f.server, traits) }
}

// checkAll goes on after a fault for as long as it can, and joins all that it finds.
func (f *follower) checkAll(ctx context.Context) error {
	serverErr := f.checkServer(ctx)
	if !f.server.ServesBinlog() || f.server.CheckSession(ctx) != nil {
		return serverErr
	}
	if warning := f.server.RetentionWarning(); warning != "" {
		f.monitor.Warn("retention", warning)
	}
	return errors.Join(serverErr, f.checkBinlog(ctx), f.checkCatalog(ctx))
}

func (f *follower) checkBinlog(ctx context.Context) error {
	head, err := f.server.Head(ctx)
	if err != nil {
		return err
	}
	_, incomplete := f.server.CheckComplete(ctx, head)
	f.stream, err = f.opener.AtHead(ctx, &f.at, head)
	return errors.Join(incomplete, err)
}

func (f *follower) checkCatalog(ctx context.Context) error {
	if err := f.restoreHistory(ctx); err != nil {
		return err
	}
	if err := f.checkTables(ctx); err != nil {
		return err
	}
	return errors.Join(f.adoptWholeCatalog(ctx), f.refuseNewPipeline(), f.checkLocks(ctx))
}

// checkServer comes before all else.
func (f *follower) checkServer(ctx context.Context) error {
	identity, err := f.server.ReadIdentity(ctx)
	if err != nil {
		return err
	}
	if err := f.registry.Identify(identity); err != nil {
		return err
	}
	if err := f.server.CheckSettings(ctx); err != nil {
		return f.noteGap(err)
	}
	return f.server.CheckSession(ctx)
}

// checkTables makes sure that the user may read the selected tables.
func (f *follower) checkTables(ctx context.Context) error {
	names, err := f.history.List(ctx, f.server.DB())
	if err != nil {
		return err
	}
	patterns := f.options.Filter.Tables
	databases := map[string][]schema.Name{}
	if len(patterns) == 0 && f.options.Filter.Pick == nil {
		databases[f.server.Info().Database] = nil
	}
	for _, name := range names {
		databases[name.Namespace] = append(databases[name.Namespace], name)
	}
	// A hidden table that is asked for by name shows as a pattern that matches nothing.
	byName := len(patterns) > 0 && !strings.ContainsAny(strings.Join(patterns, ""), "*?[")
	for _, database := range slices.Sorted(maps.Keys(databases)) {
		warning, err := f.server.CheckVisible(ctx, database, databases[database], byName)
		if err != nil {
			return err
		}
		if warning != "" {
			f.monitor.Warn("hidden "+database, warning)
		}
	}
	return nil
}

// checkLocks makes sure that the user has some way to lock each table. It takes no lock.
func (f *follower) checkLocks(ctx context.Context) error {
	mayFlush, maySee, err := f.server.GlobalGrants(ctx)
	if err != nil {
		return err
	}
	tried := map[string]bool{}
	for _, table := range f.history.Tables() {
		name := table.Definition.Name
		if tried[name.Namespace] || mayFlush && (maySee || table.Transactional) {
			continue
		}
		tried[name.Namespace] = true
		if f.server.IsLockDenied(ctx, name.Namespace) {
			return f.server.NeedsLock(name)
		}
	}
	return nil
}
