package registry

import "strings"

// challenge is one scheme of a WWW-Authenticate header, in lower case.
type challenge struct {
	scheme string
	params map[string]string
}

// pickChallenge prefers Bearer to Basic, and knows no other.
func pickChallenge(headers []string) (challenge, bool) {
	offered := parseChallenges(strings.Join(headers, ","))
	for _, scheme := range []string{"bearer", "basic"} {
		for _, c := range offered {
			if c.scheme == scheme {
				return c, true
			}
		}
	}
	return challenge{}, false
}

// parseChallenges reads `Scheme key=value, key="value", Scheme ...`.
// go-containerregistry's parser is internal to it.
func parseChallenges(s string) []challenge {
	var all []challenge
	for {
		s = strings.TrimLeft(s, " \t,")
		if s == "" {
			return all
		}
		end := strings.IndexAny(s+" ", " \t,=")
		word := strings.ToLower(s[:end])
		rest, isParam := strings.CutPrefix(strings.TrimLeft(s[end:], " \t"), "=")
		if !isParam {
			all, s = append(all, challenge{word, map[string]string{}}), rest
			continue
		}
		var value string
		value, s = cutValue(strings.TrimLeft(rest, " \t"))
		if len(all) > 0 {
			all[len(all)-1].params[word] = value
		}
	}
}

func cutValue(s string) (value, rest string) {
	if !strings.HasPrefix(s, `"`) {
		end := strings.IndexAny(s+" ", " \t,")
		return s[:end], s[end:]
	}
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			return b.String(), s[i+1:]
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String(), ""
}
