package connector

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"rowrelay/config"
	"rowrelay/internal/property"
)

// providerKind is one of Kafka's configuration providers.
type providerKind int

const (
	envProvider providerKind = iota + 1
	fileProvider
	directoryProvider
)

// providerKinds are by the last word of the class, and by the names that need no class.
var providerKinds = map[string]providerKind{
	"EnvVarConfigProvider":    envProvider,
	"FileConfigProvider":      fileProvider,
	"DirectoryConfigProvider": directoryProvider,

	"env":       envProvider,
	"file":      fileProvider,
	"directory": directoryProvider,
	"dir":       directoryProvider,
}

// provide returns the value of ${provider:path:key}.
func provide(allowance *config.Allowance, provider, path, key string) (string, error) {
	kind, allowance, err := workerProvider(provider, allowance)
	if err != nil {
		return "", err
	}
	if kind == envProvider {
		return allowance.Getenv(key)
	}
	if kind == directoryProvider {
		// The path isn't cleaned, so that the allowance sees any "..".
		content, err := allowance.ReadFile(path + "/" + key)
		return string(content), err
	}
	content, err := allowance.ReadFile(path)
	if err != nil {
		return "", err
	}
	values, _ := parseProperties(content) // the parser's error would quote the file
	value, found := values[key]
	if !found {
		return "", fmt.Errorf("%s is no file of properties with the key %s; put it there, on every node", path, key)
	}
	return value, nil
}

// workerProvider returns a provider's kind. If the worker's config.providers lists it, the allowance grows by what Connect would allow.
// As in Debezium's image, the worker's properties are the CONNECT_* variables. A connector's own config.providers counts for nothing.
func workerProvider(name string, allowance *config.Allowance) (providerKind, *config.Allowance, error) {
	setting := func(key string) string {
		return strings.TrimSpace(os.Getenv(variableOf("connect.config.providers." + name + "." + key)))
	}
	isListed := slices.Contains(property.Items(os.Getenv("CONNECT_CONFIG_PROVIDERS")), name)
	lastWord := name
	if class := setting("class"); isListed && class != "" {
		lastWord = class[strings.LastIndexByte(class, '.')+1:]
	}
	kind, known := providerKinds[lastWord]
	if !known {
		return 0, nil, errors.New("this node has no such provider; env, file and directory are supported")
	}
	if !isListed {
		return kind, allowance, nil
	}
	if kind != envProvider {
		folders := property.Items(setting("param.allowed.paths"))
		if len(folders) == 0 {
			folders = []string{"/"}
		}
		return kind, allowance.WithFolders(folders), nil
	}
	variables, err := regexp.Compile(`^(?:` + cmp.Or(setting("param.allowlist.pattern"), ".*") + `)$`)
	if err != nil {
		return 0, nil, errors.New("the provider's allowlist.pattern is no expression that RE2 reads; correct it, and restart the node")
	}
	return kind, allowance.WithVariables(variables), nil
}
