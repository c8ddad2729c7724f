package lineage

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"rowrelay/schema"
)

// Dialect is what lineage needs to know of an engine. The engine's own package registers it.
type Dialect struct {
	Engine schema.Engine
	// ServerSQL is an expression whose value tells this server from others, mostly also from its clones. It is for [Dialect.Server].
	ServerSQL string
	// WhereSQL is an expression for [Link.Where].
	WhereSQL  string
	QuoteName func(schema.Name) string
}

// dialects is written only while packages are initialized.
var dialects = map[schema.Engine]Dialect{}

// Register makes a dialect known, and returns it. A loop may lead through an engine that is neither
// the source's nor the target's, and its cure is a statement for that engine.
func Register(dialect Dialect) Dialect {
	dialects[dialect.Engine] = dialect
	return dialect
}

// Server stands for what an engine mirrors as a whole, such as a database or a server, whatever address and user lead to it.
type Server string

// Server is given the value of ServerSQL.
func (d Dialect) Server(facts string) Server {
	sum := sha256.Sum256([]byte(facts))
	return Server(fmt.Sprintf("%s:%x", d.Engine, sum[:8]))
}

func (s Server) engine() schema.Engine {
	engine, _, _ := strings.Cut(string(s), ":")
	return schema.Engine(engine)
}

// Withdrawal returns the statement that deletes a link's rows in its target.
func (l Link) Withdrawal() string {
	quote := schema.Name.String // for an engine that only a later release knows
	if dialect, known := dialects[l.To.Server.engine()]; known {
		quote = dialect.QuoteName
	}
	table := quote(schema.Name{Namespace: l.Namespace, Local: Bookkeeping})
	// Without backslashes, a string constant is the same in every engine.
	owner := strings.NewReplacer(`\`, "", "'", "''").Replace(l.Owner)
	return fmt.Sprintf("DELETE FROM %s WHERE log = '%s' AND target = '%s'", table, Log, owner)
}
