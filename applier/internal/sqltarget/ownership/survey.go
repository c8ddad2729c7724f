package ownership

import (
	"encoding/json"
	"slices"

	"rowrelay/applier/internal/sqltarget/bookkeeping"
	"rowrelay/applier/internal/sqltarget/dialect"
	"rowrelay/applier/internal/sqltarget/naming"
	"rowrelay/schema"
)

// survey is what all the bookkeeping in sight says of tables outside its own namespace.
// Those have no pointer rows if an earlier release wrote their entries.
type survey struct {
	namespaces []string
	// homes has, by the key of a table's name, the namespaces with a row for it.
	homes map[string][]string
	// denied is why one of them can't be read, if any can't.
	denied error
}

func (r *Registry) surveyAll() (*survey, error) {
	if r.survey != nil {
		return r.survey, nil
	}
	if err := r.store.RenewSnapshot(); err != nil {
		return nil, err
	}
	namespaces, err := r.tx.Namespaces(naming.EntriesTable)
	if err != nil {
		return nil, err
	}
	if err := r.store.RenewSnapshot(); err != nil {
		return nil, err
	}
	found := &survey{homes: map[string][]string{}}
	for _, namespace := range namespaces {
		outside := "namespace <> " + r.names.Literal(namespace)
		rows, err := r.store.ReadForeign("SELECT place FROM " + r.names.EntriesIn(namespace) + " WHERE " + outside)
		switch {
		case err == nil:
			found.namespaces = append(found.namespaces, namespace)
		case !r.tx.IsRefusal(err):
			return nil, err
		case r.tx.Cause(err) == dialect.Denied:
			found.denied = r.explainUnusable(err, namespace)
		}
		for _, row := range rows {
			found.homes[row[0]] = append(found.homes[row[0]], namespace)
		}
	}
	r.survey = found
	return found, nil
}

// AllClaimsOn is [Registry.ClaimsOn] for a table that exists, whose owner may have no row where it should.
// Marked says whether the table has the [catalog.Mark].
func (r *Registry) AllClaimsOn(name schema.Name, marked bool) ([]Claim, error) {
	all, err := r.surveyAll()
	if err != nil {
		return nil, err
	}
	claims, err := r.ClaimsOn(name, slices.Concat(all.homes[r.names.NameKey(name)], all.homes[r.releasedKey(name)])...)
	if err != nil || len(claims) > 0 || !marked {
		return claims, err
	}
	if !r.tx.DDLCommits() {
		return nil, bookkeeping.UnsureOf(name, all.denied)
	}
	// Its maker may not have committed the entry yet, and may be newer than the survey.
	r.survey = nil
	return r.intendedClaims(name)
}

// intendedClaims returns the claims of owners whose DDL is under way, and gives them a table.
func (r *Registry) intendedClaims(name schema.Name) (claims []Claim, err error) {
	all, err := r.surveyAll()
	if err != nil {
		return nil, err
	}
	fold := r.tx.Traits().Fold
	hasName := func(e bookkeeping.Entry) bool { return fold(e.Name) == fold(name) }
	for _, home := range all.namespaces {
		rows, err := r.store.ReadForeign("SELECT log, target, pipeline, intent FROM " + r.names.CheckpointsIn(home) + " WHERE intent <> ''")
		if r.tx.UnlessRefusal(err) != nil {
			return nil, err
		}
		for _, row := range rows {
			var intent bookkeeping.Intent
			_ = json.Unmarshal([]byte(row[3]), &intent) // its owner reports one that is damaged
			owner := bookkeeping.OwnerInfo{Log: row[0], Target: row[1], Pipeline: row[2], Home: home}
			if slices.ContainsFunc(intent.Entries, hasName) && !r.sameOwner(owner, r.store.Info()) {
				claims = append(claims, Claim{OwnerInfo: owner, Live: true})
			}
		}
	}
	return claims, nil
}
