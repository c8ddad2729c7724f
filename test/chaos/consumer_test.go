//go:build chaos

package chaos

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"rowrelay/testenv/nodes"
	"rowrelay/testenv/receiver"
)

// consumer is an endpoint that skips repeated ids, and applies the other events to its own copy of the core tables.
type consumer struct {
	*receiver.Receiver
	settings nodes.Target
	// gap is set while the stream may have a hole that a copy makes up for.
	gap bool

	rows     contents
	received map[version]bool
	applied  int
	// tick is that of the last transaction that was streamed.
	tick int
}

func newConsumer(r *receiver.Receiver) *consumer {
	c := &consumer{Receiver: r, gap: true, rows: contents{}, received: map[version]bool{}}
	c.settings = nodes.Target{Name: newName(endpoint), URL: r.URL()}
	for _, name := range coreTables {
		c.rows[name] = table{}
	}
	return c
}

// catchUp applies the events that have arrived. It fails if an id has meant two things, or the order is wrong.
func (c *consumer) catchUp() error {
	events, breach := c.Events()
	if breach != nil {
		return breach
	}
	for _, event := range events[c.applied:] {
		c.applied++
		if !slices.Contains(coreTables, event.Table) {
			continue
		}
		if err := c.apply(event); err != nil {
			return fmt.Errorf("%w: event %s, %.300s", err, event.Key, event)
		}
	}
	return nil
}

func (c *consumer) apply(event receiver.Event) error {
	rows := c.rows[event.Table]
	switch event.Op {
	case "t":
		clear(rows)
		return nil
	case "d":
		delete(rows, string(event.Before["id"]))
		return nil
	}
	r := row{}
	for _, column := range coreColumns {
		r[column] = brief(strings.Trim(string(event.After[column]), `"`))
	}
	id := r["id"]
	if event.Op == "c" && rows[id] != nil && !c.gap {
		return fmt.Errorf("an insert came twice, or the delete before it was lost, since the row is there as %v", rows[id])
	}
	rows[id] = r
	c.received[version{event.Table, id, r["note"]}] = true
	if event.Op == "u" && event.Table == "parents" && id == "1" {
		return c.follow(r["note"])
	}
	return nil
}

// follow takes the note of the row that every transaction updates.
func (c *consumer) follow(note string) error {
	tick, err := strconv.Atoi(strings.TrimPrefix(note, "t"))
	if err != nil {
		return err
	}
	if tick <= c.tick && !c.gap {
		return fmt.Errorf("write %d came after write %d, under a new id", tick, c.tick)
	}
	c.tick = tick
	return nil
}
