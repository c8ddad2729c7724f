package pgdb

import (
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"rowrelay/internal/fault"
)

// adviseOnOutage adds a cure to the refusal of a server that is up, and may let the user in later.
func adviseOnOutage(config *pgx.ConnConfig, err error) error {
	const notAllowed, cannotConnectNow = "55000", "57P03"
	switch {
	case Code(err) == notAllowed:
		return fault.Outage(err, "run: ALTER DATABASE "+Quote(config.Database)+" ALLOW_CONNECTIONS true")
	case Code(err) == cannotConnectNow:
		return fault.Outage(err, "wait until it has started, or if it is a standby, give the primary's URL")
	case errors.Is(err, pgconn.ErrStandbyConnection), errors.Is(err, pgconn.ErrReadOnlyConnection):
		return fault.Outage(err, "target_session_attrs asks for a primary, so promote the standby, or add the primary's host to the URL")
	}
	return err
}
