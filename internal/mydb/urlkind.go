package mydb

import (
	"regexp"

	"rowrelay/internal/urlkind"
)

// URLKind describes the URLs of MySQL and MariaDB.
var URLKind = urlkind.Kind{
	Name:        "mysql",
	Title:       "MySQL",
	Schemes:     []string{"mysql"},
	Aliases:     []string{"mariadb"},
	Form:        urlkind.Database,
	ServerQuery: socketQuery,
}

var socketInQuery = regexp.MustCompile(`[?&](?:unix_)?socket=([^&#]*)`)

// socketQuery keeps only the socket, which tells the servers of one host apart.
func socketQuery(query string) string {
	found := socketInQuery.FindStringSubmatch(query)
	if found == nil {
		return ""
	}
	return "?socket=" + found[1]
}
