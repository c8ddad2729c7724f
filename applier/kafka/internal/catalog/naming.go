package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"rowrelay/applier"
	"rowrelay/applier/debezium"
	"rowrelay/schema"
)

// folded is the same for names that one Kafka cluster can't both have.
func folded(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

// TopicOf returns the topic of a table in one of rowrelay's own pipelines. Once a name has a topic, it keeps it.
func (c *Catalog) TopicOf(ctx context.Context, table *schema.Table) (string, error) {
	if topic, known := c.names[table]; known {
		return topic, nil
	}
	name := c.format.NameOf(table)
	if c.registry.reservedFor(name) == "" {
		if err := c.reserve(ctx, append(c.feed.Tables(), table)); err != nil {
			return "", err
		}
	}
	// The cache holds on to definitions, so it is bounded.
	const maxCached = 1 << 14
	if len(c.names) >= maxCached {
		clear(c.names)
	}
	c.names[table] = c.registry.reservedFor(name)
	return c.names[table], nil
}

// topicClaim is a name in the target that needs a topic.
type topicClaim struct {
	name   schema.Name
	tables []schema.TableID
	// plain is Debezium's topic for it, which is exact if no character was replaced or cut.
	plain string
	exact bool
}

// claimsOf returns the names that have no topic, in the order in which they get to choose.
func (c *Catalog) claimsOf(tables []*schema.Table) (claims []*topicClaim) {
	byName := map[schema.Name]*topicClaim{}
	for _, table := range tables {
		name := c.format.NameOf(table)
		if c.registry.reservedFor(name) != "" {
			continue
		}
		claim := byName[name]
		if claim == nil {
			claim = &topicClaim{name: name}
			claim.plain, claim.exact = c.format.TopicOf(name)
			byName[name] = claim
			claims = append(claims, claim)
		}
		if !slices.Contains(claim.tables, table.ID) {
			claim.tables = append(claim.tables, table.ID)
		}
	}
	slices.SortFunc(claims, func(a, b *topicClaim) int {
		return cmp.Or(cmp.Compare(strings.Count(a.plain, "."), strings.Count(b.plain, ".")),
			cmp.Compare(a.name.Namespace, b.name.Namespace), cmp.Compare(a.name.Local, b.name.Local))
	})
	return claims
}

// reserve gives a topic to each table that has none. That is Debezium's if it spells the table's name and is free.
// Otherwise it gets a hash at its end.
//
// The tables that a target first sees may have been sent by a release that knew only Debezium's topics. Such a
// topic stays with a table that had it to itself. The tables that have shared one are sent again.
func (c *Catalog) reserve(ctx context.Context, tables []*schema.Table) error {
	claims := c.claimsOf(tables)
	if claims == nil {
		return nil
	}
	existing, err := c.admin.describe(ctx)
	if err != nil {
		return err
	}
	stored := c.registry.all()
	taken := map[string]bool{}
	for _, topic := range stored {
		taken[folded(topic.Name)] = true
	}
	// spellings has the broker's topics by their folded names.
	spellings := map[string]string{}
	for topic := range existing {
		spellings[folded(topic)] = topic
	}
	sharers := map[string]int{}
	for _, claim := range claims {
		sharers[claim.plain]++
	}
	isFree := func(topic string) bool {
		return !taken[folded(topic)] && cmp.Or(spellings[folded(topic)], topic) == topic
	}
	for _, claim := range claims {
		inherited := len(stored) == 0 && existing[claim.plain].exists()
		shared := sharers[claim.plain] > 1
		topic := claim.plain
		if !claim.exact && (!inherited || shared) {
			topic = claim.hashed(0)
		}
		for attempt := 0; !isFree(topic); attempt++ {
			topic = claim.hashed(attempt)
		}
		if inherited && shared {
			reason := fmt.Sprintf("it shared topic %s with another table, and has topic %s to itself now", claim.plain, topic)
			if err := c.feed.Lost(claim.tables, reason); err != nil {
				return err
			}
		}
		taken[folded(topic)] = true
		c.registry.change(topic, func(t *applier.Topic) {
			t.For = claim.name
			t.Tables = claim.tables
			t.ID = existing[topic].id
			t.Ends = make([]int64, existing[topic].partitions)
		})
	}
	return c.registry.save()
}

// hashed returns the plain topic with a hash of the name at its end. Only a hash that is taken needs a second attempt.
func (c *topicClaim) hashed(attempt int) string {
	hash := sha256.Sum256([]byte(c.name.Namespace + "\x00" + c.name.Local + strings.Repeat("\x00", attempt)))
	suffix := fmt.Sprintf("-%x", hash[:4])
	return c.plain[:min(len(c.plain), debezium.LongestTopic-len(suffix))] + suffix
}
