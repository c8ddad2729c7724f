package terminal

import "testing"

func TestPrintableLeavesATerminalNothingToObey(t *testing.T) {
	got := Printable("注文\x1b[2J\r\n\u009b\u202eend")
	if want := `注文\x1b[2J\r \u009b\u202eend`; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
