package api

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnInterruptedCallDoesNotBlameTheNode(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	node := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		interrupt()
		<-t.Context().Done()
	}))
	t.Cleanup(node.Close)
	_, err := Client{Address: node.URL, Token: "secret"}.Wait(ctx, "shop")
	if err == nil || errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "interrupted") {
		t.Errorf("got %v, want that the call was interrupted", err)
	}
}
