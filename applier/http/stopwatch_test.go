package http

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"rowrelay/testenv"
)

func TestSlowEndpointIsShown(t *testing.T) {
	t.Parallel()
	r, l := newReceiver(t), newLog(insert("1", ""))
	woken := make(chan struct{})
	wake := sync.OnceFunc(func() { close(woken) })
	defer wake()
	r.answer(func(http.ResponseWriter, *http.Request) { <-woken })
	says := func(waits bool) {
		testenv.Eventually(t, func() error {
			if strings.HasPrefix(l.Waiting(), r.URL+" takes") != waits {
				return fmt.Errorf("the target says %q", l.Waiting())
			}
			return nil
		})
	}
	run := l.Start(t, hurried(t, Options{URL: r.URL + "/secret"}))
	says(true)
	wake()
	run.CatchUp(t)
	says(false)
}
