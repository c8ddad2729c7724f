package mysql

import (
	"context"
	"fmt"
	"slices"

	"rowrelay/internal/mydb"
	"rowrelay/replicator"
	"rowrelay/replicator/mysql/internal/server"
	"rowrelay/schema"
)

// triggerReader has a connection of its own, unless a capture runs that has none to spare.
type triggerReader struct {
	source *source
	own    *triggerSession
}

// triggerSession is a connection, and grants that it is known to have.
type triggerSession struct {
	server *server.Server
	grants []string
}

// Triggers implements [replicator.Source].
func (s *source) Triggers() replicator.TriggerReader { return &triggerReader{source: s} }

func (r *triggerReader) Read(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
	session, err := r.session(ctx)
	if err != nil {
		return schema.TriggerList{}, err
	}
	return session.read(ctx, query)
}

func (r *triggerReader) session(ctx context.Context) (*triggerSession, error) {
	if running := r.source.running.Load(); running != nil && running.HasOneSession() {
		r.Close()
		return r.source.lendForTriggers(ctx, running)
	}
	if r.own != nil {
		return r.own, nil
	}
	own, err := server.Connect(ctx, r.source.config)
	if err != nil {
		return nil, err
	}
	grants, err := own.Grants(ctx)
	if err != nil {
		own.Close()
		return nil, err
	}
	r.own = &triggerSession{server: own, grants: grants}
	return r.own, nil
}

// lendForTriggers renews the capture's session if the grants have changed: one that predates a grant would see no trigger.
func (s *source) lendForTriggers(ctx context.Context, running *server.Server) (*triggerSession, error) {
	grants, err := running.Grants(ctx)
	if err != nil {
		return nil, err
	}
	session := &triggerSession{server: running, grants: grants}
	if last := s.lent.Load(); last != nil && last.server == running && slices.Equal(last.grants, session.grants) {
		return session, nil
	}
	if err := running.RenewSession(ctx); err != nil {
		return nil, err
	}
	s.lent.Store(session)
	return session, nil
}

func (r *triggerSession) read(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
	list, err := r.list(ctx, query)
	if err != nil {
		return list, fmt.Errorf("read the triggers of table %s: %w", query.Table, err)
	}
	if len(list.Triggers) > 0 {
		return list, nil
	}
	const exists = "SELECT 1 FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"
	rows, err := r.server.Query(ctx, exists, query.Table.Namespace, query.Table.Local)
	list.Gone = len(rows) == 0
	return list, err
}

func (r *triggerSession) list(ctx context.Context, query schema.TriggerQuery) (schema.TriggerList, error) {
	const listing = "SELECT " + mydb.TriggerColumns +
		" FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ? ORDER BY 1"
	var list schema.TriggerList
	rows, err := r.server.Query(ctx, listing, query.Table.Namespace, query.Table.Local)
	if err != nil {
		return list, err
	}
	for _, row := range rows {
		list.Triggers = append(list.Triggers, mydb.NewTrigger(row[0], row[1]))
	}
	if len(rows) == 0 && !mydb.SeesTriggers(r.grants, query.Table) {
		list.Hidden = true
		list.Triggers, err = mydb.FindTriggers(ctx, r.server.DB(), query.Table.Namespace, query.Names)
	}
	return list, err
}

func (r *triggerReader) Close() {
	if r.own != nil {
		r.own.server.Close()
		r.own = nil
	}
}
