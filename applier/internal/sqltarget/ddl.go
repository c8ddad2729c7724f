package sqltarget

import (
	"encoding/json"
	"slices"

	"rowrelay/applier/internal/typemap"
	"rowrelay/schema"
)

// intent is stored before DDL that commits. If the witness's fingerprint is no
// longer the same, the DDL ran, and the entries hold.
type intent struct {
	Witness     schema.Name `json:"witness"`
	Fingerprint string      `json:"fingerprint"`
	Entries     []entry     `json:"entries"`
}

// change runs DDL and takes the entries that describe its result, as one step
// that a crash can't split. The DDL must change, create or remove the witness.
func (s *session) change(witness schema.Name, steps Steps, entries ...entry) error {
	var renewed []schema.TableID
	if len(steps.Once) > 0 && witness != s.spareName("staging", entries[0].ID) {
		var err error
		renewed, err = s.openIncarnations(entries)
		if err != nil {
			return err
		}
	}
	if err := s.runSteps(witness, steps, entries); err != nil {
		return err
	}
	for _, id := range renewed {
		if err := s.takeIncarnation(s.tables[id]); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) runSteps(witness schema.Name, steps Steps, entries []entry) error {
	if s.committing == nil {
		if statements := slices.Concat(steps.Once, steps.Then); len(statements) > 0 {
			if err := s.exec(slices.Concat(s.traits.CheckNow, statements, s.traits.CheckLater)...); err != nil {
				return err
			}
		}
		s.keep(entries...)
		return nil
	}
	entries[0].Owed = steps.Then
	if len(steps.Once) > 0 {
		if err := s.runOnce(witness, steps.Once, entries); err != nil {
			return err
		}
	}
	s.keep(entries...)
	return s.payOwed(entries[0].ID)
}

func (s *session) runOnce(witness schema.Name, statements []string, entries []entry) error {
	if err := s.await(); err != nil {
		return err
	}
	fingerprint, err := s.committing.Fingerprint(s.ctx, witness)
	if err != nil {
		return &statementError{err}
	}
	s.now.intent = encode(intent{witness, fingerprint, entries})
	if err := s.commit(); err != nil {
		return err
	}
	err = s.exec(statements...)
	s.now.intent = ""
	// Left in place, the intent would take a cure made by hand for its own DDL.
	if err != nil && s.conn.Classify(err) != Outage {
		if err := s.commit(); err != nil {
			return err
		}
	}
	return err
}

func (s *session) resolveIntent() error {
	if s.now.intent == "" {
		return nil
	}
	var meant intent
	if json.Unmarshal([]byte(s.now.intent), &meant) != nil || s.committing == nil {
		return s.damaged()
	}
	fingerprint, err := s.committing.Fingerprint(s.ctx, meant.Witness)
	if err == nil && fingerprint != meant.Fingerprint {
		s.keep(meant.Entries...)
	}
	s.now.intent = ""
	return err
}

// payOwed runs the statements that an entry still owes.
func (s *session) payOwed(id schema.TableID) error {
	t := s.tables[id]
	if t == nil || len(t.Owed) == 0 {
		return nil
	}
	if err := s.commit(); err != nil {
		return err
	}
	e := t.entry
	if err := s.exec(e.Owed...); err != nil {
		// Once the table is stale, a copy or its last Define is on the way, and the debt is void.
		if s.cause(err) == Outage || !s.feed.Stale(id) {
			return s.explainAlter(err, &e)
		}
	}
	e.Owed = nil
	s.keep(e)
	return nil
}

func (s *session) ensureNamespace(name schema.Name) error {
	if name.Namespace == s.traits.Namespace {
		return nil
	}
	prepare := s.sync
	if s.committing != nil {
		prepare = s.commit
	}
	if err := prepare(); err != nil {
		return err
	}
	if err := s.conn.EnsureNamespace(s.ctx, name.Namespace); err != nil {
		return s.explainDDL(&statementError{err}, "create the namespace of", name, ToCreateNamespace)
	}
	return nil
}

// typeStatements returns what gives the target the user-defined types of a table.
func (s *session) typeStatements(definition *schema.Table) ([]typemap.TypeStatement, error) {
	sql := s.traits.Types.TypesQuery(definition)
	if sql == "" || definition.Dropped {
		return nil, nil
	}
	if err := s.vacateTypeNames(definition); err != nil {
		return nil, err
	}
	rows, err := s.query(sql)
	if err != nil {
		return nil, err
	}
	var previous *schema.Table
	if t := s.tables[definition.ID]; t != nil {
		previous = t.Definition
	}
	statements, err := s.traits.Types.TypeStatements(definition, previous, []byte(rows[0][0]))
	if err != nil {
		return nil, blame(definition.ID, unfit(definition, err))
	}
	return statements, nil
}

// createTypes commits as it goes, since a new enum label can't be used before that.
func (s *session) createTypes(definition *schema.Table, statements []typemap.TypeStatement) error {
	if err := s.commit(); err != nil {
		return err
	}
	for _, statement := range statements {
		err := s.exec(statement.SQL)
		if err != nil {
			return blame(definition.ID, s.explainTypes(err, definition, statement.SQL))
		}
		if statement.CommitFirst {
			if err := s.commit(); err != nil {
				return err
			}
		}
	}
	return s.commit()
}
