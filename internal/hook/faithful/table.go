package faithful

// A Row is a shape of command whose rewrite is shown to be faithful. Every row
// only reads, so a guard may run its command once more.
type Row struct {
	Name   string
	Reason string // why the rewrite is faithful
	// Command is the program and its subcommand. Global flags go between them.
	Command string
	Global  Flags
	Flags   Flags
	// Needs lists flags of which the command must have one.
	Needs Flags
	// Last lists flags that must end a cluster: rtk does not see them earlier in one.
	Last Flags
	// LeastCount is the smallest count that the command may have.
	LeastCount int
	// Query means that the first operand is a pattern or filter, unless -e gives it.
	Query bool
	// Least and Most bound the other operands. A glob counts as any number.
	Least, Most int
	// Piped means that the command reads a pipe from another row's command.
	// No row's command may write to a pipe: rtk's cuts would feed the next program.
	Piped bool
	// Becomes is the rewrite that was tested, where FILE is the operand and COUNT
	// the number of lines. Empty means the command with "rtk" before it.
	Becomes string
	// Guard is nil if the rewrite is faithful on any content.
	Guard *Guard
}

// Flags is a list with spaces. A flag that ends in = takes a value, and one that
// ends in # a count, of which a command may have one. -# is a bare count, as in -3.
type Flags string

// Any is a Row's Most when there is no limit.
const Any = 1 << 30

const (
	gitFlags  Flags = "-C= --no-pager"
	lineFlags Flags = "-# -n# --lines#"
	logCounts Flags = "-# -n# --max-count#"
	grepFlags Flags = "-E -F -P -i -v -w -x -n -e= --extended-regexp --fixed-strings --ignore-case --invert-match " +
		"--word-regexp --line-number"
)

// Table holds every shape that the faithful policy lets rtk rewrite. The test in
// e2e/faithful runs each row, and each of its flags, against the real rtk.
var Table = []Row{
	{
		Name: "cat", Reason: "text comes through byte for byte",
		Command: "cat", Least: 1, Most: 1, Becomes: "rtk read FILE", Guard: &textFiles,
	},
	{
		Name: "head", Reason: "the lines come through byte for byte",
		Command: "head", Flags: lineFlags, Least: 1, Most: 1, Becomes: "rtk read FILE --head-lines COUNT",
	},
	{
		Name: "tail", Reason: "the lines come through byte for byte",
		Command: "tail", Flags: lineFlags, Needs: lineFlags, Least: 1, Most: 1, Becomes: "rtk read FILE --tail-lines COUNT",
	},
	{
		Name: "wc", Reason: "the counts are the same",
		Command: "wc", Flags: "-l", Least: 1, Most: 1,
	},
	{
		Name: "ls", Reason: "each name is listed, or counted in a notice",
		Command: "ls", Flags: "-l -a -A -lh -lah -lha -alh", Most: 1, Guard: &plainNames, // rtk takes a lone -h for itself
	},
	{
		Name: "du", Reason: "each line is kept, or counted in a notice",
		Command: "du", Flags: "-a -h -k -c -d# --max-depth#", Most: Any, Guard: &textOutput,
	},
	{
		Name: "grep", Reason: "each match is shown, or counted in a notice",
		Command: "grep", Query: true, Least: 1, Most: Any, Guard: &grepMatches,
		Flags: grepFlags + " -r -R -H -I -s -m# --recursive --include= --exclude= --exclude-dir= --",
	},
	{
		Name: "grep-pipe", Reason: "the matches come through as they are, and a notice ends them at 200",
		Command: "grep", Flags: grepFlags, Query: true, Piped: true, Guard: &grepMatches,
	},
	{
		Name: "rg", Reason: "each match is shown, or counted in a notice",
		Command: "rg", Query: true, Most: Any, Guard: &rgMatches, Last: "-n -H",
		Flags: "-F -i -S -v -w -x -n -H -e= -g= -t= -m# --fixed-strings --ignore-case --smart-case --line-number " +
			"--hidden --no-ignore --no-heading --glob= --type= --",
	},
	{
		Name: "jq", Reason: "each line is kept, or counted in a notice",
		Command: "jq", Flags: "-r -c -S -s -e", Query: true, Least: 1, Most: Any, Guard: &noBlankLines,
	},
	{
		Name: "git-status", Reason: "each path keeps its state, and the branch and any merge or rebase are named",
		Command: "git status", Global: gitFlags,
	},
	{ // A lone commit is asked for to be read whole, and rtk would drop its sign-offs.
		Name: "git-log", Reason: "with a count, the same commits are listed, merges too",
		Command: "git log", Global: gitFlags, Needs: logCounts, LeastCount: 2, Most: Any,
		Flags: logCounts + " --oneline --all --reverse --merges --no-merges --first-parent --author= --grep= --since= --",
	},
	{
		Name: "git-diff", Reason: "each changed line is shown, or a notice says that some are cut",
		Command: "git diff", Global: gitFlags, Flags: "--cached --staged -U0 --", Most: Any, Guard: &plainDiff,
	},
	{
		Name: "git-show", Reason: "the commit is named, and its diff is treated as by git-diff",
		Command: "git show", Global: gitFlags, Most: 1, Guard: &plainCommit,
	},
	{
		Name: "pip-list", Reason: "each package keeps its version",
		Command: "pip list", Guard: &twoColumns,
	},
}

// diffLine matches the lines of a diff that rtk keeps or has no need to. It drops
// those on modes, renames, deletions, binary files and last newlines, and an empty
// file (the blob e69de29) would look like a missing one.
const diffLine = `[-+ @]|index |new file mode 100644|diff --git a\/([^ ]*) b\/\2$`

// oddMatch finds a match that rtk would drop, or whose path it would shorten.
const oddMatch = `/[Bb]inary file|^[^:]{51,}:/=`

var (
	textOutput = Guard{}
	textFiles  = Guard{Unless: "-p", look: holdsText}
	rgMatches  = Guard{Unless: "-p", look: holdsText, Find: oddMatch}
	// The flag is grep's default. Busybox refuses it, as it does those that rtk adds.
	grepMatches  = Guard{Unless: "-p", look: holdsText, Find: oddMatch, With: "--binary-files=binary"}
	plainNames   = Guard{Unless: "-h", look: hasPlainNames, With: "-lb", Find: `/^[bc]|\\|[^ .]\.+$/=`}
	noBlankLines = Guard{Unless: "-p", Find: `/^[[:blank:]]*$/=`}
	twoColumns   = Guard{Find: `/^[^ ]+ +[^ ]+ *$/!=`}
	plainDiff    = Guard{Find: `/e69de29/=;/^(` + diffLine + `)/!=`}
	plainCommit  = Guard{Find: `/e69de29|^    $/=;/^(` + diffLine + `|commit |Author: |Date: |$)/!=`} // rtk drops a body
)
