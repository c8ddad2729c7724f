package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/binlog"
)

// resume opens the binlog at the log's position.
//
// A server that has gone back in time gives the same file names, offsets and GTIDs to other transactions. So on the
// server that the position came from, the binlog's contents decide. Another server can't come by those GTIDs by itself.
func (c *capture) resume(ctx context.Context) error {
	s := c.server
	made, err := parseMemo(c.state.Metadata)
	if err != nil {
		return err
	}
	if c.at, err = parsePosition(c.state.Position); err != nil {
		return err
	}
	sameServer := c.at.server == hashIdentity(s.identity)
	switch {
	case made.Database != s.config.DBName:
		return c.otherSource(made, errors.New("the database differs"))
	case c.at.mariaDB != s.mariaDB:
		return c.otherSource(made, errors.New("one is MySQL and the other MariaDB"))
	case sameServer:
		return c.resumeOnSameServer(ctx)
	case s.mariaDB && c.at.serverID == s.id:
		// MariaDB's identity changes with its host's name, so this may be the same server too.
		err = c.openChecked(ctx)
	case !s.gtids || c.at.anonymous || len(c.at.gtids.Append(nil)) == 0:
		return c.otherSource(made, errNoGTIDs)
	default:
		err = c.openAfterGTIDs(ctx)
	}
	if isGone(err) {
		return c.otherSource(made, err)
	}
	return err
}

var (
	errNoGTIDs    = errors.New("without GTIDs a position holds only on the server that it came from")
	errLacksGTIDs = errors.New("the server lacks transactions that the log has")
)

func (c *capture) resumeOnSameServer(ctx context.Context) error {
	at := c.at.Point
	refusal := c.openChecked(ctx)
	if errors.Is(refusal, binlog.ErrDiverged) {
		return c.wentBack(fmt.Errorf("at %s, %w", at, binlog.ErrDiverged))
	}
	if !isGone(refusal) {
		return refusal
	}
	files, err := c.server.query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return fmt.Errorf("list the binlog's files: %w", err)
	}
	switch {
	case len(files) > 0 && at.Before(binlog.Point{File: files[0][0]}):
		return c.resumeAfterPurge(ctx, files[0][0])
	case !reaches(files, at):
		return c.wentBack(fmt.Errorf("its binlog doesn't reach %s, as after a reset or a restore", at))
	}
	return c.lost(fmt.Errorf("at %s, %w", at, refusal))
}

// reaches takes the rows of SHOW BINARY LOGS.
func reaches(files [][]string, point binlog.Point) bool {
	return slices.ContainsFunc(files, func(file []string) bool {
		size, _ := strconv.ParseUint(file[1], 10, 64)
		return file[0] == point.File && size >= point.Offset
	})
}

// resumeAfterPurge goes on if the files before the first held no transaction past the position.
func (c *capture) resumeAfterPurge(ctx context.Context, first string) error {
	s := c.server
	if !s.gtids || c.at.anonymous {
		return c.lost(fmt.Errorf("the binlog file %s has been purged", c.at.File))
	}
	// Unless the stream was still passing over known transactions, the log has none from a later file than the position's.
	if !c.at.byGTID {
		purged, err := s.hasPurged(ctx, c.at.gtids, first)
		if err != nil {
			return fmt.Errorf("read the GTIDs that the binlog has purged: %w", err)
		}
		if !purged {
			return c.wentBack(fmt.Errorf("the GTIDs that the log has up to %s weren't in the files before %s", c.at.Point, first))
		}
	}
	err := c.openAfterGTIDs(ctx)
	switch {
	case errors.Is(err, errLacksGTIDs):
		return c.wentBack(err)
	case isGone(err):
		return c.lost(err)
	}
	return err
}

// openChecked opens the binlog at a position of this server's, and fails if the last event before it is another now.
func (c *capture) openChecked(ctx context.Context) error {
	byGTID := c.at.byGTID
	c.at.byGTID = false
	err := c.open(ctx)
	c.at.byGTID = byGTID
	if err != nil || !byGTID {
		return err
	}
	return c.openAfterGTIDs(ctx)
}

func (c *capture) openAfterGTIDs(ctx context.Context) error {
	contained, err := c.server.hasGTIDs(ctx, c.at.gtids)
	if err != nil {
		return err
	}
	if !contained {
		return errLacksGTIDs
	}
	c.at.byGTID, c.at.doubt = true, binlog.Point{}
	return c.open(ctx)
}

func isGone(err error) bool {
	refused := isError(err, errBinlog) && !strings.Contains(err.Error(), "same server_")
	return refused || errors.Is(err, binlog.ErrDiverged) || errors.Is(err, errLacksGTIDs)
}

// hasPurged reports whether all of the transactions came before the binlog's first file.
func (s *server) hasPurged(ctx context.Context, gtids binlog.GTIDSet, first string) (has bool, err error) {
	ours := string(gtids.Append(nil))
	if !s.mariaDB {
		err = s.db.QueryRowContext(ctx, "SELECT GTID_SUBSET(?, @@GLOBAL.gtid_purged)", ours).Scan(&has)
		return has, err
	}
	var before string
	if err := s.db.QueryRowContext(ctx, "SELECT BINLOG_GTID_POS(?, 4)", first).Scan(&before); err != nil {
		return false, err
	}
	ahead, err := binlog.IsAhead(ours, before)
	return !ahead, err
}

// hasGTIDs makes a check that MySQL leaves out when a dump starts, and
// that MariaDB leaves out for a domain that it has never seen.
func (s *server) hasGTIDs(ctx context.Context, gtids binlog.GTIDSet) (has bool, err error) {
	ours := string(gtids.Append(nil))
	if !s.mariaDB {
		err = s.db.QueryRowContext(ctx, "SELECT GTID_SUBSET(?, @@GLOBAL.gtid_executed)", ours).Scan(&has)
		return has, err
	}
	var theirs string
	if err := s.db.QueryRowContext(ctx, "SELECT @@gtid_binlog_pos").Scan(&theirs); err != nil {
		return false, err
	}
	for gtid := range strings.SplitSeq(ours, ",") {
		if domain, _, ok := strings.Cut(gtid, "-"); ok && !strings.Contains(","+theirs, ","+domain+"-") {
			return false, nil
		}
	}
	return true, nil
}

func (c *capture) resyncCure() string {
	return "to copy every table again, run: rowrelay resync " + c.options.Pipeline
}

func (c *capture) lost(cause error) error {
	return fault.Setup(fmt.Errorf("%w: %w", replicator.ErrPositionLost, cause), c.resyncCure())
}

func (c *capture) wentBack(sign error) error {
	return fault.Setup(fmt.Errorf("%w: it has gone back in time: %w", replicator.ErrWentBack, sign), c.resyncCure())
}

func (c *capture) otherSource(made memo, sign error) error {
	cause := fmt.Errorf("%w: the data folder was made for another source, %s, and this is %s (%w)",
		replicator.ErrPositionLost, made.Identity, c.server.identity, sign)
	return fault.Setup(cause,
		"correct the URL, or use another data folder, or to copy every table from this source run: rowrelay resync "+c.options.Pipeline)
}
