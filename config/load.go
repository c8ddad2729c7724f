package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

// Load reads and checks a configuration file. Relative paths in it start at
// the file's folder. References stay unresolved: see [Node.Resolve].
func Load(path string) (Node, error) {
	node, err := load(path)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", path, err)
	}
	return node, nil
}

func load(path string) (Node, error) {
	content, err := ReadLimited(path)
	if errors.Is(err, ErrLimit) {
		return Node{}, fmt.Errorf(`%w; move some pipelines to other files, and add those with "rowrelay apply"`, err)
	}
	if err != nil {
		return Node{}, fmt.Errorf("%w; give --config the path of a YAML file", err)
	}
	node, err := decodeYAML(content)
	if err != nil {
		return Node{}, err
	}
	folder, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Node{}, err
	}
	node.File = filepath.Join(folder, filepath.Base(path))
	node.tidy(folder)
	return node, Validate(node.Pipelines, len(node.Cluster.Peers) > 0)
}

// ReadLimited reads a file of at most [MaxSize] bytes. Its error leaves the path out.
func ReadLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(content) > MaxSize {
		return nil, fmt.Errorf("the file is too large: %w %s", ErrLimit, humanize.IBytes(MaxSize))
	}
	return content, nil
}
