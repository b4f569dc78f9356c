//go:build e2e

package faithful_test

import (
	"math/rand/v2"
	"strings"

	"github.com/rtk-inject/rtk-inject/internal/hook/faithful"
)

const oddFolders = "odd odd/names odd/dot odd/dot/ends. odd/folder-link odd/missing"

var (
	oddFiles = each("odd/%", "latin1.txt blob.bin nul.txt crlf.txt colour.txt bom.txt open.txt colons.txt empty.txt wide.txt "+
		"late.txt large.txt x:1:y.txt file-link dangling missing names")
	oddRepos = each("-C repos/%", "clean mode rename binary latin1 crlf newline emptied deleted link dashes names merging "+
		"rebasing picking detached messages unborn configured external missing")
)

// awkward holds each row's commands on content that rtk may get wrong.
var awkward = map[string][]string{
	"cat":  each("cat %", oddFiles...),
	"head": each("head -2 %", oddFiles...),
	"tail": each("tail -n 2 %", oddFiles...),
	"wc":   each("wc %", "odd/blob.bin odd/open.txt odd/x:1:y.txt odd/missing odd/names odd/empty.txt"),
	"ls": append(each("ls %", oddFolders, "odd/folder-link/ many"),
		each("ls -la %", oddFolders, "odd/noise odd/dangling . many/.. ~/b/shop/src")...),
	"du": each("du -a %", "odd odd/a odd/missing"),
	"grep": append(each("grep -n x %", oddFiles...),
		each("grep -r x %", "odd odd/a repos/clean odd/*.txt src/{sums,routes}.py")...),
	"grep-pipe": append(each("cat % | grep x", oddFiles...), each("git % diff | grep -v x", oddRepos[:6]...)...),
	"rg":        append(each("rg -n x %", oddFiles...), each("rg x %", "odd odd/a")...),
	"jq": {
		"jq -r '.[].note // empty' data/orders.json", "jq . a.txt", "jq -e .absent package.json", "jq empty package.json",
		"jq -c . data/orders.json", `jq -r '"\u001b[1mx"' package.json`,
	},
	"git-status": each("git % status", oddRepos...),
	"git-log":    append(each("git % log -9", oddRepos[12:]...), "git -C repos/messages log -9 --oneline", "git log -3 absent"),
	"git-diff": append(each("git % diff HEAD", oddRepos...),
		"git -C repos/merging diff", "git diff absent", "git diff long main", "git diff a.txt ../../a/shop/README.md"),
	"git-show": append(each("git show %", "HEAD v1 HEAD~3 HEAD:a.txt HEAD:src absent"),
		each("git -C repos/messages show HEAD~%", "0 1 2 3 4")...),
	"pip-list": {"pip list 2>/dev/null"},
}

// each puts the words of some lists into a form. A word of oddRepos stays whole.
func each(form string, lists ...string) (commands []string) {
	for _, list := range lists {
		words := strings.Fields(list)
		if strings.HasPrefix(list, "-C ") {
			words = []string{list}
		}
		for _, word := range words {
			commands = append(commands, strings.Replace(form, "%", word, 1))
		}
	}
	return commands
}

// operands holds what generated commands work on: for each row, output that is
// long enough for rtk to cut, and output that is not.
var operands = map[string][]string{
	"head": {"logs/shop.log"}, "tail": {"logs/shop.log"}, "wc": {"README.md"},
	"ls": {"", "many", "src", "a.txt"}, "du": {"many", "src docs"},
	"grep":       {"ERROR logs/shop.log src/sums.py", "request src/routes.py README.md", "x a.txt docs/*"},
	"grep-pipe":  {"ERROR", "'took 9'"},
	"rg":         {"ERROR logs/shop.log", "request src", "total"},
	"jq":         {". data/orders.json", ".name package.json"},
	"git-status": {""}, "git-log": {"", "NEWS"}, "git-diff": {"", "src"}, "git-show": {"long"},
}

// values holds one for each flag that takes one.
var values = map[string]string{
	"-e": "route", "-g": "'*.py'", "--glob": "'!*.md'", "-t": "py", "--type": "py", "-C": ".",
	"--include": "'*.py'", "--exclude": "'*.md'", "--exclude-dir": "docs",
	"--author": "dev", "--grep": "side", "--since": "2019-01-01",
}

// A variant is a generated command, and the row's flags that are in it.
type variant struct {
	command string
	flags   []string
}

// variants spells each flag of a row alone, both joined to its value and not, and
// then n combinations.
func variants(row faithful.Row, random *rand.Rand, n int) (all []variant) {
	flags := strings.Fields(string(row.Global + " " + row.Flags))
	for _, flag := range flags {
		all = append(all, spell(row, random, false, flag))
		if strings.ContainsAny(flag, "=#") {
			all = append(all, spell(row, random, true, flag))
		}
	}
	for range min(n, len(flags)*len(flags)/2) {
		random.Shuffle(len(flags), func(i, j int) { flags[i], flags[j] = flags[j], flags[i] })
		all = append(all, spell(row, random, random.IntN(2) == 0, flags[:min(len(flags), 2+random.IntN(4))]...))
	}
	return all
}

// spell makes a command with the flags. With joined, it clusters the letters too.
func spell(row faithful.Row, random *rand.Rand, joined bool, flags ...string) variant {
	program, subcommand, _ := strings.Cut(row.Command, " ")
	var global, own []string
	last, needs := "", row.Needs != ""
	for _, flag := range flags {
		name := strings.TrimRight(flag, "=#")
		text, value := name, values[name]
		if strings.HasSuffix(flag, "#") {
			value, needs = []string{"2", "3", "12", "60"}[random.IntN(4)], false
		}
		switch {
		case flag == "--":
			last = flag
			continue
		case name == flag && joined && len(flag) == 2 && len(own) > 0 && isCluster(own[len(own)-1]):
			own[len(own)-1] += flag[1:]
			continue
		case name == flag:
		case name == "-", joined && len(name) == 2:
			text += value
		case joined:
			text += "=" + value
		default:
			text += " " + value
		}
		if strings.Contains(" "+string(row.Global)+" ", " "+flag+" ") {
			global = append(global, text)
		} else {
			own = append(own, text)
		}
	}
	if needs {
		own = append(own, "-14")
	}
	if row.Piped {
		program = "cat logs/shop.log | " + program
	}
	choices := operands[row.Name]
	rest := choices[random.IntN(len(choices))]
	if row.Query && strings.Contains(strings.Join(flags, " "), "-e=") { // the flag gives the pattern
		_, rest, _ = strings.Cut(strings.Replace(rest, "'took 9'", "", 1), " ")
	}
	words := []string{program, strings.Join(global, " "), subcommand, strings.Join(own, " "), last, rest}
	return variant{strings.Join(strings.Fields(strings.Join(words, " ")), " "), append([]string(nil), flags...)}
}

// isCluster reports whether a word is flags of one letter that take no value.
func isCluster(word string) bool {
	return !strings.HasPrefix(word, "--") && !strings.ContainsAny(word, " '.0123456789egtu")
}
