package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/rehearsal"
)

// Check implements [replicator.Source].
func (s *source) Check(ctx context.Context) (replicator.Report, error) {
	ctx, cancel := context.WithCancel(ctx) // ends every connection
	defer cancel()
	log := rehearsal.New()
	server, err := connect(ctx, s.config)
	if err != nil {
		return replicator.Report{}, err
	}
	defer server.close()
	c := newCapture(server, s.options, log.Host())
	defer c.close()
	demand, shortage := server.checkLimits(ctx)
	err = errors.Join(c.check(ctx), shortage)
	report := log.Report()
	report.Demand, report.Warnings = demand, append(report.Warnings, demand.Warnings...)
	c.completeReport(&report)
	for _, table := range report.Tables {
		if len(table.Key) == 0 {
			report.Warnings = append(report.Warnings, fmt.Sprintf("%s has no key, so each update and delete searches the target's whole table; run: "+
				"ALTER TABLE %s ADD row_id BIGINT UNSIGNED AUTO_INCREMENT INVISIBLE PRIMARY KEY", table.Name, mydb.QuoteName(table.Name)))
		}
	}
	return report, err
}

func (c *capture) check(ctx context.Context) error {
	s := c.server
	faults := []error{s.check(ctx, c.log)}
	if s.setting["log_bin"] != "ON" || s.id == 0 || s.checkSession(ctx) != nil {
		return faults[0]
	}
	s.checkRetention(c.log)
	head, err := s.head(ctx)
	if err == nil {
		_, incomplete := s.checkWhole(ctx, head)
		err = errors.Join(incomplete, c.openAtHead(ctx, head))
	}
	faults = append(faults, err)
	if err = c.restoreHistory(ctx); err == nil {
		err = c.checkTables(ctx)
	}
	if err == nil {
		err = errors.Join(c.adoptCatalog(ctx), c.refuseAtFirst(), c.checkLocks(ctx))
	}
	return errors.Join(append(faults, err)...)
}

func (s *server) checkRetention(monitor replicator.Monitor) {
	const enough = 3 * 24 * time.Hour // a weekend
	seconds, _ := strconv.Atoi(s.setting["binlog_expire_logs_seconds"])
	cure := curesFor(s.setting).retain
	if kept := time.Duration(seconds) * time.Second; strings.Contains(cure, "rds_") {
		monitor.Warn("retention", "Amazon purges the binlog early by default, and a pipeline that was stopped then needs a new copy; "+cure)
	} else if kept > 0 && kept < enough {
		monitor.Warn("retention", fmt.Sprintf("the binlog is kept for only %s, and a pipeline that is stopped for longer needs a new copy; %s", kept, cure))
	}
}

// checkLocks takes no lock: only a user who may lock any table of a database learns that one doesn't exist.
func (c *capture) checkLocks(ctx context.Context) error {
	mayFlush, maySee, err := c.server.globalGrants(ctx)
	if err != nil {
		return err
	}
	tried := map[string]bool{}
	for _, table := range c.history.Tables() {
		name := table.Definition.Name
		if tried[name.Namespace] || mayFlush && (maySee || table.Transactional) {
			continue
		}
		tried[name.Namespace] = true
		_, err := c.server.query(ctx, "LOCK TABLES "+mydb.Quote(name.Namespace)+"._rowrelay_absent READ")
		if isError(err, errDatabaseDenied) {
			return c.server.needsLock(name)
		}
	}
	return nil
}
