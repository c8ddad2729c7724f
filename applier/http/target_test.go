package http

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"rowrelay/applier/internal/feedtest"
	"rowrelay/internal/fault"
	"rowrelay/schema"
)

func TestEventsArriveInOrder(t *testing.T) {
	r, l := newReceiver(t), newLog(schema.Record{Op: schema.Define, Table: orders})
	l.Copy(orders, feedtest.Row("1", "a"))
	l.Commit(insert("2", "b"), changeKey("2", "3"), changeKey("3", "3"), schema.Record{Op: schema.Truncate, Table: orders})
	l.Start(t, hurried(t, Options{URL: r.URL + "/cdc?v=2"})).CatchUp(t)

	requests := r.take()
	first := requests[0]
	equal(t, first.Method+" "+first.RequestURI+" "+first.Header.Get("Content-Type"), "POST /cdc?v=2 application/json")
	equal(t, decode[struct{ Schema struct{ Name string } }](t, first.body).Schema.Name, "shop.store.orders.Envelope")
	equal(t, summary(t, requests), "log-0-4-0=r1 log-0-7-0=c2 log-0-8-0=d2 log-0-8-1=c3 log-0-9-0=u33 log-0-10-0=t")
	equal(t, l.Warnings(), "")
}

func TestPayloadAlone(t *testing.T) {
	r := newReceiver(t)
	newLog(insert("1", "a")).Start(t, hurried(t, Options{URL: r.URL, OmitSchema: true})).CatchUp(t)
	equal(t, r.take()[0].body, `{"before":null,"after":{"id":1,"note":"a"},"source":{"version":"3.7.1.Final","connector":"mysql",`+
		`"name":"shop","ts_ms":1700000000000,"snapshot":"false","db":"store","sequence":null,"ts_us":1700000000000000,`+
		`"ts_ns":1700000000000000000,"table":"orders","server_id":0,"gtid":null,"file":"","pos":0,"row":0,"thread":null,"query":null},`+
		`"transaction":null,"op":"c","ts_ms":1700000000000,"ts_us":1700000000000000,"ts_ns":1700000000000000000}`)
}

func TestIDHasTheEpoch(t *testing.T) {
	equal(t, string(appendID(nil, "log", 3, &schema.Record{Seq: 18446744073709551615}, 1)), "log-3-18446744073709551615-1")
}

func TestTheRowsOfACascadeHaveIDsOfTheirOwn(t *testing.T) {
	equal(t, string(appendID(nil, "log", 3, &schema.Record{Seq: 9, Part: 1}, 1)), "log-3-9-1")
	equal(t, string(appendID(nil, "log", 3, &schema.Record{Seq: 9, Part: 2}, 0)), "log-3-9-2")
}

func TestRestartBetweenTheHalvesOfAKeyChange(t *testing.T) {
	r, l := newReceiver(t), newLog(insert("1", "a"), changeKey("1", "2"))
	r.answer(refuse("log-0-2-1", http.StatusServiceUnavailable))
	run := l.Start(t, hurried(t, Options{URL: r.URL}))
	_ = stalledWith(t, l, "503")
	run.Stop()
	equal(t, l.Delivered(), 1)
	earlier := r.take()

	again := newReceiver(t)
	l.Start(t, hurried(t, Options{URL: again.URL})).CatchUp(t)
	later := again.take()
	equal(t, later[0].body+later[1].body, earlier[1].body+earlier[2].body)
	equal(t, summary(t, later), "log-0-2-0=d1 log-0-2-1=c2")
}

func batches(t *testing.T, requests []received) string {
	t.Helper()
	var text strings.Builder
	for _, r := range requests {
		for _, event := range decode[[]payload](t, r.body) {
			fmt.Fprint(&text, event.EventID, "=", event, " ")
		}
		text.WriteString("| ")
	}
	return text.String()
}

func TestBatchKeysStandForTheirEvents(t *testing.T) {
	notes := orders.Clone()
	notes.ID = 2
	r, l := newReceiver(t), newLog(insert("1", ""), schema.Record{Op: schema.Truncate, Table: notes}, changeKey("1", "2"), insert("3", ""))
	bodies := map[string]string{}
	send := func(size int) string {
		l.Rewind(0)
		run := l.Start(t, hurried(t, Options{URL: r.URL, OmitSchema: true, BatchSize: size}))
		run.CatchUp(t)
		run.Stop()
		requests := r.take()
		for _, request := range requests {
			if body, seen := bodies[request.key]; seen {
				equal(t, request.body, body)
			}
			bodies[request.key] = request.body
		}
		return batches(t, requests)
	}
	for range 2 {
		equal(t, send(3), "log-0-1-0=c1 log-0-2-0=t log-0-3-0=d1 | log-0-3-1=c2 log-0-4-0=c3 | ")
		equal(t, len(bodies), 2)
	}
	// The first batch keeps its first and last event, but not the one between.
	l.MarkStale(notes.ID)
	equal(t, send(2), "log-0-1-0=c1 log-0-3-0=d1 | log-0-3-1=c2 log-0-4-0=c3 | ")
	equal(t, len(bodies), 3)
}

func TestBatchIsBoundedInBytes(t *testing.T) {
	var records []schema.Record
	for i, size := range []int{400 << 10, 400 << 10, 400 << 10, 2 << 20, 1} {
		records = append(records, insert(strconv.Itoa(i), strings.Repeat("x", size)))
	}
	r, l := newReceiver(t), newLog(records...)
	r.answer(func(w http.ResponseWriter, request *http.Request) {
		if request.ContentLength > 1<<20 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
	})
	run := l.Start(t, hurried(t, Options{URL: r.URL, BatchSize: 100}))
	_ = stalledWith(t, l, `refused event log-0-4-0 of table "store.orders" with 413`)
	equal(t, l.Delivered(), 3)
	r.answer(nil)
	run.CatchUp(t)

	type wrapped struct {
		Payload payload
		EventID string `json:"event_id"`
	}
	requests := r.take()
	equal(t, fmt.Sprint(decode[[]wrapped](t, requests[0].body)), "[{c0 log-0-1-0} {c1 log-0-2-0}]")
	equal(t, fmt.Sprint(decode[[]wrapped](t, requests[1].body)), "[{c2 log-0-3-0}]")
	equal(t, fmt.Sprint(decode[[]wrapped](t, requests[len(requests)-1].body)), "[{c4 log-0-5-0}]")
}

func TestGapsAndSubstitutesAreCountedOnce(t *testing.T) {
	dated := orders.Clone()
	dated.Columns[1].Type.Kind = schema.Date
	zero := schema.Record{Op: schema.Insert, Table: dated, After: feedtest.Row("1", "2021-02-00")}
	cascade := schema.Record{Op: schema.Cascade, Table: dated, Before: feedtest.Row("1", feedtest.Absent)}
	r, l := newReceiver(t), newLog(zero, zero, cascade)
	made := hurried(t, Options{URL: r.URL})
	run := l.Start(t, made)
	run.CatchUp(t)
	run.Stop()
	equal(t, len(r.take()), 2)

	l.Rewind(0)
	l.Commit(zero, cascade)
	l.Start(t, made).CatchUp(t)
	substitutes, gaps, _ := strings.Cut(l.Warnings(), "\n")
	equal(t, substitutes, `column "note" of table "store.orders": a partly zero or impossible date was sent as null (count: 3)`)
	contains(t, gaps, `gap in the events of table "store.orders"`)
	contains(t, gaps, "(count: 2)")
}

func TestMalformedRecordHoldsAfterThoseBeforeIt(t *testing.T) {
	r, l := newReceiver(t), newLog(insert("1", ""), insert("one", ""), insert("3", ""))
	err := l.Start(t, hurried(t, Options{URL: r.URL, OmitSchema: true, BatchSize: 10})).Failure(t)
	equal(t, fault.Of(err) != nil, true)
	equal(t, batches(t, r.take()), "log-0-1-0=c1 | ")
	equal(t, l.Delivered(), 1)
}
