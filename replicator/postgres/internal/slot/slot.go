// Package slot reads, makes and drops replication slots. It also judges whether a server can give a log
// a slot, whether a slot is that log's own, and whether it can go on from the log's position.
package slot

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"rowrelay/internal/fault"
	"rowrelay/internal/pgdb"
	"rowrelay/replicator"
	"rowrelay/replicator/internal/warning"
	"rowrelay/replicator/postgres/internal/advice"
	"rowrelay/replicator/postgres/internal/stored"
)

// Slot is what the server showed under the name of a log's slot. It may be nothing, or somebody else's.
type Slot struct {
	meta   stored.Metadata
	exists bool
	// unfit marks one that no log of this database can have made.
	unfit   bool
	invalid bool
	// reason is why it is invalid, since PostgreSQL 17.
	reason    string
	confirmed pglogrepl.LSN
	// mark is the comment on the publication that goes with it.
	mark string
	// holder describes a reader that isn't this log's, and heldByRowrelay says that it is another log's.
	holder         string
	heldByRowrelay bool
}

// slotQuery also finds the holder of a slot that isn't active: during the first copy, the connection that made it is still there.
const slotQuery = `
	SELECT s.database IS DISTINCT FROM current_database() OR s.plugin IS DISTINCT FROM 'pgoutput' OR s.temporary,
		s.wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
		coalesce(to_jsonb(s) ->> 'invalidation_reason', ''), coalesce(s.confirmed_flush_lsn, '0/0')::text, coalesce(p.mark, ''),
		coalesce(a.pid, 0), coalesce(a.application_name, ''), coalesce(a.usename, ''), coalesce(host(a.client_addr), '')
	FROM pg_replication_slots s
	LEFT JOIN (SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $2) p (mark) ON true
	LEFT JOIN LATERAL (SELECT * FROM pg_stat_activity a
		WHERE NOT starts_with(a.application_name, $3) AND (a.pid = s.active_pid OR starts_with(a.query, $4))
		ORDER BY a.pid = s.active_pid DESC LIMIT 1) a ON true
	WHERE s.slot_name = $1`

// Read looks for the slot that a log's metadata names.
func Read(ctx context.Context, conn pgdb.Querier, meta stored.Metadata) (Slot, error) {
	s := Slot{meta: meta, exists: true}
	var application, user, address string
	var pid int32
	creation := "CREATE_REPLICATION_SLOT " + pgdb.Quote(meta.Slot) + " "
	err := conn.QueryRow(ctx, slotQuery, meta.Slot, meta.AllOperations(), meta.Mark(), creation).
		Scan(&s.unfit, &s.invalid, &s.reason, &s.confirmed, &s.mark, &pid, &application, &user, &address)
	if errors.Is(err, pgx.ErrNoRows) {
		return Slot{meta: meta}, nil
	}
	if err != nil {
		return Slot{}, fmt.Errorf("look for the slot %s: %w", meta.Slot, err)
	}
	if pid != 0 {
		s.holder = fmt.Sprintf("process %d (%q) of the user %s", pid, application, user)
		s.heldByRowrelay = stored.IsMark(application)
	}
	if address != "" {
		s.holder += " at " + address
	}
	return s, nil
}

// Confirmed returns the position before which the slot can stream nothing.
func (s Slot) Confirmed() pglogrepl.LSN { return s.confirmed }

// HasOurMark reports whether the slot's publication says that it is this log's.
func (s Slot) HasOurMark() bool { return s.mark == s.meta.Mark() }

// isAnothers reports whether the slot is known to be another log's.
func (s Slot) isAnothers() bool { return stored.IsMark(s.mark) && !s.HasOurMark() }

const otherSlotCure = "choose another with --slot or --name"

func (s Slot) inUse() error {
	cause := fmt.Errorf("the replication slot %s is in use by %s", s.meta.Slot, s.holder)
	return fault.Setup(cause, "stop that reader, or "+otherSlotCure)
}

// CheckIsOurs refuses a slot that the log may not replace. It takes whether the log has a record of a slot of this name.
func (s Slot) CheckIsOurs(recorded bool) error {
	name := s.meta.Slot
	switch {
	case s.holder != "":
		return s.inUse()
	case s.unfit:
		return fault.Setup(fmt.Errorf("the replication slot %s is for another database or plug-in, and isn't this pipeline's", name),
			otherSlotCure+", or if nothing needs it run: SELECT pg_drop_replication_slot("+pgdb.Literal(name)+")")
	case s.exists && (s.isAnothers() || !recorded):
		return fault.Setup(fmt.Errorf("the replication slot %s isn't this pipeline's: it was %w", name, replicator.ErrLeftBehind), "")
	}
	return nil
}

// CheckMayBeOurs is [Slot.CheckIsOurs] for a check. Without the data folder there is no telling whose
// a slot is, and its reader may be the very pipeline that is checked. Such a slot gets only a warning.
func (s Slot) CheckMayBeOurs(monitor warning.Monitor) error {
	if s.holder == "" || s.unfit || !s.heldByRowrelay && s.meta.OwnsPublications() {
		return s.CheckIsOurs(false)
	}
	monitor.Warn("slot", fmt.Sprintf("the replication slot %s exists; unless this pipeline made it or takes it over, %s",
		s.meta.Slot, otherSlotCure))
	return nil
}

// CheckHasPosition refuses a slot that can't go on from the log's position.
func (s Slot) CheckHasPosition(at stored.Position, pipeline string) error {
	name := s.meta.Slot
	resync := advice.Resync(pipeline)
	switch {
	case s.holder != "":
		return s.inUse()
	case !s.exists:
		return advice.Lost(fmt.Errorf("the replication slot %s is gone, and with it the changes since %s", name, at.LSN), resync)
	case s.unfit || s.isAnothers():
		return advice.Lost(fmt.Errorf("the replication slot %s has been replaced, and isn't this pipeline's", name), resync)
	case s.invalid:
		cause := fmt.Errorf("the source has invalidated the replication slot %s, and lost the changes since %s", name, at.LSN)
		return advice.Lost(cause, "check "+s.exceededLimit()+", and "+resync)
	case s.confirmed > at.LSN:
		cause := fmt.Errorf("the replication slot %s is at %s, ahead of this log at %s: "+
			"something else has read it, or the data folder is an old copy", name, s.confirmed, at.LSN)
		return advice.Lost(cause, resync)
	case s.confirmed < at.SlotMade:
		return advice.WentBack(fmt.Sprintf("its slot %s is at %s, and was made at %s", name, s.confirmed, at.SlotMade), pipeline)
	}
	return nil
}

// exceededLimit names the setting that an invalid slot has run into.
func (s Slot) exceededLimit() string {
	if s.reason == "idle_timeout" {
		return idleTimeout
	}
	return "max_slot_wal_keep_size"
}

// IsHandedOver reports whether a log without a position should go on from this slot, in the place of another reader.
// madeByUs says that the log made the slot itself. It never got a position from it, so that slot is of no use.
func (s Slot) IsHandedOver(h *replicator.Handover, madeByUs bool, pipeline string) (bool, error) {
	if h == nil || !h.TakesSlot || h.From.LSN == 0 && (!s.exists || madeByUs) {
		return false, nil
	}
	switch {
	case s.isAnothers(): // its position is no offset's
		return false, nil
	case !s.exists || s.invalid:
		cause := fmt.Errorf("the replication slot %s is gone or invalid, and with it the changes since the offset", s.meta.Slot)
		return false, advice.Lost(cause, advice.Resync(pipeline))
	case s.unfit:
		return false, fault.Setup(fmt.Errorf("the replication slot %s is for another database or plug-in", s.meta.Slot),
			"only a slot for pgoutput can be taken over; name a new slot to start with a snapshot")
	}
	return true, nil
}
