// Package terminal writes for people: log lines, and a live display below them.
package terminal

import (
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/term"
)

// Printable puts text on one line, and spells out what a terminal would obey
// rather than show. Names and values come from other people's databases.
func Printable(text string) string {
	var line strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			line.WriteByte(' ')
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			line.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			line.WriteRune(r)
		}
	}
	return line.String()
}

// Screen keeps a few live lines below those that scroll by.
type Screen struct {
	file  *os.File
	level slog.Level
	// structured, if set, gets all lines, for a program to read.
	structured *slog.Logger
	mu         sync.Mutex
	live       []string
}

// NewScreen returns a screen on a file, which need not be a terminal.
func NewScreen(file *os.File, asJSON bool, level slog.Level) *Screen {
	if asJSON {
		return &Screen{structured: slog.New(slog.NewJSONHandler(file, &slog.HandlerOptions{Level: level}))}
	}
	return &Screen{file: file, level: level}
}

// IsTerminal reports whether live lines can be shown.
func (s *Screen) IsTerminal() bool {
	return s.structured == nil && term.IsTerminal(int(s.file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Println adds a line above the live ones, which stays.
func (s *Screen) Println(line string) {
	if s.structured != nil {
		s.structured.Info(line)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw(Printable(line)+"\n", s.live)
}

// Show replaces the live lines.
func (s *Screen) Show(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw("", lines)
}

// draw turns wrapping off for live lines, so that each takes one row and can be erased.
func (s *Screen) draw(lasting string, live []string) {
	var out strings.Builder
	if len(s.live) > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", len(s.live))
	}
	out.WriteString(lasting)
	for _, line := range live {
		fmt.Fprintf(&out, "\x1b[?7l%s\x1b[?7h\n", Printable(line))
	}
	s.live = live
	_, _ = s.file.WriteString(out.String()) // there is nowhere else to report it
}
