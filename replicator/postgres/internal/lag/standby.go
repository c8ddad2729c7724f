package lag

import (
	"context"
	"fmt"
	"strings"
	"time"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/postgres/internal/advice"
)

// standbyGrace is how long the stream may wait for a standby without a warning.
const standbyGrace = 3 * time.Second

// standbySlots is the setting, since PostgreSQL 17, that names the standbys which must have a change before a failover slot sends it.
const standbySlots = "synchronized_standby_slots"

// standbysQuery splits the slots of that setting into those that lack a position, and the others.
const standbysQuery = `
	SELECT array_agg(name) FILTER (WHERE late), array_agg(name) FILTER (WHERE NOT late)
	FROM regexp_split_to_table(lower(current_setting($1)), '[\s,"]+') name,
		LATERAL (SELECT NOT EXISTS (SELECT FROM pg_replication_slots
			WHERE slot_name = name AND slot_type = 'physical' AND invalidation_reason IS NULL
				AND restart_lsn >= $3::text::pg_lsn)) s (late)
	WHERE name <> '' AND EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $2 AND failover)`

// warnOfStandbys names the standbys' slots that keep the awaited head from the stream.
func (r *Reporter) warnOfStandbys(ctx context.Context) error {
	var late, others []string
	if time.Since(r.awaitedSince) >= standbyGrace && r.shared.Version() >= 17 {
		if err := r.shared.QueryRow(ctx, standbysQuery, standbySlots, r.slot, r.awaited.String()).Scan(&late, &others); err != nil {
			return err
		}
	}
	var text string
	if len(late) > 0 {
		cure := advice.HostingOf(ctx, r.shared).SetAndReload(standbySlots, pgdb.Literal(strings.Join(others, ",")))
		text = fmt.Sprintf("the source holds back its changes until the standby on the slot %s has them, as %s asks; "+
			"bring that standby back, or to go on without it, %s", strings.Join(late, " and "), standbySlots, cure)
	}
	r.standbyWarning.Replace(r.host, map[string]string{"standby": text})
	return nil
}
