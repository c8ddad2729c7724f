package api

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestGuard(t *testing.T) {
	for _, c := range []struct {
		token, host, origin, authorization string
		want                               int
	}{
		{"", "127.0.0.1:8083", "", "", http.StatusNoContent},
		{"", "[::1]:8083", "", "", http.StatusNoContent},
		{"", "localhost:8083", "http://localhost:8083", "", http.StatusNoContent},
		{"", "rebound.example:8083", "", "", http.StatusForbidden},
		{"", "localhost:8083", "http://page.example", "", http.StatusForbidden},
		{"secret", "node.example", "", "Bearer secret", http.StatusNoContent},
		{"secret", "node.example", "http://page.example", "Bearer secret", http.StatusForbidden},
		{"secret", "localhost", "", "Bearer wrong", http.StatusUnauthorized},
		{"secret", "localhost", "", "", http.StatusUnauthorized},
	} {
		request := httptest.NewRequest(http.MethodPost, "http://"+c.host+"/", nil)
		request.RemoteAddr = "127.0.0.1:50000"
		request.Header.Set("Origin", c.origin)
		request.Header.Set("Authorization", c.authorization)
		response := httptest.NewRecorder()
		Guard(c.token, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%+v got %d", c, response.Code)
		}
	}
}
