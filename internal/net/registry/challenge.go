package registry

import (
	"regexp"
	"strings"
)

// challenge is one scheme of a WWW-Authenticate header, in lower case.
type challenge struct {
	scheme string
	params map[string]string
}

var (
	// challengeItem matches one item of `Scheme key=value, key="value", Scheme ...`.
	challengeItem = regexp.MustCompile(`(?s)([^\s,=]+)(\s*=\s*(?:"((?:\\.|[^"\\])*)"?|([^\s,]*)))?`)
	quotedPair    = regexp.MustCompile(`(?s)\\(.)`)
)

// pickChallenge prefers Bearer to Basic, and knows no other.
func pickChallenge(headers []string) (challenge, bool) {
	offered, params := map[string]map[string]string{}, map[string]string{}
	for _, item := range challengeItem.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		word, assignment, quoted, bare := strings.ToLower(item[1]), item[2], item[3], item[4]
		if assignment != "" {
			params[word] = quotedPair.ReplaceAllString(quoted, "$1") + bare
			continue
		}
		params = map[string]string{}
		if offered[word] == nil {
			offered[word] = params
		}
	}
	if params, ok := offered["bearer"]; ok {
		return challenge{"bearer", params}, true
	}
	return challenge{"basic", offered["basic"]}, offered["basic"] != nil
}
