package pipeline

import (
	"encoding/json"
	"slices"
	"testing"

	"rowrelay/config"
	"rowrelay/testenv"
	"rowrelay/testenv/topics"
)

func TestKafkaGetsACascadeButForItsParkedRow(t *testing.T) {
	t.Parallel()
	broker := topics.Fake(t).ListenAddrs()[0]
	r := newCascadeRig(t, testenv.MySQL(t), config.Target{OnRefusal: config.Park, OmitSchema: true}, shop,
		`UPDATE items SET note = REPEAT('x', 15000) WHERE id = 2`)
	r.settings.Targets[0].URL = "kafka://" + broker + "?max-message-bytes=20000"
	r.start()
	r.catchUp()
	r.live(`DELETE FROM shops WHERE id = 1`) // an update has the large value twice
	records, err := topics.NewReader(t, broker).All(r.settings.Name + "." + r.source.Name + ".items")
	must(t, err)
	var updated []int
	for _, record := range records {
		var event struct {
			Op    string
			After struct{ ID int }
		}
		must(t, json.Unmarshal(record.Value, &event))
		if event.Op == "u" {
			updated = append(updated, event.After.ID)
		}
	}
	if parked := r.status().Targets[0].DeadLetters; parked != 1 || !slices.Equal(updated, []int{1, 3}) {
		t.Errorf("%d changes are parked and %v updated, want 1 and [1 3]", parked, updated)
	}
}
