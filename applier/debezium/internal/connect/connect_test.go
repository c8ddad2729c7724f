package connect

import "testing"

func TestSerializers(t *testing.T) {
	row := Datum{Schema: Struct("row", 0, Required("int32", "id"), Optional("string", "note")), JSON: []byte(`{"id":1,"note":null}`)}
	for _, c := range []struct {
		with   Serializer
		datum  Datum
		want   string
		isNull bool
	}{
		{JSON{}, Text("a"), `{"schema":{"type":"string","optional":false},"payload":"a"}`, false},
		{JSON{OmitSchema: true}, row, `{"id":1,"note":null}`, false},
		{JSON{OmitSchema: true}, Datum{Schema: row.Schema}, `null`, false},
		{String{}, row, `Struct{id=1}`, false},
		{SimpleHeader{}, Text("a"), `a`, false},
		{SimpleHeader{}, row, `{"id":1,"note":null}`, false},
		// The key of a table that has none.
		{JSON{}, Datum{}, ``, true},
		{String{}, Datum{}, ``, true},
		{SimpleHeader{}, Datum{}, ``, true},
	} {
		got, err := c.with.Append(nil, "topic", c.datum)
		if string(got) != c.want || err != nil || c.with.IsNull(c.datum) != c.isNull {
			t.Errorf("%#v gives %s, %v for %s; want %s", c.with, got, err, c.datum.JSON, c.want)
		}
	}
}

func TestSchemaThatCantBeWrittenIsAnError(t *testing.T) {
	broken := Datum{Schema: &Schema{Type: "int32", Default: []byte("{")}, JSON: []byte("1")}
	if got, err := (JSON{}).Append(nil, "topic", broken); err == nil {
		t.Errorf("got %s", got)
	}
}

func TestSharedSchemaHasItsOwnText(t *testing.T) {
	if want, err := textSchema.Bare().text(); err != nil || textSchema.written != want {
		t.Errorf("it has %s, want %s, %v", textSchema.written, want, err)
	}
}
