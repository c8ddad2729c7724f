package pipeline

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"rowrelay/config"
	"rowrelay/config/connector"
	"rowrelay/pipeline/display"
	"rowrelay/pipeline/status"
	"rowrelay/testenv"
	"rowrelay/testenv/receiver"
)

// shownChanges returns all that the API shows of the log.
func (h *harness) shownChanges() string {
	page, err := h.Changes(h.t.Context(), h.settings.Name, display.Query{Limit: 100})
	must(h.t, err)
	shown, err := json.Marshal(page)
	must(h.t, err)
	return string(shown)
}

func TestAnAddedExclusionIsCheckedBeforeItIsStored(t *testing.T) {
	t.Parallel()
	h := newHarness(t, config.Target{URL: receiver.New(t).URL()})
	h.start()
	h.catchUp()
	h.settings.Source.ExcludeColumns = []string{"items.notes"}
	if _, err := h.apply(false, h.settings.Targets...); err == nil || !strings.Contains(err.Error(), `the nearest is "items.note"`) {
		t.Fatalf("a misspelled exclusion gave %v", err)
	}
	h.catchUp()

	h.settings.Source.ExcludeColumns = []string{"items.note"}
	_, err := h.apply(false, h.settings.Targets...)
	must(t, err)
	h.catchUp()
	if shown := h.shownChanges(); strings.Contains(shown, "first") {
		t.Errorf("a value from before the exclusion is shown: %s", shown)
	}

	h.stop()
	h.source.Exec(t, `ALTER TABLE items DROP note`)
	h.start()
	h.catchUp()
	if warnings := fmt.Sprint(h.status().Warnings); !strings.Contains(warnings, `"items.note" matches no column`) {
		t.Errorf("the warnings are %s", warnings)
	}
}

func TestAConnectorsExcludedColumnsStayOutOfTheLog(t *testing.T) {
	t.Parallel()
	h, endpoint := newHarness(t), receiver.New(t)
	h.source.Exec(t, `CREATE TABLE users (id text PRIMARY KEY, card text NOT NULL, email text, city text);
		ALTER TABLE users REPLICA IDENTITY FULL; INSERT INTO users VALUES ('KEY-1', 'CARD-1', 'EMAIL-1', 'Oslo')`)
	settings := &config.Connector{Name: h.settings.Name, Properties: map[string]string{
		"connector.class": "PostgresConnector", "topic.prefix": "shop", "slot.name": strings.ToLower(h.source.Name),
		"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(testenv.Postgres(t).Port), "database.dbname": h.source.Name,
		"database.user": "postgres", "database.password": testenv.Password, "sink.type": "http", "sink.http.url": endpoint.URL(),
		"table.include.list": "public.users", "column.exclude.list": `public\.users\.(id|card),matches\.nothing`,
		"message.key.columns": "public.users:city", "column.mask.with.3.chars": "public.users.email",
	}}
	c, err := connector.Read(settings, "")
	must(t, err)
	h.settings = c.Pipeline(settings)
	endpoint.Down()
	h.start()
	h.await("the copy", func(status.Pipeline) bool { return strings.Contains(h.shownChanges(), "Oslo") })
	h.source.Exec(t, `UPDATE users SET card = 'CARD-2', email = 'EMAIL-2'; INSERT INTO users VALUES ('KEY-2', 'CARD-3', NULL, 'Rome')`)
	h.await("the changes", func(status.Pipeline) bool { return strings.Contains(h.shownChanges(), "Rome") })

	if shown := h.shownChanges(); strings.Contains(shown, "CARD") || strings.Contains(shown, "EMAIL") || strings.Contains(shown, "KEY") {
		t.Errorf("the API shows %s", shown)
	}
	p, err := h.running(h.settings.Name)
	must(t, err)
	for seq := uint64(1); seq <= p.state.End(); seq++ {
		for _, record := range p.log.Around(seq) {
			if rows := string(record.Before) + string(record.After); strings.Contains(rows, "CARD") || strings.Contains(rows, "KEY") {
				t.Fatalf("record %d has %q", record.Seq, rows)
			}
		}
	}
}
