package testenv

import "testing"

// OnClone returns the database as it is on a server that has been given its server's data.
func (d *Database) OnClone(t testing.TB, clone *Server) *Database {
	t.Helper()
	db, err := clone.dialect.open(clone.Addr(), d.Name)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &Database{Server: clone, Name: d.Name, DB: db}
}
