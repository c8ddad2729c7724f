package connect

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"rowrelay/config/connector"
	"rowrelay/internal/property"
)

const masked = "********"

// A reference to a provider shows no secret, and tools compare it.
var onlyReference = regexp.MustCompile(`^\$\{[^}]*\}$`)

func isHidden(name, value string) bool {
	return connector.IsSecret(name) && value != "" && !onlyReference.MatchString(value)
}

// shown returns properties for a reply, with their secrets masked.
func (a *API) shown(properties map[string]string) map[string]string {
	shown := maps.Clone(properties)
	for name, value := range shown {
		if !a.ShowPasswords && isHidden(name, value) {
			shown[name] = masked
		}
	}
	return shown
}

// changes are properties as a client sends them, where nil takes one away.
type changes map[string]*scalar

// merge returns base with the changes. A masked value stands for the stored one.
// The problems are the secrets that the caller hasn't written out, and that would go to a new recipient.
func (c changes) merge(base, stored map[string]string) (merged map[string]string, problems property.Problems) {
	merged = map[string]string{}
	maps.Copy(merged, base)
	for name, value := range c {
		old, known := stored[name]
		switch {
		case value == nil:
			delete(merged, name)
		case *value == masked && known:
			merged[name] = old
		default:
			merged[name] = string(*value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		isWritten := c[name] != nil && *c[name] != masked
		if isWritten || !isHidden(name, stored[name]) {
			continue
		}
		before, names := connector.Recipient(name, stored)
		after, _ := connector.Recipient(name, merged)
		if !slices.Equal(before, after) {
			message := fmt.Sprintf("the stored value isn't kept through a change of %s; send the value itself", names)
			problems = append(problems, property.Problem{Name: name, Message: message})
		}
	}
	return merged, problems
}
