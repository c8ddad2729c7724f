package receiver_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"rowrelay/testenv/receiver"
)

func TestRepeatsAreDroppedButAReusedKeyIsABreach(t *testing.T) {
	endpoint := receiver.New(t)
	post := func(key string, id int) {
		t.Helper()
		body := fmt.Sprintf(`{"schema":{"type":"struct"},"payload":{"op":"c","after":{"id":%d}}}`, id)
		request, err := http.NewRequest(http.MethodPost, endpoint.URL(), strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set("Idempotency-Key", key)
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
	}

	post("a", 1)
	post("a", 1)
	endpoint.Answer(http.StatusServiceUnavailable, "")
	post("b", 2)
	endpoint.Answer(http.StatusOK, "")
	if events, err := endpoint.Events(); len(events) != 1 || err != nil || endpoint.Refusals() != 1 {
		t.Fatalf("got %v, %v and %d refusals", events, err, endpoint.Refusals())
	}
	post("a", 2)
	if _, err := endpoint.Events(); err == nil {
		t.Fatal("one key on two changes went unnoticed")
	}
}
