package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// A stand-in for `rtk gain`. A history holds a number of commands, each of which
// saved 75 tokens of 100. Like rtk, it writes to the history that it opens.
const standInGain = `[ "$*" = "gain --format json" ] && read -r n <"$RTK_DB_PATH" || exit 9
[ "$n" = junk ] && { echo file is not a database >&2; exit 1; }
[ -e "$RTK_DB_PATH-wal" ] && n=$((n + 1))
echo upgraded >>"$RTK_DB_PATH"
echo "{\"summary\": {\"total_commands\": $n, \"total_input\": ${n}00, \"total_output\": $((n * 25)), \"total_saved\": $((n * 75))}}"`

func TestSavings(t *testing.T) {
	const history, boxes = ".local/share/rtk/history.db", ".hermes/profiles/box/sandboxes/docker/"
	home := hooktest.NewHome(t)
	home.Program("bin/rtk", standInGain)
	expect(t, home, "savings", 0, "in all 0 0 0 0 (0%)", "Not seen: this machine: rtk has left no history", "not money")

	home.Write(history, "2\n")
	home.Write(".hermes/config.yaml", "terminal: {backend: ssh, ssh_host: far.example}")
	home.Write(".hermes/profiles/box/config.yaml", "terminal: {backend: docker}")
	home.Write(".hermes/profiles/twin/config.yaml", "terminal: {sandbox_dir: "+home.Path(".hermes/profiles/box/sandboxes")+"}")
	home.Write(".hermes/profiles/brief/config.yaml", `
terminal: {backend: docker, container_persistent: false}
plugins: {enabled: [runbox], entries: {rtk-hook: {settings: {backends: all}}}}`)
	home.Write(".hermes/profiles/broken/config.yaml", "a: [")
	home.Write(boxes+"default/home/"+history, "3\n")
	home.Write(boxes+"default/home/"+history+"-wal", "")
	home.Write(boxes+"bad\nname/home/"+history, "junk\n")
	before := home.Files(".")

	expect(t, home, "savings", 0,
		"this machine 2 200 50 150 (75%) hermes box, docker default 4 400 100 300 (75%) in all 6 600 150 450 (75%)",
		"Not seen: hermes default, ssh far.example: its history is not on this machine", "hermes broken:",
		"hermes brief, docker: container_persistent is off", "hermes brief, runbox:",
		`docker bad\nname: rtk gain on`, "file is not a database")
	expect(t, home, "savings --json", 0, `{"places":[{"place":"this machine","history":"`+home.Path(history)+`","commands":2,`,
		`"total":{"commands":6,"tokensBefore":600,"tokensAfter":150,"tokensSaved":450},"unseen":[{"place":`)
	if diff := cmp.Diff(before, home.Files(".")); diff != "" {
		t.Errorf("savings changed files:\n%s", diff)
	}

	home.Write(".config/rtk/config.toml", "[tracking]\r\ndatabase_path = \""+home.Write("moved.db", "5\n")+"\"\r\n")
	expect(t, home, "savings", 0, "this machine 5")
	home.Env["RTK_DB_PATH"] = home.Write("chosen.db", "7\n")
	expect(t, home, "savings", 0, "this machine 7")

	home.Write(boxes+"linked/home/file", "")
	if err := os.Symlink(home.Path(".local"), home.Path(boxes+"linked/home/.local")); err != nil {
		t.Fatal(err)
	}
	expect(t, home, "savings", 0, "in all 11", "Not seen: hermes box, docker linked:")

	home.Env["RTK_BIN"] = home.Path("missing")
	expect(t, home, "savings", exitFailed, "RTK_BIN")
}
