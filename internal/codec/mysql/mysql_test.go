package mysql

import (
	"testing"

	"rowrelay/schema"
)

func TestRawLabelsDecodeToTheLabels(t *testing.T) {
	for _, kind := range []schema.Kind{schema.Enum, schema.Set} {
		of := &schema.Type{Kind: kind, Labels: []string{"a", "b", "c"}}
		for i, raw := range (Codec{}).RawLabels(of) {
			if got := (Codec{}).Show(of, []byte(raw)); got != of.Labels[i] {
				t.Errorf("the %s %s shows as %q, want %q", kind, raw, got, of.Labels[i])
			}
		}
	}
}

func TestUnknownCharsetHasNoDecoder(t *testing.T) {
	if _, err := (Codec{}).TextDecoder(&schema.Type{Kind: schema.Text, Charset: "ebcdic"}); err == nil {
		t.Error("got no error")
	}
}
