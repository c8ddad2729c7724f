package pipeline

import (
	"errors"
	"fmt"
	"slices"
)

// DeadLetter is a change that a target refused, and went on without.
type DeadLetter struct {
	RowChange
	Target string `json:"target"`
	Error  string `json:"error"`
	// Superseded says that the row may have changed since, so that a retry would overwrite something newer.
	Superseded bool `json:"superseded"`
	Retrying   bool `json:"retrying"`
}

// deadLetters returns those that haven't been given up, oldest first.
func (d *delivery) deadLetters() []letter {
	return slices.DeleteFunc(d.pipeline.ledger.lettersOf(d.id), func(l letter) bool { return l.Discarded })
}

// DeadLetters returns at most so many past a position, oldest first: of one target, or of all.
func (s *Supervisor) DeadLetters(name, target string, after uint64, limit int) ([]DeadLetter, error) {
	p, err := s.running(name)
	if err != nil {
		return nil, err
	}
	if target != "" && p.deliveryTo(target) == nil {
		return nil, noSuchTarget(p.config, target)
	}
	names := map[string]string{}
	var letters []letter
	for _, d := range p.deliveries {
		if target == "" || target == d.config.Name {
			letters, names[d.id] = append(letters, d.deadLetters()...), d.config.Name
		}
	}
	letters = slices.DeleteFunc(letters, func(l letter) bool { return l.Seq <= after })
	slices.SortStableFunc(letters, func(a, b letter) int { return int(int64(a.Seq - b.Seq)) })
	found, conceal := []DeadLetter{}, p.concealer()
	for i, l := range letters {
		if i >= limit && l.Seq != letters[i-1].Seq { // the next page starts past a position
			break
		}
		record, err := p.ledger.letterRecord(l.key())
		if errors.Is(err, ErrNotFound) { // settled just now
			continue
		} else if err != nil {
			return nil, err
		}
		conceal(&record)
		found = append(found, DeadLetter{describeChange(&record), names[l.Target], l.Error, l.SupersededAt != 0, l.isRetried()})
	}
	return found, nil
}

// Letters chooses among a target's dead letters.
type Letters struct {
	// Target may be left out if the pipeline has only one.
	Target    string   `json:"target,omitempty"`
	Positions []uint64 `json:"positions,omitempty"`
	All       bool     `json:"all,omitempty"`
}

func (d *delivery) choose(request Letters) ([]letter, error) {
	if request.All == (len(request.Positions) > 0) {
		return nil, errors.New("give either the dead letters' positions, or --all")
	}
	letters := slices.DeleteFunc(d.deadLetters(), func(l letter) bool { return !request.All && !slices.Contains(request.Positions, l.Seq) })
	for _, position := range request.Positions {
		if !slices.ContainsFunc(letters, func(l letter) bool { return l.Seq == position }) {
			return nil, fmt.Errorf(`%w dead letter %d of target %s; see "rowrelay dead-letters list %s"`, ErrNotFound, position, d.config.Name, d.pipeline.config.Name)
		}
	}
	return letters, nil
}

// RetryLetters has a target get the changes again, after all that the log has by now.
func (s *Supervisor) RetryLetters(name string, request Letters) (notes []string, err error) {
	err = s.onTarget(name, request.Target, func(d *delivery) error {
		p := d.pipeline
		return d.whileAtRest(func() error {
			letters, err := d.choose(request)
			chosen := len(letters)
			if letters = slices.DeleteFunc(letters, func(l letter) bool { return l.SupersededAt != 0 }); len(letters) < chosen {
				notes = append(notes, fmt.Sprintf(`Not retried, since their rows have changed since: %d. Discard them, and "rowrelay resync %s --target %s" makes the tables exact.`,
					chosen-len(letters), name, d.config.Name))
			}
			if letters = slices.DeleteFunc(letters, letter.isRetried); len(letters) == 0 {
				return err
			}
			notes = append(notes, fmt.Sprintf("Being retried: %d. Any that is refused again stays a dead letter.", len(letters)))
			// Each gets a record to stand in for, and a commit.
			first, err := p.appender.appendBlanks(p.ctx, 2*len(letters))
			if err != nil {
				return err
			}
			return p.ledger.update(p.ctx, func(e *edit) {
				for i, l := range letters {
					l.RetryAt = first + 2*uint64(i)
					e.letters[l.key()] = l
				}
			})
		})
	})
	return notes, err
}

// DiscardLetters gives the changes up.
func (s *Supervisor) DiscardLetters(name string, request Letters) (notes []string, err error) {
	err = s.onTarget(name, request.Target, func(d *delivery) error {
		return d.whileAtRest(func() error {
			letters, err := d.choose(request)
			if err != nil {
				return err
			}
			notes = []string{fmt.Sprintf("Discarded: %d.", len(letters))}
			return d.pipeline.ledger.update(d.pipeline.ctx, func(e *edit) {
				for _, l := range letters {
					e.discard(l)
				}
			})
		})
	})
	return notes, err
}
