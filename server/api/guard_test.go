package api

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestGuard(t *testing.T) {
	const (
		here   = "127.0.0.1:50000"
		afar   = "192.0.2.1:50000"
		bearer = "Bearer secret"
	)
	local := Access{Token: "secret", Local: true}
	token := Access{Token: "secret", Hosts: []string{"Node.example", "*.svc"}}
	open := Access{}
	next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	for _, c := range []struct {
		Access
		from, host, origin, authorization string
		want                              int
	}{
		{local, here, "127.0.0.1:8083", "", "", http.StatusUnauthorized},
		{local, here, "127.0.0.1:8083", "", bearer, http.StatusNoContent},
		{local, here, "[::1]:8083", "", bearer, http.StatusNoContent},
		{local, here, "localhost:8083", "http://localhost:8083", bearer, http.StatusNoContent},
		{local, afar, "localhost:8083", "", bearer, http.StatusForbidden},
		{local, here, "rebound.example:8083", "", "", http.StatusForbidden},
		{local, here, "localhost:8083", "http://page.example", "", http.StatusForbidden},
		{token, afar, "node.example", "", bearer, http.StatusNoContent},
		{token, afar, "relay.shop.svc:8083", "", bearer, http.StatusNoContent},
		{token, afar, "rebound.example", "", bearer, http.StatusForbidden},
		{token, afar, "node.example", "http://page.example", bearer, http.StatusForbidden},
		{token, here, "localhost", "", "Bearer wrong", http.StatusUnauthorized},
		{token, here, "localhost", "", "", http.StatusUnauthorized},
		{open, afar, "connect:8083", "", "", http.StatusNoContent},
		{open, afar, "192.0.2.2:8083", "", "", http.StatusNoContent},
		{open, afar, "rebound.example", "", "", http.StatusForbidden},
	} {
		request := httptest.NewRequest(http.MethodPost, "http://"+c.host+"/", nil)
		request.RemoteAddr = c.from
		request.Header = http.Header{"Origin": {c.origin}, "Authorization": {c.authorization}}
		response := httptest.NewRecorder()
		c.Guard(next).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%+v got %d", c, response.Code)
		}
	}
}
