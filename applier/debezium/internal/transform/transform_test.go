package transform

import (
	"fmt"
	"strings"
	"testing"

	"rowrelay/applier/debezium/internal/connect"
	"rowrelay/internal/fault"
	"rowrelay/internal/property"
)

func chainOf(t *testing.T, properties map[string]string) *Chain {
	t.Helper()
	r := property.NewReader(properties)
	steps := Read(r)
	if err := r.Err(); err != nil {
		t.Fatal(err)
	}
	return NewChain(steps)
}

func insertInto(topic string) connect.Message {
	row := connect.Struct("Value", 0, connect.Required("int32", "id"), connect.Required("string", "note"))
	envelope := connect.Struct(topic+".Envelope", 2, row.As("after"), connect.Required("string", "op"))
	return connect.Message{Topic: topic, Value: connect.Datum{Schema: envelope, JSON: []byte(`{"after":{"id":1,"note":"a"},"op":"c"}`)}}
}

func TestStepsRunInOrderWhereTheirPredicatesHold(t *testing.T) {
	chain := chainOf(t, map[string]string{
		"transforms":                "drop,flat,key,route",
		"transforms.drop.type":      "Filter",
		"transforms.drop.predicate": "audit",
		"transforms.flat.type":      "ExtractNewRecordState", "transforms.flat.add.fields": "op",
		"transforms.key.type": "ValueToKey", "transforms.key.fields": "id",
		"transforms.route.type": "RegexRouter", "transforms.route.regex": `shop\.(.*)`, "transforms.route.replacement": "$1_v1",
		"predicates": "audit", "predicates.audit.type": "TopicNameMatches", "predicates.audit.pattern": ".*audit",
	})
	kept, err := chain.Apply([]connect.Message{insertInto("shop.audit"), insertInto("shop.orders")})
	if err != nil || len(kept) != 1 {
		t.Fatalf("got %d messages, %v", len(kept), err)
	}
	got := fmt.Sprintf("%s %s %s", kept[0].Topic, kept[0].Key.JSON, kept[0].Value.JSON)
	if want := `orders_v1 {"id":1} {"id":1,"note":"a","__op":"c"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMissingFieldIsRefusedWithACure(t *testing.T) {
	chain := chainOf(t, map[string]string{"transforms": "x", "transforms.x.type": "ExtractField$Value", "transforms.x.field": "size"})
	_, err := chain.Apply([]connect.Message{insertInto("shop.orders")})
	if fault.Of(err) == nil || !strings.Contains(err.Error(), `it has no field "size"`) {
		t.Errorf("got %v", err)
	}
}
