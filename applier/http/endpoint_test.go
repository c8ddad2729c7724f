package http

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"rowrelay/internal/fault"
	"rowrelay/testenv"
)

const threeEvents = "log-0-1-0=c1 log-0-2-0=c2 log-0-3-0=c3"

func TestAny2xxIsSuccess(t *testing.T) {
	for _, status := range []int{201, 202, 204, 299} {
		r := newReceiver(t)
		r.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		newLog(insert("1", "")).Start(t, hurried(t, Options{URL: r.URL})).CatchUp(t)
		equal(t, len(r.take()), 1)
	}
}

func TestOtherRepliesHoldAtTheirEvent(t *testing.T) {
	for status, refusal := range map[int]bool{
		500: false, 503: false, 408: false, 429: false, 301: true, 307: true, 400: true, 401: true, 404: true, 409: true,
	} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			r, l := newReceiver(t), newLog(insert("1", ""), insert("2", ""), insert("3", ""))
			r.answer(refuse("log-0-2-0", status))
			run := l.Start(t, hurried(t, Options{URL: r.URL}))
			err := stalledWith(t, l, fmt.Sprintf("%d %s: not now", status, http.StatusText(status)))
			equal(t, fault.Of(err) != nil, refusal)
			equal(t, strings.Contains(err.Error(), `event log-0-2-0 of table "store.orders"`), refusal)
			equal(t, l.Delivered(), 1)

			r.answer(nil)
			run.CatchUp(t)
			equal(t, l.Stalled(), nil)
			requests := r.take()
			for _, request := range requests {
				equal(t, request.RequestURI, "/")
			}
			equal(t, summary(t, requests), threeEvents)
		})
	}
}

func TestOutagesAreRetried(t *testing.T) {
	for name, c := range map[string]struct {
		reply   http.HandlerFunc
		stalled string
	}{
		"hangs up": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "can't "},
		"slow":     {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "didn't answer within 500ms"},
	} {
		t.Run(name, func(t *testing.T) {
			r, l := newReceiver(t), newLog(insert("1", ""))
			r.answer(c.reply)
			run := l.Start(t, hurried(t, Options{URL: r.URL, Timeout: 500 * time.Millisecond}))
			equal(t, fault.Of(stalledWith(t, l, c.stalled)), nil)
			equal(t, l.Delivered(), 0)
			r.answer(nil)
			run.CatchUp(t)
			equal(t, summary(t, r.take()), "log-0-1-0=c1")
		})
	}
}

func TestEndpointThatIsDown(t *testing.T) {
	r, l := newReceiver(t), newLog(insert("1", ""))
	r.Close()
	l.Start(t, hurried(t, Options{URL: "http://ann:hunter2@" + r.Listener.Addr().String() + "/hook/hunter2?key=hunter2"}))
	err := stalledWith(t, l, "connection refused")
	equal(t, fault.Of(err), nil)
	equal(t, strings.Contains(err.Error(), "hunter2"), false)
}

func TestRetryAfterIsHonoured(t *testing.T) {
	r := newReceiver(t)
	var once sync.Once
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		once.Do(func() {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		})
	})
	newLog(insert("1", "")).Start(t, hurried(t, Options{URL: r.URL})).CatchUp(t)
	requests := r.take()
	if pause := requests[1].at.Sub(requests[0].at); pause < time.Second {
		t.Errorf("the repeat came after %s", pause)
	}
}

func TestStopEndsALongPause(t *testing.T) {
	r, l := newReceiver(t), newLog(insert("1", ""))
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	run := l.Start(t, hurried(t, Options{URL: r.URL}))
	_ = stalledWith(t, l, "503")
	run.Stop()
	equal(t, len(r.take()), 1)
}

func TestRetryAfterForms(t *testing.T) {
	now := time.Date(2024, 3, 1, 9, 30, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Fri, 01 Mar 2024 09:32:00 GMT": 2 * time.Minute, "Fri, 01 Mar 2024 09:00:00 GMT": 0,
		"": 0, "-3": 0, "soon": 0, "99999999999999999999": time.Hour, "Sun, 01 Mar 2099 09:00:00 GMT": time.Hour,
	} {
		equal(t, parseRetryAfter(http.Header{"Retry-After": {text}}, now), want)
	}
	skewed := http.Header{"Retry-After": {"Fri, 01 Mar 2024 08:00:05 GMT"}, "Date": {"Fri, 01 Mar 2024 08:00:00 GMT"}}
	equal(t, parseRetryAfter(skewed, now), 5*time.Second)
}

func TestPrivateCA(t *testing.T) {
	ca := testenv.NewCA(t)
	r := newTLSReceiver(t, ca)
	for _, options := range []Options{{URL: r.URL}, {URL: r.URL, CAFile: testenv.NewCA(t).File}} {
		l := newLog(insert("1", ""))
		run := l.Start(t, hurried(t, options))
		contains(t, stalledWith(t, l, "certificate").Error(), "ca_file")
		run.Stop()
	}
	equal(t, len(r.take()), 0)
	newLog(insert("1", ""), insert("2", ""), insert("3", "")).Start(t, hurried(t, Options{URL: r.URL, CAFile: ca.File})).CatchUp(t)
	equal(t, summary(t, r.take()), threeEvents)
}

func TestTLSToAPlainEndpoint(t *testing.T) {
	l := newLog(insert("1", ""))
	l.Start(t, hurried(t, Options{URL: "https://" + newReceiver(t).Listener.Addr().String()}))
	_ = stalledWith(t, l, "use http://")
}

func TestEchoedSecretsAreHidden(t *testing.T) {
	r, l := newReceiver(t), newLog(insert("1", ""))
	r.answer(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "%s %q %s %s %s %s e2e ",
			user, password, r.Header.Get("Authorization"), r.Header.Get("X-Key"), r.RequestURI, r.FormValue("sig"))
		_, _ = io.WriteString(w, strings.Repeat("x", 1<<20))
	})
	l.Start(t, hurried(t, Options{
		URL: r.URL + "/?sig=a%2Fb/c&v=2", Username: "ann", Password: `hun"ter2`, Headers: map[string]string{"X-Key": "k3y-k3y"},
	}))
	err := stalledWith(t, l, "403")
	contains(t, err.Error(), `403 Forbidden: *** "***" Basic *** *** /?*** *** e2e xxx`)
	equal(t, len(err.Error()) < 700, true)
}

func TestExcerpt(t *testing.T) {
	hidden, filler := secrets{"hunter2", "ter2go"}, strings.Repeat("x", excerptBytes-3)
	equal(t, hidden.excerpt(filler+"hunter2"), filler+"***...")
	equal(t, hidden.excerpt("a hunter2go b"), "a *** b")
	equal(t, hidden.excerpt(" é\xff\x00\u202e\n z "), "é? z")
}
