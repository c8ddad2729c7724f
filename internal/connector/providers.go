package connector

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
)

// provided is a reference to one of Kafka's configuration providers: its name, any path, and a key.
var provided = regexp.MustCompile(`\$\{(\w+):(?:([^}]*):)?([^}:]+)\}`)

// resolveProviders leaves a reference that it can't resolve as it is.
func resolveProviders(properties map[string]string) map[string]string {
	resolved := maps.Clone(properties)
	for name, value := range resolved {
		resolved[name] = provided.ReplaceAllStringFunc(value, func(reference string) string {
			parts := provided.FindStringSubmatch(reference)
			if text, found := provide(parts[1], parts[2], parts[3]); found {
				return text
			}
			return reference
		})
	}
	return resolved
}

func provide(provider, path, key string) (text string, found bool) {
	switch provider {
	case "env":
		return os.LookupEnv(key)
	case "file":
		values, err := loadProperties(path)
		text, found = values[key]
		return text, found && err == nil
	case "directory", "dir":
		content, err := os.ReadFile(filepath.Join(path, key))
		return string(content), err == nil
	}
	return "", false
}
