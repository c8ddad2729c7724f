// Package postgres captures the changes of a PostgreSQL database, through a
// logical replication slot and the built-in pgoutput plug-in.
//
// One goroutine reads the stream and owns the log. Beside it, a keeper polls
// the catalog and keeps the publications in step, a second goroutine confirms
// durable positions, a lookout reports the head, and a watchdog notices silence.
//
// PostgreSQL logs no DDL, and its catalog is the present while the stream may
// be far in the past. So a definition is made in one of two ways. When rows
// arrive, it is bound to their relation message, with the catalog as evidence
// of what happened. When the stream has passed the moment at which the catalog
// was read, it is settled from the catalog alone.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
)

type source struct {
	options replicator.Options
	config  *pgx.ConnConfig
	loan    loan
}

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

// New returns the source that the options describe. It does no I/O.
func New(options replicator.Options) (replicator.Source, error) {
	config, err := pgdb.Parse(options.URL)
	if err != nil {
		return nil, err
	}
	if err := options.Filter.Validate(); err != nil {
		return nil, err
	}
	if options.Slot == "" {
		options.Slot = "rowrelay_" + strings.ToLower(strings.ReplaceAll(options.Pipeline, "-", "_"))
	}
	if !slotName.MatchString(options.Slot) {
		return nil, fault.Setup(fmt.Errorf("%q can't name a replication slot", options.Slot), `use up to 63 of a-z, 0-9 and "_"`)
	}
	pinSettings(config)
	return &source{options: options, config: config}, nil
}

// formatVersion is that of the memo, the tables' notes and the position.
const formatVersion = 1

// memo names what a log has in its source. It is stored before any of that is made.
type memo struct {
	Version  int    `json:"version"`
	Log      string `json:"log"`
	Identity string `json:"identity"`
	Slot     string `json:"slot"`
	// Publication is the DBA's, or empty if rowrelay keeps its own.
	Publication string `json:"publication,omitempty"`
	// Own is the name of rowrelay's own, if that isn't the slot's.
	Own string `json:"own,omitempty"`
	// Taken says that another reader made the slot.
	Taken bool `json:"taken,omitempty"`
}

var errNewerFormat = fault.Setup(errors.New("the log's record of its PostgreSQL source is damaged, or from a later release"),
	"run the release of rowrelay that wrote it")

func parseMemo(data []byte) (memo, error) {
	var m memo
	if json.Unmarshal(data, &m) != nil || m.Version != formatVersion {
		return memo{}, errNewerFormat
	}
	return m, nil
}

// allOperations names rowrelay's publication for tables with a replica identity.
func (m memo) allOperations() string { return cmp.Or(m.Own, m.Slot) }

// insertsOnly names its publication for the others.
func (m memo) insertsOnly() string { return fmt.Sprintf("%.55s_inserts", m.allOperations()) }

func (m memo) publications() []string {
	if m.Publication != "" {
		return []string{m.Publication}
	}
	return []string{m.allOperations(), m.insertsOnly()}
}

// markPrefix starts the mark of any log.
const markPrefix = "rowrelay "

// mark is the comment on a log's publications, and starts the application_name of its connections.
func (m memo) mark() string { return markPrefix + m.Log }

// configFor tells one call's connections from those of earlier calls for the same log.
func (s *source) configFor(m memo) *pgx.ConnConfig {
	config := s.config.Copy()
	config.RuntimeParams["application_name"] = m.mark() + " " + rand.Text()[:8]
	return config
}

// hangUp closes a connection, whether or not the work's context has ended.
func hangUp(conn *pgx.Conn) {
	if conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

func (s *source) Leftovers(data []byte) string {
	m, err := parseMemo(data)
	if err != nil {
		return ""
	}
	publications := ""
	if m.Publication == "" {
		publications = fmt.Sprintf(" and the publications %s and %s", m.allOperations(), m.insertsOnly())
	}
	return fmt.Sprintf("The source keeps the replication slot %s%s. The slot holds WAL on its disk until this pipeline runs again, or `rowrelay remove %s` drops it.",
		m.Slot, publications, s.options.Pipeline)
}

func (s *source) Remove(ctx context.Context, data []byte) error {
	if data == nil {
		return nil
	}
	m, err := parseMemo(data)
	if err != nil {
		return err
	}
	conn, err := pgdb.Connect(ctx, s.configFor(m))
	if err != nil {
		return err
	}
	defer hangUp(conn)
	identity, err := pgdb.Identity(ctx, conn)
	if err != nil {
		return err
	}
	if identity != m.Identity {
		return fault.Setup(fmt.Errorf("the slot %s was made in %s, but the URL leads to %s", m.Slot, m.Identity, identity),
			"give the URL of the database that was mirrored")
	}
	if err := dropSlot(ctx, conn, m); err != nil {
		return err
	}
	return dropPublications(ctx, conn, m)
}

func (s *source) Locate(stored []byte) (replicator.Place, error) {
	p, err := parsePosition(stored)
	return replicator.Place{LSN: uint64(p.lsn)}, err
}
