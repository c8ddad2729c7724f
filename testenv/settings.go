package testenv

import (
	"path/filepath"
	"slices"
	"testing"
)

// Socket is the path of a MySQL or MariaDB server's Unix socket.
func (s *Server) Socket() string { return filepath.Join(s.dir, "socket") }

// RestartWithout stops the server, and starts it without a setting that it was given.
func (s *Server) RestartWithout(t testing.TB, setting string) {
	t.Helper()
	s.Stop(t)
	s.settings = slices.DeleteFunc(s.settings, func(given string) bool { return given == setting })
	s.Start(t)
}
