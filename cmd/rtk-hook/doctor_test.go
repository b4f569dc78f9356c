package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/internal/hook/hooktest"
)

// A stand-in for docker that has the image "mine:1" and the containers listed
// in $HOME/containers.
const standInEngine = `case "$1 $2" in
"image inspect") [ "$6" = mine:1 ] && echo sha256:aaa ;;
"save mine:1") echo archive ;;
"ps -a") cat "$HOME/containers" ;;
"container inspect") case $5 in new) echo true sha256:aaa mine:1 ;; old) echo true sha256:bbb mine:0 ;; *) echo false aaa mine:1 ;; esac ;;
"exec new") printf 'motd\nrtk 0.50.0\n' ;;
esac`

func dockerProfile(t *testing.T, image, containers, verifyExit string) *hooktest.Home {
	home := hooktest.NewHome(t)
	home.Write(".hermes/profiles/box/config.yaml", "terminal: {backend: docker, docker_image: '"+image+"'}\n")
	home.Write("containers", containers)
	home.Program("bin/docker", standInEngine)
	home.Program("bin/rtk-inject", `{ echo "$@"; cat; } >"$HOME/verified"; printf 'error: no network\na hint\n' >&2
echo '{"platforms": [{"checks": [{"status": "ok", "detail": "a"}, {"status": "failed", "detail": "it needs glibc 2.39"}]}]}'
exit `+verifyExit)
	expect(t, home, "install hermes --profile box --backends docker", 0)
	return home
}

func TestDoctorOnDocker(t *testing.T) {
	const doctor = "doctor --profile box"
	home := dockerProfile(t, "mine:1", "new\nstopped", "0")
	expect(t, home, doctor, 0, "backend ok docker", "opted in ok yes", "host rtk ok 0.50.0", "image ok mine:1 has rtk 0.50.0",
		"container new ok runs rtk 0.50.0", "container stopped not checked")
	if got := home.Read("verified"); got != "verify - --json --rtk-version 0.50.0\narchive\n" {
		t.Errorf("rtk-inject got %q", got)
	}
	expect(t, home, doctor+" --json", 0, `{"agent":"hermes","profile":"box","checks":[{"name":"hook","state":"ok"`)

	expect(t, dockerProfile(t, "mine:1", "old", "0"), doctor, exitFinding, "still has an old image, mine:0", "> docker rm -f old")
	expect(t, dockerProfile(t, "mine:1", "", "3"), doctor, exitFinding, "image problem",
		"mine:1 has no working rtk 0.50.0: it needs glibc 2.39 >", "> docker save mine:1 | rtk-inject add - - --rtk-version 0.50.0 | docker load",
		"> hermes -p box config set terminal.docker_image mine:1-rtk0.50.0")
	expect(t, dockerProfile(t, "127.0.0.1:1/app", "", "3"), doctor, exitFinding, "> rtk-inject add 127.0.0.1:1/app 127.0.0.1:1/app:latest-rtk0.50.0")
	expect(t, dockerProfile(t, "127.0.0.1:1/app:1-rtkit", "", "3"), doctor, exitFinding, "docker_image 127.0.0.1:1/app:1-rtkit-rtk0.50.0")
	expect(t, dockerProfile(t, "127.0.0.1:1/app", "", "1"), doctor, 0, "image not checked", "no network")
	expect(t, dockerProfile(t, "", "", "0"), doctor, 0, "image not checked terminal.docker_image is not set")

	home = dockerProfile(t, "mine:1", "", "3")
	expect(t, home, "install hermes --profile box --backends local", 0)
	expect(t, home, doctor, 0, "opted in off", "> rtk-hook install hermes --profile box --backends local,docker", "image off")
	home.Program("bin/rtk-inject", "cat; echo no archive >&2; exit 1")
	home.Program("bin/docker", `[ "$1" = image ] || { echo disk full >&2; exit 1; }`)
	expect(t, home, doctor, 0, "image not checked mine:1: docker failed: disk full; rtk-inject failed: no archive")
	home.Program("bin/docker", "echo cannot connect >&2; exit 1")
	expect(t, home, doctor, 0, "for a local copy, docker failed: cannot connect", "containers not checked docker failed: cannot connect")
}

func TestDoctorOnRunbox(t *testing.T) {
	const config = "plugins: {enabled: [runbox], entries: {runbox: {settings: {image: 'py:3@sha256:aaa', docker_host: 'unix:///b'}}}}\n"
	home := dockerProfile(t, "", "", "3")
	home.Program("bin/docker", `[ "$1 $2" = "--host unix:///b" ] && echo sha256:aaa`)
	home.Write(hermesConfig, config)
	home.Write(".profile", "PATH=$HOME/bin:$PATH\n")
	expect(t, home, "install hermes", 0)
	expect(t, home, "doctor --profile default", 0, "runbox off", "--backends local,runbox", "runbox image off")
	expect(t, home, "install hermes --backends runbox --shell-hook", 0)
	expect(t, home, "doctor --profile default", exitFinding, "runbox ok", "runbox image problem py:3@sha256:aaa has no working rtk",
		"| rtk-inject add - docker-archive:-:py:3-rtk0.50.0 --rtk-version 0.50.0 | docker --host unix:///b load",
		"config set plugins.entries.runbox.settings.image py:3-rtk0.50.0")
	home.Write(hermesConfig, strings.Replace(home.Read(hermesConfig), "|runbox", "", 1))
	expect(t, home, "doctor --profile default", exitFinding, "the shell hook's matcher does not name runbox")
}

func TestDoctorOnEveryProfile(t *testing.T) {
	home := hooktest.NewHome(t)
	expect(t, home, "doctor", exitFinding, "found no folder of Hermes")
	expect(t, home, "doctor --profile far", exitFailed, "no Hermes profile")

	home.Write(hermesConfig, "a: [")
	home.Write(".hermes/profiles/far/config.yaml", `
terminal: {backend: ssh, ssh_host: far.example}
plugins: {entries: {hermes-remote-tools: {settings: {targets: {dev: {host: dev.example}}}}}}`)
	home.Write(codexConfig, `{"hooks":{"PreToolUse":[{"hooks":[{"command":"/gone/rtk-hook codex"}]}]}}`)
	expect(t, home, "doctor", exitFinding, "profile default config problem", "ssh rtk not checked on far.example, dev",
		"> rtk-inject host status --hermes-profile far", "--backends local,ssh:dev", `"/gone/rtk-hook" is gone`, "trust off")

	home.Env["PATH"] = home.Path("bin")
	if err := os.Remove(home.Path("bin/rtk")); err != nil {
		t.Fatal(err)
	}
	if r := expect(t, home, "doctor --profile far", exitFinding, "host rtk problem"); strings.Contains(r.stdout, "codex") {
		t.Errorf("--profile checked more:\n%s", r.stdout)
	}
}
