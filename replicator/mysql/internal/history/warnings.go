package history

import (
	"fmt"
	"slices"

	"rowrelay/internal/mydb"
	"rowrelay/schema"
)

func labelsWarning(id schema.TableID) string { return fmt.Sprint("labels ", id) }

func (h *History) warnOfLabels(s *shape) {
	text := ""
	if c := s.at(slices.IndexFunc(s.Columns, func(c column) bool { return c.Doubtful && h.mirrors(s, &c) })); c != nil {
		text = fmt.Sprintf(`a label of %s.%s has a "?", which is also how the catalog shows an emoji; `+
			`if it stands for one, grant CREATE TEMPORARY TABLES ON %s.* and resync the table, or restate the column with ALTER TABLE %s MODIFY %s`,
			s.Name, c.Name, mydb.Quote(s.Name.Namespace), mydb.QuoteName(s.Name), mydb.Quote(c.Name))
	}
	h.log.Warn(labelsWarning(s.id), text)
}

func engineWarning(id schema.TableID) string { return fmt.Sprint("engine ", id) }

// strayingEngines are those whose tables don't hold just the rows that the binlog gives them.
var strayingEngines = map[string]string{
	"blackhole":  "is a BLACKHOLE table, so database targets keep the rows that it drops",
	"mrg_myisam": "is a MERGE table, so targets get a write under only one of its name and its member's",
	"federated":  "is a FEDERATED table, so targets miss the writes made on the other server",
}

func (h *History) warnOfEngine(s *shape) {
	text := ""
	if how, strays := strayingEngines[s.Engine]; strays {
		text = fmt.Sprintf("%s %s; exclude it, unless that is what you want", s.Name, how)
	}
	h.log.Warn(engineWarning(s.id), text)
}
