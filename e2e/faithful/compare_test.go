//go:build e2e

package faithful_test

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// compare says how a rewrite's outcome betrays the original's, or returns "".
func compare(command string, original, rewrite outcome) string {
	switch {
	case original.exit != rewrite.exit:
		return fmt.Sprintf("it exits %d, not %d", rewrite.exit, original.exit)
	case original.stderr != "" && rewrite.stderr == "":
		return "a message on stderr is lost"
	case original.stdout == rewrite.stdout:
		return ""
	case strings.HasSuffix(original.stdout, "\n") && !strings.HasSuffix(rewrite.stdout, "\n"):
		return "its last line is left open"
	}
	read := readerOf(command)
	if read == nil {
		return "its output differs"
	}
	output, notices := cutNotices(rewrite.stdout)
	missing := read(lines(original.stdout), false)
	for _, shown := range read(output, true) {
		i := slices.Index(missing, shown)
		if i < 0 {
			i = slices.IndexFunc(missing, func(result string) bool { return abbreviates(shown, result) })
		}
		if i < 0 {
			return fmt.Sprintf("it makes up the result %q", shown)
		}
		missing = slices.Delete(missing, i, i+1)
	}
	if len(missing) > notices {
		return fmt.Sprintf("%d results are missing, and notices own up to %d: %.300q", len(missing), notices, missing)
	}
	return ""
}

var (
	counted = regexp.MustCompile(`^\.\.\. \((\d+) (?:more|filtered|lines truncated)\)$|^\.\.\. \((\d+) more, (\d+) filtered\)$|` +
		`^  \+(\d+) more in |^\+\d+ more files \[\+(\d+) hidden`)
	uncounted = regexp.MustCompile(`^ *\.\.\. \((more changes|\d+ (addition|deletion).*) truncated\)$|` +
		`^\[rtk\] output capped at 200 results$`)
	remark = regexp.MustCompile(`^\[(\+\d+ hidden|full output|full diff): rtk .*\]$`)
)

// cutNotices takes rtk's notices out, and sums the results that they say are hidden.
func cutNotices(output string) (rest []string, hidden int) {
	for _, line := range lines(output) {
		switch counts := counted.FindStringSubmatch(line); {
		case counts != nil:
			for _, count := range counts[1:] {
				n, _ := strconv.Atoi(count) // a group that did not match counts 0
				hidden += n
			}
		case uncounted.MatchString(line):
			hidden += 1 << 20
		case !remark.MatchString(line):
			rest = append(rest, line)
		}
	}
	return rest, hidden
}

// abbreviates reports whether shown is result with "..." for each part that is cut.
func abbreviates(shown, result string) bool {
	if !strings.Contains(shown, "...") {
		return false
	}
	ok, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, ".*")+"$", result)
	return ok
}

func lines(output string) []string {
	if output == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, "\n"), "\n")
}

// A reader lists the results in a program's output, or in rtk's wording of it.
type reader func(output []string, fromRTK bool) []string

// readerOf goes by the last command of a list. Without a reader, every byte counts.
func readerOf(command string) reader {
	command = strings.ReplaceAll(command, "2>&1", "")
	words := strings.Fields(command[strings.LastIndexAny(command, ";&")+1:])
	if _, last, piped := strings.Cut(command, " | "); piped && strings.HasPrefix(last, "grep ") {
		return wholeLines
	} else if piped {
		return nil
	}
	for _, word := range words {
		if read := readers[word]; read != nil {
			return read
		}
	}
	return nil
}

var readers = map[string]reader{
	"wc": counts, "ls": names, "du": wholeLines, "jq": wholeLines, "grep": matches, "rg": matches,
	"status": states, "log": commits, "diff": changes, "show": changes, "list": packages,
}

// extract gives a result for each line that matches.
func extract(output []string, pattern, template string) (results []string) {
	re := regexp.MustCompile(pattern)
	for _, line := range output {
		if at := re.FindStringSubmatchIndex(line); at != nil {
			results = append(results, string(re.ExpandString(nil, template, line, at)))
		}
	}
	return results
}

func wholeLines(output []string, _ bool) []string {
	if len(output) == 1 && output[0] == "" { // rtk's wording of nothing
		return nil
	}
	return output
}

func counts(output []string, _ bool) []string {
	if len(output) > 1 {
		return extract(output, `(\d+) +(\S+)$`, "$1 $2")
	}
	numbers := regexp.MustCompile(`^(?:\s*\d+[LWB]?\b)+`).FindString(strings.Join(output, ""))
	return []string{strings.Join(strings.FieldsFunc(numbers, func(r rune) bool { return r < '0' || r > '9' }), " ")}
}

func packages(output []string, _ bool) []string {
	return extract(output, `^ *(\S+) +\(?(\d[^ )]*)\)? *$`, "$1 $2")
}

var (
	longEntry = regexp.MustCompile(`^([-dlp])(\S{9})\S* +\d+ \S+ +\S+ +(\S+) \w{3} +\d+ +[\d:]+ (.*)$`)
	noEntry   = regexp.MustCompile(`^(\.\.?|total [\d.]+K? *|\(empty\))$`)
	rtkEntry  = regexp.MustCompile(`^(?:(\d{3})  )?(.*?)(?:/|  (\d+)B|  [\d.]+[KM])$`)
)

// names gives each entry's name, and from a long listing its mode, link and small size.
func names(output []string, fromRTK bool) (results []string) {
	for _, line := range output {
		name, details := line, ""
		if m := longEntry.FindStringSubmatch(line); m != nil {
			mode := 0
			for _, letter := range m[2] {
				mode = mode<<1 | min(int(letter-'-'), 1)
			}
			if size, err := strconv.Atoi(m[3]); m[1] == "d" || err != nil || size >= 1024 {
				m[3] = ""
			}
			name, details = m[4], fmt.Sprintf(" %o %s", mode, m[3])
		} else if m := rtkEntry.FindStringSubmatch(line); fromRTK && m != nil && m[1] != "" {
			name, details = m[2], " "+m[1]+" "+m[3]
		} else if fromRTK && m != nil {
			name, _, _ = strings.Cut(m[2], " -> ")
		}
		if !noEntry.MatchString(name) {
			results = append(results, name+details)
		}
	}
	return results
}

var (
	matchHeading = regexp.MustCompile(`^\d+ matches in \d+ files:$`)
	indentation  = regexp.MustCompile(`(^|:)[ \t]+|[ \t]+$`)
)

func matches(output []string, fromRTK bool) (results []string) {
	if fromRTK && len(output) > 1 && matchHeading.MatchString(output[0]) {
		output = output[2:]
	}
	for _, line := range output {
		results = append(results, indentation.ReplaceAllString(line, "$1"))
	}
	return results
}

// colour matches what git adds where it is set to, which is no result.
var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

var statusLetters = map[string]string{
	"modified": "M", "new file": "A", "deleted": "D", "renamed": "R", "typechange": "T", "both modified": "U",
}

// states gives the branch, what is under way, and each path with its state. Of a
// path it takes the last name, since rtk's paths start at the repository's top.
func states(output []string, _ bool) (results []string) {
	add := func(section, letter, file string) {
		results = append(results, section+" "+letter+" "+path.Base(strings.Trim(file, `"`)))
	}
	section := ""
	output = lines(colour.ReplaceAllString(strings.Join(output, "\n"), ""))
	for _, line := range output {
		if m := regexp.MustCompile(`^([ MADRTU?])([ MADRTU?]) (\S.*)$`).FindStringSubmatch(line); m != nil {
			switch m[1] {
			case "?":
				add("Untracked files:", "", m[3])
			case "U":
				add("Unmerged paths:", "U", m[3])
			default:
				for i, section := range []string{"Changes to be committed:", "Changes not staged for commit:"} {
					if m[i+1] != " " {
						add(section, m[i+1], m[3])
					}
				}
			}
		} else if entry, ok := strings.CutPrefix(line, "\t"); !ok && strings.HasSuffix(line, ":") {
			section = line
		} else if state, file, stated := strings.Cut(entry, ":  "); ok && stated {
			add(section, statusLetters[state], strings.TrimSpace(file))
		} else if ok {
			add(section, "", entry)
		}
	}
	results = append(results, extract(output, `^(?:On branch |\* (?:No commits yet on )?)([a-z]+)$|(detached at \w+)`, "$1$2")...)
	const operation = `^(?:You have un)?(merg)|(rebas|cherry-pick)(?:e|ing)? (?:in progress|commit)`
	underWay := extract(output, operation, "$1$2")
	return append(results, underWay[:min(1, len(underWay))]...)
}

// commits gives each commit's place, hash and subject.
func commits(output []string, _ bool) (results []string) {
	text := regexp.MustCompile(`(?m)^commit (\w{7})\w+\n(?:\w+: .*\n)+(?:\n    (.*))?`).
		ReplaceAllString(colour.ReplaceAllString(strings.Join(output, "\n"), "")+"\n", "$1 $2\n")
	for i, commit := range extract(lines(text), `^([0-9a-f]{7}) (.*?)(?: \([^()]* ago\) <dev>)?$`, "$1 $2") {
		results = append(results, fmt.Sprint(i, " ", commit))
	}
	return results
}

// changes gives the commits, and for each file every line of its diff that says
// something: a hunk's place, a change, a mode, a rename, a deletion.
func changes(output []string, fromRTK bool) []string {
	results, file, inHunk := commits(output, fromRTK), "", false
	if body := extract(output, `^    (\S.*)`, "$1"); !fromRTK && len(results) > 0 && slices.Contains(output, "    ") {
		results = append(results, body[1:]...)
	}
	wordless := regexp.MustCompile(`^( |$|index |new file mode 100644|commit |Merge:|Author:|Date:|Changes:|[0-9a-f]{7} )`)
	for i, line := range output {
		switch {
		case strings.HasPrefix(line, "diff --git "):
			file, inHunk = line[strings.LastIndex(line, " b/")+3:], false
		case wordless.MatchString(line), !inHunk && (strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")):
		case fromRTK && i > 0 && output[i-1] == "" && !strings.ContainsAny(line[:1], "+-@"):
			file = line
		default:
			inHunk = inHunk || strings.HasPrefix(line, "@@")
			results = append(results, file+": "+line)
		}
	}
	return results
}
