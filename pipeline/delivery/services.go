package delivery

import (
	"context"
	"time"

	"rowrelay/applier"
	"rowrelay/pipeline/internal/kv"
	"rowrelay/pipeline/internal/triggers"
	"rowrelay/pipeline/state"
	"rowrelay/schema"
)

// feedHost is what a feed needs of the delivery that runs it.
type feedHost interface {
	// owner returns the identity and the fence under which the target writes now.
	owner() applier.Owner
	// stalled reports the error of a target that retries by itself.
	stalled(err error)
}

// services is the part of a feed through which a target asks about its pipeline, and keeps things in the state.
type services struct {
	options  Options
	progress *progress
	host     feedHost
}

func (s services) Owner() applier.Owner {
	owner := s.host.owner()
	owner.OlderMayLead = s.options.OlderMayLead()
	return owner
}

func (s services) Tables() []*schema.Table { return s.options.State.LiveTables() }

func (s services) Source() applier.Source {
	return triggers.NewSource(s.options.Source.Source, s.Tables)
}

func (s services) Capturing() bool {
	return !s.options.Source.IsFailing() && s.options.Source.HasStreamed()
}

func (s services) Lease(ctx context.Context) (time.Time, error) {
	return s.options.Leadership.Lease(ctx)
}

func (s services) Staged(tables []schema.TableID) { s.progress.setStaged(tables) }

func (s services) Warn(key, text string) { s.options.Health.Warn(key, text) }

func (s services) Waiting(text string) { s.options.Health.Warn(waitingKey, text) }

func (s services) Stalled(err error) { s.host.stalled(err) }

func (s services) Note(note applier.Note) error {
	return s.options.State.Update(func(e *state.Edit) {
		if isNew := e.AddNote(s.options.ID, note); isNew {
			s.options.Health.Logger().Warn(note.Text)
		}
	})
}

func (s services) topicKeys() string { return s.options.State.Keys().TargetTopics(s.options.ID) }

func (s services) Topics() ([]applier.Topic, error) {
	return kv.List[applier.Topic](s.options.State.Store(), s.topicKeys())
}

func (s services) KeepTopics(topics []applier.Topic) error {
	return s.options.State.Update(func(e *state.Edit) {
		for _, topic := range topics {
			e.Put(s.topicKeys()+topic.Name, kv.Encode(topic))
		}
	})
}

func (s services) Lost(tables []schema.TableID, reason string) error {
	id := s.options.ID
	return s.options.State.Update(func(e *state.Edit) {
		for _, table := range tables {
			// A table of which nothing counts as delivered will be sent from its start anyway.
			if !e.IsLive(table) || e.TargetTable(id, table).LeavesOut(s.progress.delivered.Load()) {
				continue
			}
			s.options.Health.Logger().Warn("the events of " + e.Table(table).Name.String() + " have a gap: " + reason)
			e.AddGap(e.Target(id), table, reason)
		}
	})
}
