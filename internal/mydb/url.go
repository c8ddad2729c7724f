// Package mydb is what MySQL sources and targets share: URLs, connecting,
// identity and quoting. MariaDB counts as MySQL.
package mydb

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"rowrelay/internal/fault"
)

const urlForm = "write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with any of @ : / ? # % in the password percent-encoded"

var schemes = []string{"mysql", "mariadb"}

var parameters = []string{"ssl-mode", "tls", "ssl-ca", "ssl-cert", "ssl-key", "socket", "unix_socket"}

// dialer notices a dead peer within about ten seconds.
var dialer = net.Dialer{
	Timeout:         10 * time.Second,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 4 * time.Second, Interval: 2 * time.Second, Count: 3},
}

// Parse turns a mysql:// URL into the driver's settings. It reads the certificate files that the URL names.
//
// No error quotes the URL: in a malformed one, any part may be the password.
func Parse(rawURL string) (*mysql.Config, error) {
	u, err := url.Parse(rawURL)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return nil, fault.Setup(errors.New("the MySQL URL is malformed"), urlForm+"; for a socket, add ?socket=/PATH")
	}
	port := cmp.Or(u.Port(), "3306")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, fault.Setup(errors.New("the MySQL URL's port is not from 1 to 65535"), urlForm)
	}
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(u.Hostname(), port)
	config.DBName = strings.TrimPrefix(u.Path, "/")
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	if config.User == "" {
		return nil, fault.Setup(errors.New("the MySQL URL names no user"), urlForm)
	}
	if config.DBName == "" {
		return nil, fault.Setup(errors.New("the MySQL URL names no database"), urlForm)
	}
	query, err := parseQuery(u.RawQuery)
	if err != nil {
		return nil, err
	}
	socket, err := socketIn(u, query)
	switch {
	case err != nil:
		return nil, err
	case socket != "":
		config.Net, config.Addr = "unix", socket
	case u.Hostname() == "":
		return nil, fault.Setup(errors.New("the MySQL URL names no host and no socket"), urlForm)
	}
	if err := configureTLS(config, cmp.Or(u.Hostname(), "localhost"), query); err != nil {
		return nil, err
	}
	config.Timeout = dialer.Timeout
	config.DialFunc = dialer.DialContext
	config.Logger = &mysql.NopLogger{}
	// This is the most that a server allows. The driver would ask for the real limit before the session is set up.
	config.MaxAllowedPacket = 1 << 30
	config.Params = map[string]string{}
	return config, nil
}

func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, fault.Setup(errors.New("the MySQL URL's parameters are malformed"), urlForm)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if slices.Contains(parameters, name) {
			continue
		}
		if strings.Contains(name, "@") { // the tail of a password
			return nil, fault.Setup(errors.New("the MySQL URL is malformed"), urlForm)
		}
		return nil, fault.Setup(fmt.Errorf("the MySQL URL has the unknown parameter %q", name), "use only "+strings.Join(parameters, ", "))
	}
	return query, nil
}
