package connect

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"rowrelay/internal/property"
)

func get(path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	new(API).Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func TestAPluginHasItsOwnEnginesProperties(t *testing.T) {
	for class, want := range map[string]struct{ port, own string }{
		"PostgresConnector": {"5432", "database.dbname"},
		"MySql":             {"3306", "database.include.list"},
	} {
		var definitions []definition
		if err := json.Unmarshal(get("/connector-plugins/"+class+"/config/").Body.Bytes(), &definitions); err != nil {
			t.Fatal(err)
		}
		if port := definitions[4]; port.Name != "database.port" || *port.Default != want.port || port.Order != 5 {
			t.Errorf("%s has the port %+v", class, port)
		}
		if own := definitions[7]; own.Name != want.own {
			t.Errorf("the first of %s's own properties is %s", class, own.Name)
		}
	}
	if code := get("/connector-plugins/Oracle/config").Code; code != http.StatusNotFound {
		t.Errorf("an unknown class gives %d", code)
	}
}

func TestAFormGainsThePropertiesThatHaveProblems(t *testing.T) {
	defined := []property.Definition{property.Optional("a", "INT", "1", ""), property.Mandatory("b", "")}
	problems := property.Problems{{Name: "c", Message: "first"}, {Name: "c", Message: "second"}}
	fields := fillForm(defined, map[string]string{"c": " x "}, problems)
	if len(fields) != 3 || *fields[0].Value.Value != "1" || fields[1].Value.Value != nil {
		t.Fatalf("got %+v", fields)
	}
	if added := fields[2].Value; *added.Value != "x" || !slices.Equal(added.Errors, []string{"first", "second"}) {
		t.Errorf("the added field is %+v", added)
	}
}
