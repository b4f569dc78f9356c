package fold

// A tool is a program whose output can be folded. To add one, add it to the table
// and add a real run of it to testdata.
type tool struct {
	// commands lists the commands that run the tool. Each is a program's name, which may be
	// a glob, followed by any subcommands.
	commands []string
	// signatures are strings which show that the tool really ran. They are needed if its
	// lines are so generic that another program could print them. If the list is not empty,
	// the tool's patterns are used only on an output that contains one of these strings.
	signatures []string
	rows       []row
}

// A row is the pattern for one type of line that a tool prints, and says how such a line
// is treated.
type row struct {
	kind kind
	role role
	// hint is a substring of every line that the pattern matches. Checking for it first
	// avoids running the regular expression on most lines.
	hint string
	// pattern is a regular expression for the whole line, after colours and trailing spaces
	// are removed. If the line starts or ends a test, its groups capture the test's name.
	pattern string
}

// A role says when a line that would be left out must be kept as context for the lines
// around it. Whatever its role, a line is kept if a line that is indented under it is
// kept.
type role uint8

const (
	// A plain line does not depend on the lines around it.
	plain role = iota
	// A heading line names the step that is running, as in "Compiling foo". It is kept if
	// that step prints a line that matches no pattern, or if the output ends during that
	// step.
	heading
	// A start line announces a test or a step by name, as in "=== RUN TestX". It is treated
	// as a heading, and is also kept if no later line says that the test has finished.
	start
	// A finish line reports the end of a test, as in "--- PASS: TestX". It is kept if the
	// line that announced the test is kept, so that the test does not seem to have hung.
	finish
	// A result line reports the end of a test, like a finish line. It is also kept if the
	// next line matches no pattern, because some tools print a test's messages after its
	// result.
	result
	// A footer line names the test or package that has just run. It is kept if the line
	// before it matches no pattern, to show where that line came from.
	footer
	// A detail line adds to the line before it, for example with a test's duration. It is
	// left out only if that line is left out too.
	detail
	// An outcome line gives the result of the test that the heading directly above it names.
	// It is left out only if that heading is left out too.
	outcome
	// A boundary line, such as a summary, ends the current step. Later lines no longer cause
	// that step's heading to be kept.
	boundary
	// A keepsBlock line starts a failure report or a log message. Every line that is
	// indented under it is kept.
	keepsBlock
	// A keepsRest line starts a tool's report of failures, warnings or captured output. All
	// the output after it is kept.
	keepsRest
)

var table = []tool{
	{
		commands: []string{"go test", "go build", "go install", "go get", "go vet", "go fmt", "go mod download", "go mod tidy", "gotestsum"},
		rows: []row{
			{progress, start, "=== RUN", `=== RUN   (\S+)`},
			{progress, finish, "=== PAUSE", `=== PAUSE (\S+)`},
			{progress, start, "=== CONT", `=== CONT  (\S+)`},
			{progress, heading, "=== NAME", `=== NAME(?:  \S+)?`},
			{passedTest, finish, "--- PASS", `(?:    )*--- PASS: (\S+) \([\d.]+s\)`},
			{passedPackage, footer, "ok  \t", `ok  \t\S+\t(?:\(cached\)|[\d.]+s)`},
			{untestedPackage, plain, "[no test files]", `\?   \t\S+\t\[no test files\]`},
			{progress, heading, "go: ", `go: (?:downloading \S+ v\S+|finding module for package \S+|found \S+ in \S+ v\S+)`},
			{stays, boundary, "\t", `(?:ok  |FAIL)\t.*`},
			{stays, keepsBlock, ".go:", ` +\S+\.go:\d+:.*`},
			{stays, keepsRest, "got:", `got:`}, // This starts the report of a failed Example function.
		},
	},
	{
		commands: []string{"pytest", "py.test"},
		rows: []row{
			{passedTest, result, " PASSED", `\S+\.py::[^\s\[]+(?:\[.*\])? PASSED(?: +\[[ \d/]+%?\])?`},
			{progress, heading, "%]", `\S+\.py \.+ +\[ *\d+%\]`},
			{progress, plain, "%]", `\.+ +\[ *\d+%\]`},
			// With pytest-xdist, a test has a line when it starts and another when it ends.
			{passedTest, finish, "] PASSED ", `\[gw\d+\] \[ *\d+%\] PASSED (\S+\.py::.+)`},
			{progress, start, ".py::", `(\S+\.py::[^\s\[]+(?:\[.*\])?)`},
			{stays, boundary, ".py::", `\S+\.py::.*`},
			{stays, boundary, ".py ", `\S+\.py [.FEsxX]+(?: +\[ *\d+%\])?`},
			{stays, keepsRest, "== ", `=+ (?:FAILURES|ERRORS|PASSES|warnings summary) =+`},
			{stays, keepsRest, "- Captured ", `-+ Captured .* -+`},
			{stays, boundary, "== ", `=+ (?:short test summary info|\d+ \w+.* in [\d.]+.*) =+`},
		},
	},
	{
		commands: []string{"unittest", "test_*.py", "*_test.py", "runtests.py", "manage.py test", "django-admin test", "django test"},
		// Require a sign of a test run, because Django prints the same "Applying" lines when
		// it migrates a real database, and there the user wants to see them.
		signatures: []string{" ... ok", " test database ", "-\nRan "},
		rows: []row{
			{passedTest, plain, " ... ok", `\w+ \([\w.]+\) \.\.\. ok`},
			// A test with a docstring takes two lines.
			{progress, heading, "test", `test\w* \([\w.]+\)`},
			{stays, keepsBlock, " ... ok", `.+ \.\.\. .+ \.\.\. ok`}, // The test printed a message before its "ok".
			{passedTest, outcome, " ... ok", `.+ \.\.\. ok`},
			{progress, plain, "....................", `\.+`},
			{progress, heading, " test database ", `(?:Creating|Cloning|Destroying) test database for alias '\w+'(?: \('.*'\))?\.\.\.`},
			{progress, plain, "  Applying ", `  Applying \w+\.\w+\.\.\. OK`},
			{stays, keepsRest, ": ", `(?:FAIL|ERROR): \w+ \(.*`},
		},
	},
	{
		commands:   []string{"pip install", "pip download", "pip wheel"},
		signatures: []string{".whl", ".tar.gz", "Requirement already satisfied"},
		rows: []row{
			{progress, heading, "Collecting ", `Collecting \S+(?: \(from .*\))?`},
			{progress, plain, "B)", ` *(?:Downloading|Using cached) \S+ \([\d.]+ [kMG]?B\)`},
			{progress, plain, "━", ` +[━╸╺ ]+ [\d.]+/[\d.]+ [kMG]?B .*`},
			// Only the lines about dependencies, which end in "(from ...)", are left out. The
			// line about a package that the user asked for by name is kept.
			{progress, plain, "Requirement already", `Requirement already satisfied: \S+ in \S+ \(from .*\)`},
			{progress, start, ": started", `  ((?:Installing|Getting|Preparing|Building|Checking) .*): started`},
			{progress, finish, "status 'done'", `  ((?:Installing|Getting|Preparing|Building|Checking) .*): finished with status 'done'`},
			{progress, plain, "  Created wheel", `  Created wheel for \S+: filename=.*`},
			{progress, plain, "  Stored in", `  Stored in directory: \S+`},
		},
	},
	{
		commands:   []string{"setup.py", "python -m build", "pyproject-build", "uv build"},
		signatures: []string{"running build", "running egg_info"},
		rows: []row{
			{progress, heading, "running ", `running (?:[bs]dist|build|egg_info|install)\w*`},
			{progress, heading, "copying ", `copying \S+ -> \S+`},
			{progress, heading, "creating ", `creating (?:build(?:/\S+)?|\S+\.egg-info)`},
			{progress, heading, ".egg-info/", `(?:writing|reading) (?:manifest file |[a-z_ -]+ to )?\S+\.egg-info/\S+`},
		},
	},
	{
		commands: []string{"uv pip install", "uv pip sync", "uv sync", "uv add", "uv lock"},
		rows: []row{
			{progress, start, "iB)", `Downloading (\S+) \([\d.]+[KMG]iB\)`},
			{progress, finish, " Downloaded ", ` Downloaded (\S+)`},
			{progress, start, "   Building ", `   Building (\S+==\S+)`},
			{progress, finish, "      Built ", `      Built (\S+==\S+)`},
		},
	},
	{
		commands: []string{"jest"}, signatures: []string{"Test Suites:"},
		rows: []row{
			{passedFile, heading, "PASS ", ` ?PASS +(?:\S+ +)?\S+\.[cm]?[jt]sx?(?: \([\d.]+ ?m?s\))?`},
			{passedTest, plain, "  ✓ ", ` {2,}✓ .+`},
			{stays, boundary, "FAIL ", ` ?FAIL .*`},
			{stays, boundary, "Test Suites:", `Test Suites: .*`},
			{stays, keepsBlock, "  ● ", `  ● .*`},
			{stays, keepsBlock, "  console.", `  console\.\w+`},
		},
	},
	{
		commands: []string{"vitest"},
		rows: []row{
			{passedFile, plain, " ✓ ", ` ✓ (?:\|\S+\| )?\S+\.[cm]?[jt]sx? +\(\d+ tests?\)(?: [\d.]+m?s)?`},
			{passedTest, plain, " ✓ ", ` ✓ (?:\|\S+\| )?\S+\.[cm]?[jt]sx? > .+`},
			{stays, keepsRest, "⎯ ", `⎯+ (?:Failed|Unhandled) .*`},
		},
	},
	{
		commands: []string{"node --test", "tsx --test"}, signatures: []string{"duration_ms"},
		rows: []row{
			// These patterns are for Node's TAP reporter. They capture the indentation as part
			// of a test's name, because nested tests may have the same name.
			{progress, start, "# Subtest: ", `( *)# Subtest: (.+)`},
			{stays, keepsBlock, " # ", ` *ok \d+ - .* # (?:SKIP|TODO).*`},
			{passedTest, result, "ok ", `( *)ok \d+ - (.+)`},
			{progress, detail, "  ", ` +(?:---|duration_ms: [\d.]+|type: '(?:test|suite)'|\.\.\.|1\.\.\d+)`},
			{stays, boundary, "1..", `1\.\.\d+`},
			{stays, keepsBlock, "not ok ", ` *not ok \d+ - .*`},
			// These patterns are for Node's spec reporter.
			{passedTest, result, "✔ ", ` *✔ .+ \([\d.]+ms\)`},
			{stays, boundary, " ", ` *[▶﹣] .+|ℹ tests \d+`},
			{stays, keepsBlock, "✖ ", ` *✖ .*`},
		},
	},
	{
		commands: []string{"mocha"}, signatures: []string{" passing"},
		rows: []row{
			{passedTest, footer, "  ", ` {2,}[✔✓] .+`},
			{stays, keepsRest, " failing", `  \d+ failing`},
		},
	},
	{
		commands:   []string{"pnpm install", "pnpm i", "pnpm add", "yarn install", "yarn add"},
		signatures: []string{"Progress: resolved", "] Resolving packages..."},
		rows: []row{
			{progress, plain, "Progress: resolved", `Progress: resolved \d+, reused \d+, downloaded \d+, added \d+`},
			{progress, plain, "++++++++", `\++`},
			{progress, heading, "] ", `\[\d/\d\] (?:Resolving|Fetching|Linking|Building) [a-z ]+\.\.\.`},
		},
	},
	{
		commands: []string{
			"cargo build", "cargo b", "cargo check", "cargo c", "cargo test", "cargo t", "cargo clippy", "cargo doc",
			"cargo install", "cargo fetch", "cargo fmt", "cargo nextest run",
		},
		rows: []row{
			{progress, heading, "ing ", `(?:   Compiling|    Checking| Documenting) \S+ v\d\S*(?: \(\S+\))?`},
			{progress, plain, "Download", `  Downloaded \S+ v\d\S*(?: \(.*\))?| Downloading crates \.\.\.`},
			{passedTest, plain, " ... ok", `test \S+(?: - .+)? \.\.\. ok`},
			{passedTest, heading, " PASS [", ` {8}PASS \[ *[\d.]+s\] .+`},
			{stays, boundary, "s] ", ` +[A-Z]+ \[ *[\d.]+s\] .+`},
			{stays, boundary, "────", `─+`},
			{stays, boundary, "    Finished ", `    Finished .*`},
			{stays, keepsRest, "failures:", `failures:`},
			{stays, keepsRest, " stdout ----", `---- .* stdout ----`},
		},
	},
	{
		commands: []string{"mvn", "mvnw"},
		rows: []row{
			{progress, plain, "Download", `(?:\[INFO\] )?Download(?:ing|ed) from [\w.-]+: \S+(?: \([\d.]+ [kMG]?B(?: at [\d.]+ [kMG]?B/s)?\))?`},
			{progress, plain, "Progress (", `Progress \(\d+\): [\d./ |kMGB]+`},
			{progress, heading, "[INFO] --- ", `\[INFO\] --- \S+ (?:\(\S+\) )?@ \S+ ---`},
			{progress, plain, "[INFO] ", `\[INFO\](?: Nothing to compile - all classes are up to date\.?| Copying \d+ resources?.*| Changes detected - recompiling the module!)`},
			{progress, start, "[INFO] Running ", `\[INFO\] Running ([\w.$]+)`},
			{stays, finish, "[INFO] Tests run: ", `\[INFO\] Tests run: .* --? in ([\w.$]+)`},
			{stays, plain, "[INFO]", `\[INFO\]`},
		},
	},
	{
		commands: []string{"gradle", "gradlew"},
		rows: []row{
			{progress, heading, "> Task :", `> Task :\S+(?: UP-TO-DATE| FROM-CACHE)?`},
			// Only compile and process tasks are left out. A test task with NO-SOURCE has run no
			// tests, which the user needs to see.
			{progress, heading, " NO-SOURCE", `> Task (?::\S+)?:(?:compile|process)\w+ NO-SOURCE`},
			{passedTest, plain, " PASSED", `[\w.$]+ > .+ PASSED`},
			{stays, boundary, "> Task :", `> Task :.*`},
			{stays, boundary, "BUILD SUCCESSFUL", `BUILD SUCCESSFUL in .*`},
			{stays, keepsRest, "FAILURE: Build", `FAILURE: Build .*`},
		},
	},
	{
		commands: []string{
			"apt install", "apt update", "apt upgrade", "apt full-upgrade",
			"apt-get install", "apt-get update", "apt-get upgrade", "apt-get dist-upgrade", "apt-get build-dep",
			"dpkg -i", "dpkg --configure",
		},
		rows: []row{
			{progress, plain, "Get:", `Get:\d+ \S+ .+ \[[\d.,]+ [kMG]?B\]`},
			{progress, plain, "Hit:", `Hit:\d+ \S+ .*Release`},
			{progress, plain, "ing ", `(?:Reading package lists|Building dependency tree|Reading state information)\.\.\.(?: \d+%| Done)?`},
			{progress, plain, "(Reading database", `\(Reading database \.\.\.(?: \d+%| \d+ files and directories currently installed\.\))?`},
			{progress, plain, "Selecting previously", `Selecting previously unselected package \S+\.`},
			{progress, heading, "Preparing to unpack", `Preparing to unpack \S+\.deb \.\.\.`},
			{progress, heading, ") ...", `(?:Unpacking|Setting up|Processing triggers for) \S+ \(\S+\)(?: over \(\S+\))? \.\.\.`},
		},
	},
}

// miseTool describes the lines that mise prints before and after each task. It is used
// with every task runner, since any of them may call mise. Unlike other patterns, these
// include the line's "[task]" label.
var miseTool = tool{
	rows: []row{
		{progress, start, "] $ ", `\[(\S+)\] \$ .*`},
		{progress, finish, "] Finished in ", `\[(\S+)\] Finished in [\d.]+[mµ]?s`},
	},
}
