// Package docs holds the documentation against the code. Its tests check every link, and the keys and variables
// of docs/reference.md. The test of that page's flags is in cmd/rowrelay, which has the command tree.
//
// The package itself reads as much of Markdown as those tests need.
package docs

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// Section is a heading, and the lines up to the next one. Blocks of code are left out.
type Section struct {
	Heading string
	// Level is 1 for the page's title. It is 0 for any lines before that.
	Level int
	// Anchor is what a link to the heading has after its "#".
	Anchor string
	Lines  []string
}

// Page is the sections of a Markdown file, in order.
type Page []Section

var (
	heading     = regexp.MustCompile(`^(#+) +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
)

// Read reads a Markdown file.
func Read(path string) (Page, error) {
	text, err := os.ReadFile(path)
	return parse(string(text)), err
}

func parse(text string) Page {
	page := Page{{}}
	inCode := false
	for line := range strings.SplitSeq(text, "\n") {
		isFence := strings.HasPrefix(strings.TrimSpace(line), "```")
		if isFence {
			inCode = !inCode
		}
		if isFence || inCode {
			continue
		}
		if parts := heading.FindStringSubmatch(line); parts != nil {
			page = append(page, Section{Heading: parts[2], Level: len(parts[1]), Anchor: page.newAnchor(parts[2])})
			continue
		}
		last := &page[len(page)-1]
		last.Lines = append(last.Lines, line)
	}
	return page
}

// newAnchor follows GitHub, which numbers the anchor of a repeated heading.
func (p Page) newAnchor(heading string) string {
	plain := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := plain
	for n := 1; p.Find(anchor) != nil; n++ {
		anchor = fmt.Sprintf("%s-%d", plain, n)
	}
	return anchor
}

// Find returns the section that has an anchor, or nil.
func (p Page) Find(anchor string) *Section {
	for i := range p {
		if p[i].Anchor == anchor {
			return &p[i]
		}
	}
	return nil
}

// Below returns the subsections of the section that has an anchor.
func (p Page) Below(anchor string) Page {
	for i, parent := range p {
		if parent.Anchor != anchor {
			continue
		}
		end := i + 1
		for end < len(p) && p[end].Level > parent.Level {
			end++
		}
		return p[i+1 : end]
	}
	return nil
}

// Rows returns the cells of the table rows that start with code, as the rows about a key, a flag or a variable do.
func (s Section) Rows() [][]string {
	var rows [][]string
	for _, line := range s.Lines {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.Trim(line, "|"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		rows = append(rows, cells)
	}
	return rows
}

// Links returns where the links and images in a line lead.
func Links(line string) []string {
	var destinations []string
	for _, parts := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
		destinations = append(destinations, parts[1])
	}
	return destinations
}

// Code returns the spans of code in a text, without their backticks.
func Code(text string) []string {
	spans := codeSpan.FindAllString(text, -1)
	for i := range spans {
		spans[i] = strings.Trim(spans[i], "`")
	}
	return spans
}
