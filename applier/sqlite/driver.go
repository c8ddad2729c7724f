package sqlite

import (
	"rowrelay/applier"
	"rowrelay/internal/urlkind"
)

// Driver describes a SQLite file as a target.
var Driver = applier.DatabaseDriver(urlkind.Kind{
	Name:            "sqlite",
	Title:           "SQLite",
	Schemes:         []string{"sqlite"},
	Form:            urlkind.File,
	Extensions:      []string{".db", ".sqlite"},
	OtherExtensions: []string{".db3", ".sqlite3"},
}, New)
