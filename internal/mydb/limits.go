package mydb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"rowrelay/internal/connlimit"
	"rowrelay/internal/fault"
)

// hourlyLimits are an account's, with the least of each that a quiet pipeline runs under.
// MySQL's refusal gives the resource, and MariaDB's the name in lower case.
var hourlyLimits = []struct {
	name, resource string
	least          int
}{
	{"MAX_CONNECTIONS_PER_HOUR", "max_connections_per_hour", 1000},
	{"MAX_QUERIES_PER_HOUR", "max_questions", 100_000},
	{updatesPerHour, "max_updates", 10_000},
}

const updatesPerHour = "MAX_UPDATES_PER_HOUR"

// Querier is a pool, or one session.
type Querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// SourceDemand reads the limits that a source is under.
func SourceDemand(ctx context.Context, db Querier) (connlimit.Demand, error) {
	return readDemand(ctx, db, connlimit.MySQLSource, updatesPerHour)
}

// TargetDemand reads the limits that a target is under.
func TargetDemand(ctx context.Context, db Querier) (connlimit.Demand, error) {
	return readDemand(ctx, db, connlimit.Target, "")
}

// readDemand leaves out the hourly limit that is named as unused.
func readDemand(ctx context.Context, db Querier, needed int, unused string) (connlimit.Demand, error) {
	settings, err := readLimitSettings(ctx, db)
	if err != nil {
		return connlimit.Demand{}, fmt.Errorf("read the server's connection limits: %w", err)
	}
	demand := connlimit.Demand{Needed: needed, Limits: []connlimit.Limit{settings.serverLimit()}}
	if limit := settings.accountLimit(); limit.Allowed > 0 {
		const sessions = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = SUBSTRING_INDEX(USER(), '@', 1)"
		if err := db.QueryRowContext(ctx, sessions).Scan(&limit.Open); err != nil {
			return demand, fmt.Errorf("count the account's sessions: %w", err)
		}
		demand.Limits = append(demand.Limits, limit)
	}
	for _, limit := range hourlyLimits {
		allowed := settings.ofAccount[limit.name]
		if allowed == 0 || limit.name == unused {
			continue
		}
		setting := fmt.Sprintf("%s of %s is %d", limit.name, settings.account, allowed)
		cure := fmt.Sprintf("run: ALTER USER %s WITH %s 0", settings.account, limit.name)
		if allowed < limit.least {
			demand.Hourly = append(demand.Hourly, fault.Setup(fmt.Errorf("%s, and rowrelay needs at least %d", setting, limit.least), cure))
		} else {
			demand.Warnings = append(demand.Warnings, setting+", and a pipeline that reaches it stands for the rest of the hour; "+cure)
		}
	}
	return demand, nil
}

// limitSettings are what a server says of its limits.
type limitSettings struct {
	server, account                    string
	maxConnections, maxUserConnections int
	connected                          int
	ofAccount                          map[string]int
}

func readLimitSettings(ctx context.Context, db Querier) (s limitSettings, err error) {
	const variables = "SELECT CONCAT_WS(':', @@hostname, @@port, @@server_id), CURRENT_USER(), " +
		"@@GLOBAL.max_connections, @@GLOBAL.max_user_connections"
	var user, counter string
	if err := db.QueryRowContext(ctx, variables).Scan(&s.server, &user, &s.maxConnections, &s.maxUserConnections); err != nil {
		return s, err
	}
	s.account = QuoteAccount(user)
	if err := db.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_connected'").Scan(&counter, &s.connected); err != nil {
		return s, err
	}
	s.ofAccount, err = readAccountLimits(ctx, db)
	return s, err
}

func (s limitSettings) serverLimit() connlimit.Limit {
	return connlimit.Limit{
		Scope: s.server, Name: "the server's max_connections", Allowed: s.maxConnections, Open: s.connected, Foreign: s.connected - 1,
		Raise: func(to int) string { return raiseServerLimit(strconv.Itoa(to)) },
	}
}

// accountLimit allows 0 if there is none. An account's own limit takes the place of the server's default.
func (s limitSettings) accountLimit() connlimit.Limit {
	limit := connlimit.Limit{
		Scope: s.server + "/" + s.account, Name: "MAX_USER_CONNECTIONS of " + s.account, Allowed: s.ofAccount["MAX_USER_CONNECTIONS"],
		Raise: func(to int) string {
			return fmt.Sprintf("run: ALTER USER %s WITH MAX_USER_CONNECTIONS %d", s.account, to)
		},
	}
	if limit.Allowed == 0 {
		limit.Name = "the server's max_user_connections"
		limit.Allowed = s.maxUserConnections
	}
	return limit
}

func raiseServerLimit(to string) string {
	return "raise max_connections in the server's configuration, and run: SET GLOBAL max_connections = " + to
}

var (
	limitsClause = regexp.MustCompile(` WITH( MAX_[A-Z_]+ \d+)+`)
	oneLimit     = regexp.MustCompile(`(MAX_[A-Z_]+) (\d+)`)
)

// readAccountLimits returns those that are set, by name. It has none for an account that the server won't show, such as a proxied one.
func readAccountLimits(ctx context.Context, db Querier) (map[string]int, error) {
	var definition string
	err := db.QueryRowContext(ctx, "SHOW CREATE USER CURRENT_USER()").Scan(&definition)
	if number := ErrorNumber(err); err != nil && (number == 0 || number == errAccountLimit) {
		return nil, err
	}
	limits := map[string]int{}
	for _, match := range oneLimit.FindAllStringSubmatch(limitsClause.FindString(definition), -1) {
		limits[match[1]], _ = strconv.Atoi(match[2])
	}
	return limits, nil
}

// serversAnswer returns the number and the text of a server's error, through either client library.
func serversAnswer(err error) (number uint16, message string) {
	if answer, is := errors.AsType[*mysql.MySQLError](err); is {
		return answer.Number, answer.Message
	}
	if answer, is := errors.AsType[*protocol.MyError](err); is {
		return answer.Code, answer.Message
	}
	return 0, ""
}

func isFull(err error) bool {
	number, message := serversAnswer(err)
	if number == errAccountLimit {
		return strings.Contains(message, "'max_user_connections'")
	}
	return number == errServerFull || number == errUserFull
}

// RetryWhileFull connects. It waits a moment for a server that is full, and then names the limit.
func RetryWhileFull[C any](ctx context.Context, connect func() (C, error)) (C, error) {
	conn, err := connlimit.RetryWhileFull(ctx, isFull, connect)
	return conn, explainLimit(err)
}

// limitedUser finds the user in the texts of errUserFull and errAccountLimit.
var limitedUser = regexp.MustCompile(`^\S+ '?(.*?)'? (?:already has|has exceeded) `)

// An hourly limit can fail any statement.
func init() { connlimit.RegisterExplainer(explainLimit) }

// explainLimit makes a [connlimit.Refusal] of an error that says that a limit is reached, and returns any other as it is.
func explainLimit(err error) error {
	number, message := serversAnswer(err)
	if connlimit.IsRefusal(err) || number != errAccountLimit && !isFull(err) {
		return err
	}
	needs := fmt.Sprintf("rowrelay needs %d connections to a source and %d to a target, so end other sessions, or ",
		connlimit.MySQLSource, connlimit.Target)
	if number == errServerFull {
		cure := needs + raiseServerLimit("@@max_connections + 20")
		return &connlimit.Refusal{Cause: err, Limit: "the server's max_connections", Cure: cure}
	}
	// The answer doesn't say for which host the account is.
	alter := "raise it with ALTER USER … WITH "
	if user := limitedUser.FindStringSubmatch(message); user != nil {
		alter = "with the account's own host in place of %, run: ALTER USER " + Quote(user[1]) + "@`%` WITH "
	}
	if number == errUserFull {
		return &connlimit.Refusal{Cause: err, Limit: "the server's max_user_connections", Cure: needs + alter + "MAX_USER_CONNECTIONS 1000"}
	}
	for _, limit := range hourlyLimits {
		byMySQL := strings.Contains(message, "'"+limit.resource+"' resource")
		byMariaDB := strings.Contains(message, strings.ToLower(limit.name)+"' resource")
		if byMySQL || byMariaDB {
			cure := fmt.Sprintf("rowrelay needs at least %d, so wait for the next hour, or %s%s 0", limit.least, alter, limit.name)
			return &connlimit.Refusal{Cause: err, Limit: "the account's " + limit.name, Cure: cure}
		}
	}
	return &connlimit.Refusal{Cause: err, Limit: "the account's MAX_USER_CONNECTIONS", Cure: needs + alter + "MAX_USER_CONNECTIONS 1000"}
}
