package triggers

import (
	"context"
	"reflect"
	"time"

	"rowrelay/applier"
	"rowrelay/schema"
)

const (
	// optionalTimeout is how long a table whose triggers are remembered waits for the source, and backoff how long none does after that.
	optionalTimeout, backoff = 2 * time.Second, 20 * time.Second
	// requiredTimeout is how long any other table waits.
	requiredTimeout = 30 * time.Second
	// answerLifetime is how long an answer holds for a table on which no trigger fires.
	answerLifetime = 3 * time.Second
)

// answer is what the source last said about a table.
type answer struct {
	query schema.TriggerQuery
	list  schema.TriggerList
	// It holds for the batch in which it was given, and until expiry.
	batch  uint64
	expiry time.Time
}

// basis is the answer that the split of a table's triggers rests on.
type basis struct {
	table schema.TableID
	query schema.TriggerQuery
	list  schema.TriggerList
	// fires says that the table has triggers of its own, and hidden that the target won't list them.
	fires, hidden bool
}

// sourceAnswers asks the source, and keeps its answers.
type sourceAnswers struct {
	source  applier.Source
	answers map[schema.TableID]*answer
	// batch counts the batches.
	batch uint64
	// retryAt is set when the source has failed to answer.
	retryAt time.Time
}

func (s *sourceAnswers) holds(a *answer) bool {
	return a != nil && (a.batch == s.batch || time.Now().Before(a.expiry))
}

// setExpiry dates an answer, which may be nil. A trigger that fires is asked about for each batch, whose rows
// may be the first that the same trigger has seen at the source.
func (s *sourceAnswers) setExpiry(a *answer, b *basis) {
	if a == nil {
		return
	}
	if b.fires {
		a.expiry = time.Time{}
	} else if a.batch == s.batch {
		a.expiry = time.Now().Add(answerLifetime)
	}
}

// ask returns nil, and no error, if the source doesn't answer and the caller can do without.
func (s *sourceAnswers) ask(ctx context.Context, id schema.TableID, query schema.TriggerQuery, optional bool) (*answer, error) {
	if a := s.answers[id]; s.holds(a) && reflect.DeepEqual(a.query, query) {
		return a, nil
	}
	if optional && time.Now().Before(s.retryAt) {
		return nil, nil
	}
	timeout := requiredTimeout
	if optional {
		timeout = optionalTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	list, err := s.source.Triggers(ctx, query)
	if err != nil && optional {
		s.retryAt = time.Now().Add(backoff)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s.answers[id] = &answer{query: query, list: list, batch: s.batch}
	return s.answers[id], nil
}

// renew asks again for those of some answers that have expired. It reports whether all are of this batch, and whether any differs.
func (s *sourceAnswers) renew(ctx context.Context, bases []*basis) (fresh, changed bool) {
	fresh = true
	for _, b := range bases {
		old := s.answers[b.table]
		a, _ := s.ask(ctx, b.table, b.query, true) // which doesn't fail
		if a == nil {
			continue
		}
		s.setExpiry(a, b)
		fresh = fresh && a.batch == s.batch
		// No guard sees a hidden trigger come, so the source's names are looked for again.
		mayHaveHidden := a != old && b.hidden && len(a.list.Triggers) > 0
		changed = changed || !reflect.DeepEqual(a.list, b.list) || mayHaveHidden
	}
	return fresh, changed
}
