package mydb

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"rowrelay/internal/cleartext"
	"rowrelay/internal/fault"
)

const socketForm = "write mysql://USER@localhost/DATABASE?socket=/PATH, with any of @ & # % in the path percent-encoded"

// socketIn returns the path of the Unix socket that a URL names, or "". MySQL Shell and Prisma say socket, and SQLAlchemy unix_socket.
func socketIn(u *url.URL, query url.Values) (string, error) {
	sockets := slices.Concat(query["socket"], query["unix_socket"])
	switch {
	case len(sockets) == 0:
		return "", nil
	case len(sockets) > 1:
		return "", fault.Setup(errors.New("the MySQL URL names more than one socket"), socketForm)
	case strings.Contains(u.RawQuery, "@"): // which may end a password, so that the socket couldn't be shown
		return "", fault.Setup(errors.New("the MySQL URL is malformed"), socketForm)
	case !path.IsAbs(sockets[0]):
		return "", fault.Setup(errors.New("the MySQL URL's socket is not an absolute path"), socketForm)
	case !cleartext.IsLocal(cmp.Or(u.Hostname(), "localhost")):
		return "", fault.Setup(fmt.Errorf("the MySQL URL names both a socket and the host %s", u.Hostname()), socketForm)
	}
	return sockets[0], nil
}
