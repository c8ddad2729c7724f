package config

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"rowrelay/internal/fault"
	"rowrelay/internal/trust"
)

// ErrNotAllowed is in the chain of the error about a variable or a file that an [Allowance] doesn't cover.
var ErrNotAllowed = errors.New("isn't allowed in settings that came over the API")

// Allowance has the variables and files that a node opens for settings that came over the API.
// A nil one allows all, and is for the node's own settings.
type Allowance struct {
	variables []func(name string) bool
	folders   []string
	// private are the paths of the node's own secrets, which stay out of reach, whatever is allowed around them.
	private   []string
	own       *ownRoutes
	clustered bool
}

// Allowance returns what settings from the API may use on a node, whose own settings are resolved.
func (n Node) Allowance() *Allowance {
	a := &Allowance{folders: n.AllowedFolders, own: newOwnRoutes(n), clustered: len(n.Cluster.Peers) > 0}
	a.private = slices.DeleteFunc([]string{n.DataDir, n.File, n.TLS.KeyFile, "/proc"}, func(path string) bool { return path == "" })
	for _, pattern := range n.AllowedVariables {
		a.variables = append(a.variables, func(name string) bool {
			matches, _ := path.Match(pattern, name) // the pattern was validated
			return matches
		})
	}
	return a
}

// WithVariables returns an allowance that also has the variables whose names match.
func (a *Allowance) WithVariables(names *regexp.Regexp) *Allowance {
	if a == nil {
		return nil
	}
	wider := *a
	wider.variables = append(slices.Clone(a.variables), names.MatchString)
	return &wider
}

// WithFolders returns an allowance that has more folders.
func (a *Allowance) WithFolders(folders []string) *Allowance {
	if a == nil {
		return nil
	}
	wider := *a
	wider.folders = slices.Concat(a.folders, folders)
	return &wider
}

func notAllowed(what, cure string) error {
	return fault.Setup(fmt.Errorf("%s %w", what, ErrNotAllowed), cure)
}

// orInEveryFile adds the other cure that a cluster has: one node's file doesn't speak for the others.
func (a *Allowance) orInEveryFile(cure string) string {
	if !a.clustered {
		return cure
	}
	return "if the pipeline is from a node's file, make the same edit in every node's file; or " + cure
}

// Getenv returns a variable's value.
func (a *Allowance) Getenv(name string) (string, error) {
	if err := a.checkVariable(name); err != nil {
		return "", err
	}
	value, set := os.LookupEnv(name)
	if !set {
		return "", fault.Setup(fmt.Errorf("the environment variable %s is not set", name), "set it for rowrelay, on every node")
	}
	return value, nil
}

func (a *Allowance) checkVariable(name string) error {
	if a == nil {
		return nil
	}
	if name == "ROWRELAY_TOKEN" || name == "ROWRELAY_SECRET" {
		return notAllowed("the variable "+name, "give the pipeline a secret of its own")
	}
	for _, allows := range a.variables {
		if allows(name) {
			return nil
		}
	}
	return notAllowed("the variable "+name, a.orInEveryFile(allowVariable))
}

const (
	allowVariable = "add it to allowed_variables, or to ROWRELAY_ALLOWED_VARIABLES, and restart each node"
	allowFolder   = "add its folder to allowed_folders, or to ROWRELAY_ALLOWED_FOLDERS, and restart each node"
)

// ReadFile returns a file's content. The refusal of a file doesn't tell whether it exists.
func (a *Allowance) ReadFile(path string) ([]byte, error) {
	if !a.covers(path) {
		return nil, notAllowed("the file "+path, a.orInEveryFile(allowFolder))
	}
	content, err := ReadLimited(path)
	if err != nil {
		return nil, fault.Setup(fmt.Errorf("read %s: %w", path, err), "put the secret in that file, on every node")
	}
	return content, nil
}

// covers reports whether a path leads into an allowed folder, once all links are followed.
func (a *Allowance) covers(path string) bool {
	return a == nil || isInside(path, a.folders) && !isInside(path, a.private)
}

func isInside(path string, folders []string) bool {
	actual, known := actualPath(path)
	return known && slices.ContainsFunc(folders, func(folder string) bool {
		root, known := actualPath(filepath.Clean(folder))
		below, err := filepath.Rel(root, actual)
		return known && err == nil && filepath.IsLocal(below)
	})
}

// actualPath follows the links in a path, whose last parts need not exist. It gives up on "..",
// which after a link means one thing to the system and another to package filepath.
func actualPath(path string) (actual string, known bool) {
	absolute, err := filepath.Abs(path)
	if err != nil || len(path) > maxURLSize || slices.Contains(strings.Split(path, "/"), "..") {
		return "", false
	}
	existing := absolute
	missing := ""
	for existing != "/" {
		if _, err := os.Lstat(existing); err == nil {
			break
		}
		missing = filepath.Join(filepath.Base(existing), missing)
		existing = filepath.Dir(existing)
	}
	actual, err = filepath.EvalSymlinks(existing)
	return filepath.Join(actual, missing), err == nil
}

// checkAuthority admits a file of certificates from anywhere: they are public, and are only used to verify a server.
func (a *Allowance) checkAuthority(setting, path string) error {
	if path == "" || a.covers(path) {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		content, _ := ReadLimited(path) // a file that can't be read has no certificate
		if trust.HoldsCertificate(content) {
			return nil
		}
	}
	return notAllowed("in "+setting+", anything but a readable file of certificates", "name the authority's PEM file, on every node")
}

// checkNewFile admits as a target a new file with a database's name. One that exists could be read through verify, or be overwritten.
func (a *Allowance) checkNewFile(url string) error {
	_, path, isFile := cutFile(url)
	if !isFile || a.covers(path) {
		return nil
	}
	_, known := actualPath(path)
	_, err := os.Lstat(filepath.Clean(path))
	kind := urlKindOf(url)
	isDatabase := slices.Contains(slices.Concat(kind.Extensions, kind.OtherExtensions), filepath.Ext(path))
	if known && isDatabase && errors.Is(err, os.ErrNotExist) && !isInside(path, a.private) {
		return nil
	}
	return notAllowed("a "+kind.Title+" file that exists, or whose name doesn't end in "+listOf(kind.Extensions, "or")+",",
		"name a new file, or put the pipeline in the node's own file, or "+allowFolder)
}
