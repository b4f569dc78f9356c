package rootfs

import (
	"bytes"
	"regexp"
	"strings"
)

// accountRow matches a line of a passwd or group file.
var accountRow = regexp.MustCompile(`(?m)^[^:\n]+:[^:\n]*:\d+:(\d+(:[^:\n]*){3}|[^:\n]*)$`)

func isAccountsName(name string) bool { return name == "passwd" || name == "group" }

// startsWithAccount reports whether the first line of a file, after any comments, looks like a
// line of /etc/passwd or /etc/group. The name alone is not enough, because in Nix images those
// paths link to files with other names. It runs on every small file in a layer, so it counts
// colons before it tries the regular expression.
func startsWithAccount(head []byte) bool {
	for line := range bytes.Lines(head) {
		if line[0] != '#' && line[0] != '\n' {
			colons := bytes.Count(line, []byte(":"))
			return (colons == 3 || colons == 6) && accountRow.Match(line)
		}
	}
	return false
}

// redactAccounts strips a passwd or group file down to what is needed to resolve an image's
// USER: each line's name and ID, and a user's group ID or a group's members. It drops
// passwords, personal details, home folders, shells, comments and any other text.
func redactAccounts(table string) string {
	isNumber := func(s string) bool { return strings.Trim(s, "-0123456789") == "" }
	var kept strings.Builder
	for line := range strings.Lines(table) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") || !isNumber(fields[2]) {
			continue
		}
		last := ""
		if len(fields) == 4 || len(fields) > 4 && isNumber(fields[3]) {
			last = fields[3]
		}
		kept.WriteString(fields[0] + "::" + fields[2] + ":" + last + "\n")
	}
	return strings.ToValidUTF8(kept.String(), "\uFFFD")
}
