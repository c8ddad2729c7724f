package catalog

import (
	"fmt"
	"slices"

	"rowrelay/applier/debezium"
	"rowrelay/schema"
)

// overlaps finds the tables of a connector that Debezium's naming can't tell apart.
type overlaps struct {
	format *debezium.Format
	// topics has each table's folded topic, and tables has the tables of each of those.
	topics map[schema.TableID]string
	tables map[string][]*schema.Table
}

// Overlaps returns a warning for each table of a connector whose topic is, or collides with, that of an earlier table.
func Overlaps(format *debezium.Format, tables []*schema.Table) (warnings []string) {
	o := newOverlaps(format)
	for _, table := range tables {
		if warning := o.add(table); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

func newOverlaps(format *debezium.Format) *overlaps {
	return &overlaps{format: format, topics: map[schema.TableID]string{}, tables: map[string][]*schema.Table{}}
}

// add takes a table's latest definition, and returns a warning if an earlier table is in its way.
func (o *overlaps) add(table *schema.Table) string {
	if before, known := o.topics[table.ID]; known {
		o.tables[before] = slices.DeleteFunc(o.tables[before], func(t *schema.Table) bool { return t.ID == table.ID })
		delete(o.topics, table.ID)
	}
	if table.Dropped {
		return ""
	}
	topic, _ := o.format.TopicOf(table.Name)
	key := folded(topic)
	others := o.tables[key]
	o.topics[table.ID] = key
	o.tables[key] = append(others, table)
	at := slices.IndexFunc(others, func(other *schema.Table) bool { return other.Name != table.Name })
	if at < 0 {
		return ""
	}
	const cure = "exclude or rename one of them, or use a pipeline of rowrelay's own, which gives each its topic"
	if theirs, _ := o.format.TopicOf(others[at].Name); theirs != topic {
		return fmt.Sprintf("the topics %s of table %s and %s of table %s collide, since Kafka takes \".\" and \"_\" for the same; %s",
			theirs, others[at].Name, topic, table.Name, cure)
	}
	return fmt.Sprintf("the tables %s and %s share the topic %s, as they would in Debezium; %s", others[at].Name, table.Name, topic, cure)
}

// WarnOfOverlap is given the latest definition of a connector's table, and shows or takes back the warning about its topic.
func (c *Catalog) WarnOfOverlap(table *schema.Table) {
	before, known := c.overlaps.topics[table.ID]
	warning := c.overlaps.add(table)
	if known && len(c.overlaps.tables[before]) < 2 {
		c.feed.Warn("overlap "+before, "")
	}
	if warning != "" {
		c.feed.Warn("overlap "+c.overlaps.topics[table.ID], warning)
	}
}
