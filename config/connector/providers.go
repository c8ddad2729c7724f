package connector

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"rowrelay/config"
	"rowrelay/internal/property"
)

// provided is a reference to one of Kafka's configuration providers: its name, any path, and a key.
var provided = regexp.MustCompile(`\$\{(\w+):(?:([^}]*):)?([^}:]+)\}`)

// resolution is a connector's properties with their references filled in. A value that a reference brings is never searched for more.
type resolution struct {
	values map[string]string
	// mask is for messages. all also has what they may show of the node's own settings, and is for what is stored.
	mask, all config.Mask
	problems  property.Problems
}

// namesAPlace finds the properties that are no secret, and that cures repeat.
var namesAPlace = regexp.MustCompile(`^(database\.(hostname|port|user|dbname|server\.id|sslrootcert)|(slot|publication)\.name|` +
	`topic\.prefix|signal\.data\.collection|producer\.override\.bootstrap\.servers|\w+\.(in|ex)clude\.list)$`)

func resolve(settings *config.Connector, broker string) resolution {
	r, allowance := resolution{values: maps.Clone(settings.Properties)}, settings.Allowance()
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		written, seen := r.values[name], map[string]string{}
		r.values[name] = provided.ReplaceAllStringFunc(written, func(reference string) string {
			parts := provided.FindStringSubmatch(reference)
			text, err := provide(allowance, parts[1], parts[2], parts[3])
			if err != nil {
				message := fmt.Sprintf("%s can't be resolved: %v", reference, err)
				r.problems = append(r.problems, property.Problem{Name: name, Message: message})
			} else if !isLogin(name) {
				seen[reference] = text
			}
			return text
		})
		r.all.Add(written, seen)
		maps.DeleteFunc(seen, func(_, text string) bool {
			isOpen := namesAPlace.MatchString(name) || name == "sink.http.url" && !config.IsSecretIn(r.values[name], text)
			return allowance == nil && isOpen
		})
		r.mask.Add(written, seen)
		if name == "slot.name" || name == "publication.name" {
			// The second of rowrelay's publications is called after the first.
			r.mask.Add(written+"_inserts", seen)
		}
	}
	// The node's brokers may be on the database's host.
	for _, address := range items(strings.TrimPrefix(config.WithoutCredentials(broker), "kafka://")) {
		if strings.Contains(address, ":") {
			r.mask, r.all = r.mask.Keeping(address), r.all.Keeping(address)
		}
	}
	return r
}

// hide takes the resolved values out of problems. A name may have one too, as that of a transform does.
func (r resolution) hide(err error) error {
	problems, _ := errors.AsType[property.Problems](err)
	for i, problem := range problems {
		if _, written := r.values[problem.Name]; !written {
			problems[i].Name = r.mask.Text(problem.Name)
		}
		problems[i].Message = r.mask.Text(problem.Message)
	}
	return err
}

// Mask hides what the references in a connector's properties stand for, even if they don't read. The broker is as for [Read].
func Mask(settings *config.Connector, broker string) config.Mask {
	return resolve(settings, broker).mask
}

// providerKinds are by the last word of the class, and by the names that need none.
var providerKinds = map[string]string{
	"EnvVarConfigProvider": "env", "FileConfigProvider": "file", "DirectoryConfigProvider": "directory",
	"env": "env", "file": "file", "directory": "directory", "dir": "directory",
}

func provide(allowance *config.Allowance, provider, path, key string) (string, error) {
	kind, allowance, err := workerProvider(provider, allowance)
	if err != nil {
		return "", err
	}
	if kind == "env" {
		return allowance.Getenv(key)
	}
	if kind == "directory" {
		// It isn't cleaned, so that the allowance sees any "..".
		content, err := allowance.ReadFile(path + "/" + key)
		return string(content), err
	}
	content, err := allowance.ReadFile(path)
	if err != nil {
		return "", err
	}
	values, _ := parseProperties(content) // the parser's error would quote the file
	text, found := values[key]
	if !found {
		return "", fmt.Errorf("%s is no file of properties with the key %s; put it there, on every node", path, key)
	}
	return text, nil
}

// workerProvider returns a provider's kind. If the worker's config.providers lists it, the allowance grows by what Connect would allow.
// As in Debezium's image, the worker's properties are the CONNECT_* variables. A connector's own config.providers counts for nothing.
func workerProvider(name string, allowance *config.Allowance) (kind string, _ *config.Allowance, _ error) {
	setting := func(key string) string {
		return strings.TrimSpace(os.Getenv(variableOf("connect.config.providers." + name + "." + key)))
	}
	isListed := slices.Contains(items(os.Getenv("CONNECT_CONFIG_PROVIDERS")), name)
	kind = providerKinds[name]
	if class := setting("class"); isListed && class != "" {
		kind = providerKinds[class[strings.LastIndexByte(class, '.')+1:]]
	}
	switch {
	case kind == "":
		return "", nil, errors.New("this node has no such provider; env, file and directory are supported")
	case !isListed:
		return kind, allowance, nil
	case kind != "env":
		folders := items(setting("param.allowed.paths"))
		if len(folders) == 0 {
			folders = []string{"/"}
		}
		return kind, allowance.With(nil, folders), nil
	}
	pattern := setting("param.allowlist.pattern")
	if pattern == "" {
		pattern = ".*"
	}
	variables, err := regexp.Compile(`^(?:` + pattern + `)$`)
	if err != nil {
		return "", nil, errors.New("the provider's allowlist.pattern is no expression that RE2 reads; correct it, and restart the node")
	}
	return kind, allowance.With(variables, nil), nil
}

func items(list string) []string {
	return property.NewReader(map[string]string{"": list}).List("")
}

// brokerFor leaves the node's own login out of its broker's URL if a confined connector names other brokers.
func brokerFor(r property.Reader, allowance *config.Allowance, broker string) string {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(broker, "kafka://"), "?")
	hosts := address[strings.LastIndexByte(address, '@')+1:]
	named := items(config.Brokers(r.List("producer.override.bootstrap.servers")))
	isForeign := func(host string) bool { return !slices.Contains(items(hosts), host) }
	if allowance == nil || hosts == address || !slices.ContainsFunc(named, isForeign) {
		return broker
	}
	query, _ := url.ParseQuery(rawQuery) // the node wrote it
	query.Del("sasl")
	return "kafka://" + hosts + "?" + query.Encode()
}
