// Package postgres captures the changes of a PostgreSQL database, through a
// logical replication slot and the built-in pgoutput plug-in.
//
// This package starts a capture, runs its loop, and decides when tables are copied. The parts are under internal:
//
//	pgoutput     the replication protocol and its messages
//	stream       the running stream: verifying the source's history, confirming positions, noticing silence
//	slot         the replication slot, and whether it is the log's
//	catalog      the source's tables, types and publications, as they are now
//	excluded     which tables and columns are kept out
//	publication  keeping the publications in step with the tables
//	history      the tables' definitions, as they were at the stream's position
//	rows         streamed changes into records
//	scan         reading rows with COPY: chunks and samples
//	snapshot     copies in one snapshot
//	lag          lag samples, and warnings about held WAL
//	session      connections and their settings
//	stored       the formats of the metadata and the position
//
// One goroutine reads the stream and owns the log. Others poll the catalog for the publications,
// report and confirm durable positions, sample the lag, and watch for silence.
package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/postgres/internal/publication"
	"rowrelay/replicator/postgres/internal/session"
	"rowrelay/replicator/postgres/internal/slot"
	"rowrelay/replicator/postgres/internal/stored"
)

type source struct {
	options  replicator.Options
	config   *pgx.ConnConfig
	provider *session.Provider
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
	session.Pin(config)
	return &source{options: options, config: config, provider: session.NewProvider(config)}, nil
}

// Footprint implements [replicator.Source].
func (s *source) Footprint(metadata []byte) string {
	meta, err := stored.ParseMetadata(metadata)
	if err != nil {
		return ""
	}
	text := fmt.Sprintf("the source keeps WAL for the replication slot %s until rowrelay has read it, so a stopped or held pipeline "+
		"can fill its disk unless max_slot_wal_keep_size is set", meta.Slot)
	if !meta.OwnsPublications() {
		return text + fmt.Sprintf("; `rowrelay remove %s` drops the slot", s.options.Pipeline)
	}
	return text + fmt.Sprintf("; a table in the publication %s that loses its key refuses updates and deletes "+
		"until rowrelay has seen that; `rowrelay remove %s` drops both", meta.AllOperations(), s.options.Pipeline)
}

// Leftovers implements [replicator.Source].
func (s *source) Leftovers(metadata []byte) string {
	meta, err := stored.ParseMetadata(metadata)
	if err != nil {
		return ""
	}
	var publications string
	if meta.OwnsPublications() {
		publications = fmt.Sprintf(" and the publications %s and %s", meta.AllOperations(), meta.InsertsOnly())
	}
	return fmt.Sprintf("The source keeps the replication slot %s%s. "+
		"The slot holds WAL on its disk until this pipeline runs again, or `rowrelay remove %s` drops it.",
		meta.Slot, publications, s.options.Pipeline)
}

// Remove implements [replicator.Source].
func (s *source) Remove(ctx context.Context, metadata []byte) error {
	if metadata == nil {
		return nil
	}
	meta, err := stored.ParseMetadata(metadata)
	if err != nil {
		return err
	}
	conn, err := pgdb.Connect(ctx, session.Marked(s.config, meta.Mark()))
	if err != nil {
		return err
	}
	defer pgdb.Close(conn)
	identity, err := pgdb.Identity(ctx, conn)
	if err != nil {
		return err
	}
	if identity != meta.Identity {
		return fault.Setup(fmt.Errorf("the slot %s was made in %s, but the URL leads to %s", meta.Slot, meta.Identity, identity),
			"give the URL of the database that was mirrored")
	}
	if err := slot.Drop(ctx, conn, meta); err != nil {
		return err
	}
	return publication.Drop(ctx, conn, meta)
}

// Locate implements [replicator.Source].
func (s *source) Locate(position []byte) (replicator.Place, error) {
	at, err := stored.ParsePosition(position)
	return replicator.Place{LSN: uint64(at.LSN)}, err
}
