package docs

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"rowrelay/config"
)

const reference = root + "/docs/reference.md"

func TestTheReferenceHasExactlyTheKeysOfTheFile(t *testing.T) {
	actual := map[string]string{}
	addKeys(actual, "", reflect.TypeFor[config.Node]())
	documented := documentedKeys(t)
	for key, actualType := range actual {
		documentedType, found := documented[key]
		if !found {
			t.Errorf("the reference lacks the key %s", key)
		} else if documentedType != actualType {
			t.Errorf("the reference gives %s the type %q, but it is %q", key, documentedType, actualType)
		}
	}
	for key := range documented {
		if _, found := actual[key]; !found {
			t.Errorf("the reference has the key %s, which doesn't exist", key)
		}
	}
}

// documentedKeys returns each key's type by its path. A heading in backticks is the path of the keys below it.
func documentedKeys(t *testing.T) map[string]string {
	types := map[string]string{}
	for _, section := range read(t, reference).Below("keys") {
		prefix := ""
		if path := Code(section.Heading); len(path) > 0 {
			prefix = path[0] + "."
		}
		for _, row := range section.Rows() {
			key := prefix + Code(row[0])[0]
			if len(row) != 4 || row[2] == "" || row[3] == "" {
				t.Fatalf("the row of %s needs a type, a default and a meaning", key)
			}
			types[key] = row[1]
		}
	}
	return types
}

// addKeys adds the type of each key in a struct and below it, by its path.
func addKeys(types map[string]string, prefix string, section reflect.Type) {
	for field := range section.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if !field.IsExported() || name == "-" {
			continue
		}
		if options == "inline" {
			addKeys(types, prefix, field.Type)
			continue
		}
		key := prefix + name
		types[key] = typeName(field.Type)
		switch types[key] {
		case "section":
			addKeys(types, key+".", field.Type)
		case "sections":
			addKeys(types, key+"[].", field.Type.Elem())
		}
	}
}

// typeName returns what the reference calls a type.
func typeName(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case t == reflect.TypeFor[config.Size]():
		return "size"
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem())
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return "sections"
	}
	names := map[reflect.Kind]string{
		reflect.String: "text", reflect.Int: "integer", reflect.Bool: "boolean",
		reflect.Slice: "list", reflect.Map: "map", reflect.Struct: "section",
	}
	return names[t.Kind()]
}

// readsVariable finds a variable that is read by name, and any string that is the name of one of rowrelay's own.
var readsVariable = regexp.MustCompile(`(?:Getenv|LookupEnv)\("(\w+)"\)|"(ROWRELAY_\w+)"`)

func TestTheReferenceHasExactlyTheVariablesThatAreRead(t *testing.T) {
	section := read(t, reference).Find("read-by-rowrelay")
	if section == nil {
		t.Fatal("the reference has no table of variables")
	}
	source := productSource(t)
	var documented []string
	for _, row := range section.Rows() {
		pattern := Code(row[0])[0]
		documented = append(documented, pattern)
		quoted := strings.TrimSuffix(`"`+pattern+`"`, `*"`)
		if !strings.Contains(source, quoted) {
			t.Errorf("the reference has the variable %s, which nothing reads", pattern)
		}
	}
	for _, parts := range readsVariable.FindAllStringSubmatch(source, -1) {
		name := parts[1] + parts[2]
		covers := func(pattern string) bool {
			prefix, isWildcard := strings.CutSuffix(pattern, "*")
			return pattern == name || isWildcard && strings.HasPrefix(name, prefix)
		}
		if !slices.ContainsFunc(documented, covers) {
			t.Errorf("the reference lacks the variable %s", name)
		}
	}
}

// productSource returns the text of all Go files but tests and their helpers.
func productSource(t *testing.T) string {
	var source strings.Builder
	for _, path := range filesIn(t, ".go") {
		if strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, root+"/test/") || strings.HasPrefix(path, root+"/testenv/") {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		source.Write(text)
	}
	return source.String()
}
