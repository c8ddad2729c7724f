package docs

import (
	"reflect"
	"strings"
	"testing"
)

func TestAPageIsReadAsGitHubShowsIt(t *testing.T) {
	page := parse(strings.Join([]string{
		"# Raft's `log[]`",
		"## Keys",
		"```sh",
		"# a comment",
		"```",
		"### Keys",
		"| Key | Meaning |",
		"|---|---|",
		"| `a` | See [`b`](b.md#c), not `[d](e)`. |",
		"## Flags",
	}, "\n"))
	expect := func(what string, got, want any) {
		t.Helper()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	var anchors []string
	for _, section := range page[1:] {
		anchors = append(anchors, section.Anchor)
	}
	expect("anchors", anchors, []string{"rafts-log", "keys", "keys-1", "flags"})
	expect("subsections", page.Below("keys"), Page{*page.Find("keys-1")})
	rows := page.Find("keys-1").Rows()
	expect("rows", rows, [][]string{{"`a`", "See [`b`](b.md#c), not `[d](e)`."}})
	expect("links", Links(rows[0][1]), []string{"b.md#c"})
	expect("code", Code(rows[0][1]), []string{"b", "[d](e)"})
}
