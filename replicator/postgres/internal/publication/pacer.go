package publication

import "time"

const (
	// The pause after a poll is pollShare times its cost, within these limits. That keeps polls to a small share of one core.
	shortestPoll = 500 * time.Millisecond
	longestPoll  = 2 * time.Second
	pollShare    = 40
	// A quiet source saves up to savedPolls, and spends one of them early after each write.
	savedPolls = 20
	// visibleAfter is the delay of such a poll, since a write is streamed before it can be seen.
	visibleAfter = 10 * time.Millisecond
)

// pacer times the polls of the catalog. From the moment that a table loses its
// key until the next poll, the application can't update it, so polls come
// early when that doesn't raise their average cost.
type pacer struct {
	// due is the time of the next poll if nothing is written, and paid the time up to which polls are spent.
	due, paid time.Time
}

// polled notes a poll. One that found nothing committed since the last is almost free.
func (p *pacer) polled(now time.Time, cost time.Duration, foundCommits bool) {
	pause := min(max(cost*pollShare, shortestPoll), longestPoll)
	p.due = now.Add(pause)
	if !foundCommits {
		return
	}
	if oldest := now.Add(-savedPolls * shortestPoll); p.paid.Before(oldest) {
		p.paid = oldest
	}
	p.paid = p.paid.Add(pause)
	if p.paid.After(p.due) {
		p.paid = p.due
	}
}

// early is the time of the next poll, given that the source has written just now.
func (p *pacer) early(now time.Time) time.Time {
	soon := now.Add(visibleAfter)
	switch {
	case p.due.Before(soon):
		return p.due
	case p.paid.After(soon):
		return p.paid
	}
	return soon
}
