package text

import "strings"

// HideLogin replaces the user name and password in one URL or image reference
// with "***". The user name goes too, because some servers take a token there.
// A password may hold any character, so the login ends at the last "@" that does
// not begin a digest.
func HideLogin(s string) string {
	at := strings.LastIndex(s, "@")
	if at >= 0 && digestSuffix().MatchString(s[at:]) {
		at = strings.LastIndex(s[:at], "@")
	}
	if at < 0 {
		return s
	}
	scheme := urlScheme().FindString(s[:at])
	login := s[len(scheme):at]
	if first, _, _ := strings.Cut(login, "/"); first != login && hostOrPath().MatchString(first) {
		return s // the "@" is in a path, as in example.com/pkg@1.0 or oci:./a@b
	}
	return scheme + "***" + s[at:]
}

// HideLogins applies HideLogin to each word of a message that has the form
// USER:PASSWORD@HOST, with or without a scheme, or SCHEME://TOKEN@HOST for HTTP.
func HideLogins(message string) string {
	if !strings.Contains(message, "@") {
		return message
	}
	return wordWithLogin().ReplaceAllStringFunc(message, func(word string) string {
		if localImage().MatchString(word) {
			return word
		}
		return HideLogin(word)
	})
}

var (
	digestSuffix  = Pattern(`^@sha\d*(:[[:alnum:]]*)?([^[:alnum:]./@-][^/@]*)?$`)
	urlScheme     = Pattern(`^[[:alpha:]][[:alnum:]+.-]*://`)
	hostOrPath    = Pattern(`^([^:@]*|\[.*\]|([^:@]*[.\]]|localhost)[^:@]*:\d+|(oci|oci-archive|docker-archive):.*)$`)
	localImage    = Pattern(`^(oci|oci-archive|docker-archive):|^ssh://[^:]*@`)
	wordWithLogin = Pattern(`(?:(?i:https?|docker)://|[\w.%+$@-]+:(?://|[^\s/]))\S*@[[:alnum:]\[]\S*`)
)
