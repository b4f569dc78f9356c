package agentconf

import (
	"slices"

	"github.com/tidwall/gjson"
)

// hasManagedSettings reports whether a file of Claude Code's sets anything but our own hooks.
func hasManagedSettings(file File) bool {
	if text, err := Claude.Remove(file.Path, file.Text(), nil); err == nil {
		file.Content = []byte(text)
	}
	settings, _ := file.Settings() // Add has already refused a file that does not parse.
	return holdsValue("", settings)
}

// holdsValue reports whether the setting at a path, such as ".permissions.deny", holds
// anything but nulls, empty objects and invalid values. Claude Code treats a file that
// holds only those as if it did not exist.
func holdsValue(path string, value gjson.Result) bool {
	if isDiscarded(path, value) {
		return false
	}
	if value.IsObject() {
		return slices.ContainsFunc(members(value), func(m member) bool { return holdsValue(path+"."+m.key, m.value) })
	}
	return value.Type != gjson.Null
}

// isDiscarded reports whether Claude Code discards a setting's value as invalid. Only the
// common settings are checked. The rest count as kept, because Claude Code keeps unknown
// settings and even some invalid restrictions.
func isDiscarded(path string, value gjson.Result) bool {
	isString := func(v gjson.Result) bool { return v.Type == gjson.String }
	switch path {
	case ".permissions", ".env", ".sandbox", ".statusLine", ".enabledPlugins", ".hooks":
		return !value.IsObject()
	case ".permissions.allow", ".permissions.ask", ".permissions.deny", ".permissions.additionalDirectories", ".companyAnnouncements":
		items := value.Array()
		return !value.IsArray() || len(items) > 0 && !slices.ContainsFunc(items, isString)
	case ".model", ".apiKeyHelper", ".outputStyle", ".language", ".forceLoginMethod", ".permissions.disableBypassPermissionsMode":
		return !isString(value)
	case ".includeCoAuthoredBy", ".alwaysThinkingEnabled", ".disableAllHooks":
		return !value.IsBool()
	case ".cleanupPeriodDays":
		return value.Type != gjson.Number
	case ".permissions.defaultMode":
		return !slices.Contains([]string{"acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan"}, value.Str)
	}
	return false
}
