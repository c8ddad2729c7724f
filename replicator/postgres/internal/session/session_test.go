package session

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"rowrelay/internal/pgdb"
	"rowrelay/replicator/internal/readers"
)

func TestPinsOverrideTheURL(t *testing.T) {
	config, err := pgdb.Parse("postgres://user@localhost/db?replication=database&Work_Mem=1MB&geqo=off")
	if err != nil {
		t.Fatal(err)
	}
	Pin(config)
	params := config.RuntimeParams
	if params["replication"] != "" || params["Work_Mem"] != "" || params["work_mem"] != "64MB" || params["geqo"] != "off" {
		t.Errorf("got %v", params)
	}
	first := Marked(config, "mark").RuntimeParams["application_name"]
	second := Marked(config, "mark").RuntimeParams["application_name"]
	if !strings.HasPrefix(first, "mark ") || first == second || params["application_name"] != "rowrelay" {
		t.Errorf("the names are %q, %q and %q", first, second, params["application_name"])
	}
}

func TestTheSharedConnectionIsOfferedOnlyWhileAttachedAndIdle(t *testing.T) {
	provider := NewProvider(nil)
	shared := &Shared{}
	isOffered := func() bool { return provider.TryWith(func(*pgx.Conn) {}) }
	if isOffered() || provider.IsScarce() {
		t.Error("there is a capture before any was attached")
	}
	provider.Attach(t.Context(), shared, readers.New(nil))
	if !isOffered() || !provider.IsScarce() {
		t.Error("the attached capture isn't used")
	}
	_ = provider.With(context.Background(), func(ctx context.Context, _ *pgx.Conn) error {
		if isOffered() || ctx != t.Context() {
			t.Error("the connection has two users, or a context other than the capture's")
		}
		return nil
	})
	provider.Detach()
	if isOffered() {
		t.Error("the connection is offered after the capture's end")
	}
}
