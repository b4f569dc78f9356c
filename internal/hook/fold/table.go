package fold

// A tool is a program whose output can be folded. To add one, add it to the table
// and add a real run of it to testdata.
type tool struct {
	// commands start the tool. Each is a program, which may be a glob, and any subcommands.
	commands []string
	// signatures are for a tool whose lines are so plain that another program could
	// print them. If there are any, the rows apply only to an output that contains one.
	signatures []string
	rows       []row
}

// A row describes one shape of line.
type row struct {
	kind kind
	role role
	// hint is text that every matching line contains. It spares other lines the pattern.
	hint string
	// pattern matches the whole line, without colours and trailing spaces. For the
	// roles start, finish and result, its groups capture the name of the test.
	pattern string
}

// A role says how a line relates to those around it. Whatever its role, a line
// stays if a line that is indented under it stays.
type role uint8

const (
	// A plain line has no tie to other lines.
	plain role = iota
	// A heading names what is running. It stays if a line that no row knows comes
	// before the next heading, finish or boundary, or if the output ends there.
	heading
	// A start is a heading that also stays unless a finish of the same name follows.
	start
	// A finish stays if its start does.
	finish
	// A result is a finish that also stays if a line that no row knows comes next,
	// because the tool prints a test's late messages there.
	result
	// A footer names what has just run. It stays after a line that no row knows.
	footer
	// A detail completes the line before it, and matches only if that one is left out.
	detail
	// An outcome is a detail that matches only directly after a heading.
	outcome
	// A boundary belongs to no heading, and ends the current one.
	boundary
	// After a quotesBlock line, all lines that are indented under it stay.
	quotesBlock
	// After a quotesRest line, all the rest of the output stays.
	quotesRest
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
			{stays, quotesBlock, ".go:", ` +\S+\.go:\d+:.*`},
			{stays, quotesRest, "got:", `got:`}, // a failed example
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
			{stays, quotesRest, "== ", `=+ (?:FAILURES|ERRORS|PASSES|warnings summary) =+`},
			{stays, quotesRest, "- Captured ", `-+ Captured .* -+`},
			{stays, boundary, "== ", `=+ (?:short test summary info|\d+ \w+.* in [\d.]+.*) =+`},
		},
	},
	{
		commands: []string{"unittest", "test_*.py", "*_test.py", "runtests.py", "manage.py test", "django-admin test", "django test"},
		// Django also lists migrations when it applies them to a real database, and then they are the answer.
		signatures: []string{" ... ok", " test database ", "-\nRan "},
		rows: []row{
			{passedTest, plain, " ... ok", `\w+ \([\w.]+\) \.\.\. ok`},
			// A test with a docstring takes two lines.
			{progress, heading, "test", `test\w* \([\w.]+\)`},
			{stays, quotesBlock, " ... ok", `.+ \.\.\. .+ \.\.\. ok`}, // the test printed a message
			{passedTest, outcome, " ... ok", `.+ \.\.\. ok`},
			{progress, plain, "....................", `\.+`},
			{progress, heading, " test database ", `(?:Creating|Cloning|Destroying) test database for alias '\w+'(?: \('.*'\))?\.\.\.`},
			{progress, plain, "  Applying ", `  Applying \w+\.\w+\.\.\. OK`},
			{stays, quotesRest, ": ", `(?:FAIL|ERROR): \w+ \(.*`},
		},
	},
	{
		commands:   []string{"pip install", "pip download", "pip wheel"},
		signatures: []string{".whl", ".tar.gz", "Requirement already satisfied"},
		rows: []row{
			{progress, heading, "Collecting ", `Collecting \S+(?: \(from .*\))?`},
			{progress, plain, "B)", ` *(?:Downloading|Using cached) \S+ \([\d.]+ [kMG]?B\)`},
			{progress, plain, "━", ` +[━╸╺ ]+ [\d.]+/[\d.]+ [kMG]?B .*`},
			// A package that was asked for by name has no "(from", and its line is the answer.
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
			{stays, quotesBlock, "  ● ", `  ● .*`},
			{stays, quotesBlock, "  console.", `  console\.\w+`},
		},
	},
	{
		commands: []string{"vitest"},
		rows: []row{
			{passedFile, plain, " ✓ ", ` ✓ (?:\|\S+\| )?\S+\.[cm]?[jt]sx? +\(\d+ tests?\)(?: [\d.]+m?s)?`},
			{passedTest, plain, " ✓ ", ` ✓ (?:\|\S+\| )?\S+\.[cm]?[jt]sx? > .+`},
			{stays, quotesRest, "⎯ ", `⎯+ (?:Failed|Unhandled) .*`},
		},
	},
	{
		commands: []string{"node --test", "tsx --test"}, signatures: []string{"duration_ms"},
		rows: []row{
			// These rows are for the TAP reporter, whose tests of one name differ in indentation.
			{progress, start, "# Subtest: ", `( *)# Subtest: (.+)`},
			{stays, quotesBlock, " # ", ` *ok \d+ - .* # (?:SKIP|TODO).*`},
			{passedTest, result, "ok ", `( *)ok \d+ - (.+)`},
			{progress, detail, "  ", ` +(?:---|duration_ms: [\d.]+|type: '(?:test|suite)'|\.\.\.|1\.\.\d+)`},
			{stays, boundary, "1..", `1\.\.\d+`},
			{stays, quotesBlock, "not ok ", ` *not ok \d+ - .*`},
			// These rows are for the spec reporter.
			{passedTest, result, "✔ ", ` *✔ .+ \([\d.]+ms\)`},
			{stays, boundary, " ", ` *[▶﹣] .+|ℹ tests \d+`},
			{stays, quotesBlock, "✖ ", ` *✖ .*`},
		},
	},
	{
		commands: []string{"mocha"}, signatures: []string{" passing"},
		rows: []row{
			{passedTest, footer, "  ", ` {2,}[✔✓] .+`},
			{stays, quotesRest, " failing", `  \d+ failing`},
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
			{stays, quotesRest, "failures:", `failures:`},
			{stays, quotesRest, " stdout ----", `---- .* stdout ----`},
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
			// A test task without sources has run no tests, so its line stays.
			{progress, heading, " NO-SOURCE", `> Task (?::\S+)?:(?:compile|process)\w+ NO-SOURCE`},
			{passedTest, plain, " PASSED", `[\w.$]+ > .+ PASSED`},
			{stays, boundary, "> Task :", `> Task :.*`},
			{stays, boundary, "BUILD SUCCESSFUL", `BUILD SUCCESSFUL in .*`},
			{stays, quotesRest, "FAILURE: Build", `FAILURE: Build .*`},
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

// miseLines are the lines that mise prints around each task. They apply behind any
// task runner, and match a line together with its label.
var miseLines = tool{
	rows: []row{
		{progress, start, "] $ ", `\[(\S+)\] \$ .*`},
		{progress, finish, "] Finished in ", `\[(\S+)\] Finished in [\d.]+[mµ]?s`},
	},
}
