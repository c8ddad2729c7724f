package mysql_test

import (
	"testing"

	"rowrelay/testenv"
)

func (m *mirror) expectIs(url string, want bool) {
	m.Helper()
	got, err := m.source().Is(m.Context(), url)
	if err != nil || got != want {
		m.Errorf("is %s the source: %t, %v", url, got, err)
	}
}

func TestTheSourceIsKnownUnderAnyAddress(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testenv.Server) {
		m := newMirror(t, server)
		m.as("SELECT ON $db.*")
		m.expectIs(m.db.URLVia(testenv.NewProxy(t, server.Addr()).Addr()), true)
	})
}
