package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"rowrelay/applier"
	"rowrelay/internal/urlkind"
)

// maxNameLength leaves room for a prefix and a suffix in PostgreSQL's 63 bytes.
const maxNameLength = 40

var validName = regexp.MustCompile(fmt.Sprintf(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,%d}$`, maxNameLength-1))

// CheckName refuses what can't name a pipeline or a target.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf(`%q is no name; use 1 to %d letters, digits, "_" and "-"`, name, maxNameLength)
	}
	return nil
}

// Validate checks all that can be checked without resolving a reference.
func Validate(pipelines []Pipeline, clustered bool) error {
	if err := checkLimits(pipelines); err != nil {
		return err
	}
	for i, p := range pipelines {
		if err := CheckName(p.Name); err != nil {
			return fmt.Errorf("pipeline: %w", err)
		}
		if slices.ContainsFunc(pipelines[:i], func(other Pipeline) bool { return strings.EqualFold(other.Name, p.Name) }) {
			return fmt.Errorf("two pipelines are called %s; give each its own name", p.Name)
		}
		if err := p.validate(clustered); err != nil {
			return fmt.Errorf("pipeline %s: %w", p.Name, err)
		}
	}
	return nil
}

func (p Pipeline) validate(clustered bool) error {
	if err := p.Source.validate(); err != nil {
		return fmt.Errorf("source: %w", err)
	}
	if len(p.Targets) == 0 {
		return errors.New(`it has no target; list at least one under "targets"`)
	}
	if p.Retain < 0 {
		return errors.New(`retain is negative; write it like "24h"`)
	}
	if p.Verify != (Schedule{}) && (p.Verify.Every < time.Second || p.Verify.Rate < 0) {
		return errors.New(`verify needs an "every" of a second or more, like "24h", and no negative rate`)
	}
	p.NameTargets()
	for i, t := range p.Targets {
		if err := t.Validate(clustered); err != nil {
			return fmt.Errorf("target %s: %w", t.Name, err)
		}
		for _, other := range p.Targets[:i] {
			if other.Name == t.Name {
				return fmt.Errorf("two targets are called %s; give each its own name", t.Name)
			}
			if other.URL == t.URL && reflect.DeepEqual(other.Names(), t.Names()) {
				return fmt.Errorf("targets %s and %s are the same; leave one out", other.Name, t.Name)
			}
		}
	}
	return nil
}

var errNoURL = errors.New(`it has no URL; give it a "url"`)

func (s Source) validate() error {
	if s.URL == "" {
		return errNoURL
	}
	if s.ReplicaIdentity != "" && s.ReplicaIdentity != "full" {
		return fmt.Errorf(`replica_identity is %q; write "full", or leave it out`, s.ReplicaIdentity)
	}
	if !startsWithReference(s.URL) {
		driver, err := SourceDriver(s.URL)
		if err != nil {
			return err
		}
		if !driver.HasSlots && s.Slot+s.Publication+s.ReplicaIdentity != "" {
			return fmt.Errorf("slot, publication and replica_identity are for %s; leave them out", sourcesWithSlots())
		}
	}
	return s.Filter().Validate()
}

// Validate checks a named target.
func (t Target) Validate(clustered bool) error {
	switch {
	case t.URL == "":
		return errNoURL
	case t.Existing != "" && t.Existing != applier.Replace && t.Existing != applier.Keep:
		return fmt.Errorf(`existing is %q; write "replace" or "keep"`, t.Existing)
	case t.OnRefusal != "" && t.OnRefusal != Hold && t.OnRefusal != Park:
		return fmt.Errorf(`on_refusal is %q; write "hold" or "park"`, t.OnRefusal)
	case t.OnGap != "" && t.OnGap != Resend && t.OnGap != Report:
		return fmt.Errorf(`on_gap is %q; write "resend" or "report"`, t.OnGap)
	case startsWithReference(t.URL):
		// Its kind is unknown until it is resolved, and then it is checked again.
		return CheckName(t.Name)
	}
	driver, urlErr := TargetDriver(t.URL)
	if urlErr == nil {
		if err := t.suits(driver, clustered); err != nil {
			return err
		}
	}
	if err := CheckName(t.Name); err != nil {
		return err
	}
	return urlErr
}

// suits refuses the settings that a driver doesn't take.
func (t Target) suits(driver applier.Driver, clustered bool) error {
	const events, endpoints = applier.EventSettings, applier.EndpointSettings
	switch {
	case driver.URL.Form == urlkind.File && clustered:
		return fmt.Errorf("a %s target is a file on one machine, which another leader couldn't write; use a %s target, or a single node",
			driver.URL.Title, databaseServers())
	case !driver.Takes.Has(events) && t.OmitSchema:
		return fmt.Errorf("omit_schema is for %s targets; leave it out", targetsTaking(events))
	case !driver.Takes.Has(events) && t.OnGap != "":
		return fmt.Errorf("on_gap is for %s targets, since a database is always copied again; leave it out", targetsTaking(events))
	case !driver.Takes.Has(applier.TableSettings) && t.Database != Database{}:
		return errors.New("existing is for databases; leave it out")
	case !driver.Takes.Has(endpoints) && !reflect.ValueOf(t.Endpoint).IsZero():
		keys := strings.Join(keysOf(reflect.TypeFor[Endpoint]()), ", ")
		return fmt.Errorf("%s are for %s targets; leave them out", keys, targetsTaking(endpoints))
	}
	return nil
}

// Narrowed returns the target with only the settings that its kind takes. It is for flags, which are given to all targets at once.
func (t Target) Narrowed() (Target, error) {
	resolved, err := t.Resolve()
	if err != nil {
		return Target{}, err
	}
	driver, _ := KindOf(resolved.URL).target()
	if !driver.Takes.Has(applier.TableSettings) {
		t.Database = Database{}
	}
	if !driver.Takes.Has(applier.EventSettings) {
		t.OmitSchema = false
		t.OnGap = ""
	}
	if !driver.Takes.Has(applier.EndpointSettings) {
		t.Endpoint = Endpoint{}
	}
	return t, nil
}
