package http

import (
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const (
	excerptBytes = 400
	// A secret shorter than this is hidden only where it stands as a word, or
	// a query such as v=2 would garble every reply.
	shortSecret = 4
	// A part of the path that is shorter than this is an ordinary word, such as "hooks".
	shortPathPart = 8
)

// secrets are the texts that no error may show, even when a reply echoes them.
type secrets []string

func secretsOf(options Options, address *url.URL, authorization string) secrets {
	inURL, _ := address.User.Password()
	plain := []string{options.Username, options.Password, address.User.Username(), inURL, address.RawQuery}
	for _, value := range options.Headers {
		plain = append(plain, strings.TrimSpace(value))
	}
	_, credentials, _ := strings.Cut(authorization, " ")
	plain = append(plain, strings.TrimSpace(credentials))
	// The path is the credential of many webhooks.
	if address.Path != "/" {
		plain = append(plain, address.Path, address.EscapedPath(), strings.ReplaceAll(address.Path, "/", `\/`))
	}
	for part := range strings.SplitSeq(address.Path, "/") {
		if len(part) >= shortPathPart {
			plain = append(plain, part, url.PathEscape(part))
		}
	}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		value := pair[strings.IndexByte(pair, '=')+1:]
		decoded, _ := url.QueryUnescape(value) // empty if malformed
		plain = append(plain, value, decoded)
	}

	var all secrets
	for _, text := range plain {
		if text != "" {
			quoted, _ := json.Marshal(text) // a string always marshals
			all = append(all, text, string(quoted[1:len(quoted)-1]), url.QueryEscape(text), html.EscapeString(text))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// excerpt returns the start of someone else's text, as one printable line without secrets.
func (s secrets) excerpt(text string) string {
	text = strings.TrimSpace(text)
	var shown strings.Builder
	hiddenTo := 0
	for i := range min(len(text), excerptBytes) {
		// Secrets may overlap each other, and the excerpt's end.
		end := s.endOfMatch(text, i)
		if i >= hiddenTo {
			if end > i {
				shown.WriteString("***")
			} else {
				shown.WriteByte(text[i])
			}
		}
		hiddenTo = max(hiddenTo, end)
	}
	if len(text) > excerptBytes {
		shown.WriteString("...")
	}
	words := strings.FieldsFunc(strings.ToValidUTF8(shown.String(), "?"), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}

// endOfMatch returns where the longest secret that starts at text[start] ends, or start.
func (s secrets) endOfMatch(text string, start int) int {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
	}
	longest := start
	for _, secret := range s {
		end := start + len(secret)
		if !strings.HasPrefix(text[start:], secret) {
			continue
		}
		standsAlone := !inWord(start-1) && !inWord(end)
		if len(secret) >= shortSecret || standsAlone {
			longest = max(longest, end)
		}
	}
	return longest
}
