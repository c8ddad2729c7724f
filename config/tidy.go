package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// tidy makes the paths in a file's settings absolute from its folder, and tidies its pipelines.
func (n *Node) tidy(folder string) {
	rootReferences(folder, &n.Listen, &n.Token, &n.Kafka.Username, &n.Kafka.Password)
	rootReferences(folder, &n.Cluster.Node, &n.Cluster.Listen, &n.Cluster.Secret, &n.Cluster.PreviousSecret)
	for i := range n.Kafka.Brokers {
		rootReferences(folder, &n.Kafka.Brokers[i])
	}
	n.Cluster.Peers = withRootedReferences(folder, n.Cluster.Peers)

	for _, path := range []*string{&n.DataDir, &n.Kafka.CAFile, &n.TLS.CertFile, &n.TLS.KeyFile} {
		*path = rooted(folder, *path)
	}
	n.AllowedFolders = n.AllowedFolders.items()
	for i, allowed := range n.AllowedFolders {
		n.AllowedFolders[i] = rooted(folder, allowed)
	}
	for i := range n.Pipelines {
		n.Pipelines[i].Tidy(folder)
	}
}

// Tidy trims stray spaces, makes paths absolute from a folder, and names the pipeline if it has no name.
func (p *Pipeline) Tidy(folder string) {
	p.Source.URL = strings.TrimSpace(p.Source.URL)
	p.Name = cmp.Or(strings.TrimSpace(p.Name), NameFor(p.Source.URL))
	rootReferences(folder, &p.Source.URL)
	for i := range p.Targets {
		p.Targets[i].tidy(folder)
	}
}

func (t *Target) tidy(folder string) {
	t.Name = strings.TrimSpace(t.Name)
	t.URL = strings.TrimSpace(t.URL)
	t.CAFile = rooted(folder, t.CAFile)
	rootReferences(folder, &t.URL, &t.Username, &t.Password, &t.BearerToken)
	t.Headers = withRootedReferences(folder, t.Headers)
	if scheme, path, isFile := cutFile(t.URL); isFile {
		t.URL = scheme + ":" + rooted(folder, path)
	}
}

// NameTargets calls the targets that have no name by their kind: http, http-2 and so on, around the names that are taken.
func (p *Pipeline) NameTargets() {
	p.Targets = slices.Clone(p.Targets)
	taken := map[string]bool{}
	for _, t := range p.Targets {
		taken[t.Name] = true
	}
	for i, t := range p.Targets {
		if t.Name != "" {
			continue
		}
		kind := cmp.Or(string(KindOf(t.URL)), "target")
		name := kind
		for number := 2; taken[name]; number++ {
			name = fmt.Sprintf("%s-%d", kind, number)
		}
		taken[name] = true
		p.Targets[i].Name = name
	}
}

// rooted makes a path absolute, unless it is empty or starts with a reference.
func rooted(folder, path string) string {
	rootReferences(folder, &path)
	path = strings.TrimSpace(path)
	if path == "" || filepath.IsAbs(path) || startsWithReference(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// rootReferences makes the paths in ${file:PATH} absolute, so that they hold wherever the node or a command is run.
func rootReferences(folder string, texts ...*string) {
	for _, text := range texts {
		*text = reference.ReplaceAllStringFunc(*text, func(found string) string {
			path, isFile := strings.CutPrefix(found[:len(found)-1], "${file:")
			if !isFile || filepath.IsAbs(path) {
				return found
			}
			return "${file:" + filepath.Join(folder, path) + "}"
		})
	}
}

func withRootedReferences(folder string, texts map[string]string) map[string]string {
	texts = maps.Clone(texts)
	for key, text := range texts {
		rootReferences(folder, &text)
		texts[key] = text
	}
	return texts
}
