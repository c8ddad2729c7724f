package docs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

// filesIn returns the repository's files whose names end in a suffix.
func filesIn(t *testing.T, suffix string) []string {
	t.Helper()
	var paths []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no %s files: %v", suffix, err)
	}
	return paths
}

func read(t *testing.T, path string) Page {
	t.Helper()
	page, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func linksIn(page Page) []string {
	var links []string
	for _, section := range page {
		for _, line := range section.Lines {
			links = append(links, Links(line)...)
		}
	}
	return links
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, path := range filesIn(t, ".md") {
		for _, link := range linksIn(read(t, path)) {
			if strings.Contains(link, "://") {
				continue
			}
			if err := follow(path, link); err != nil {
				t.Errorf("%s links to %s: %v", path, link, err)
			}
		}
	}
}

func follow(from, link string) error {
	file, anchor, hasAnchor := strings.Cut(link, "#")
	path := from
	if file != "" {
		path = filepath.Join(filepath.Dir(from), file)
	}
	if !hasAnchor {
		_, err := os.Stat(path)
		return err
	}
	page, err := Read(path)
	if err != nil {
		return err
	}
	if page.Find(anchor) == nil {
		return errors.New("no heading has that anchor")
	}
	return nil
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := filepath.Join(root, "README.md")
	linked := map[string]bool{}
	for _, link := range linksIn(read(t, readme)) {
		linked[filepath.Join(root, link)] = true
	}
	for _, path := range filesIn(t, ".md") {
		isPage := filepath.Dir(path) == root || strings.HasPrefix(path, filepath.Join(root, "docs"))
		if isPage && path != readme && !linked[path] {
			t.Errorf("the README's table of pages has no link to %s", path)
		}
	}
}
