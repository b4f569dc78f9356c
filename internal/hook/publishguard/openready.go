package publishguard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rtk-inject/rtk-inject/internal/hook/proc"
	"github.com/rtk-inject/rtk-inject/internal/shell"
)

const candidateFolder = ".openready-candidate"

// repository asks Open-Ready whether the owner has approved making the attempt's
// repository public. It returns the digest of the approved release candidate.
func (g Guard) repository(ctx context.Context, a Attempt) (digest string, err error) {
	dir := g.resolve(g.Dir, a.Dir)
	candidate := g.resolve(dir, g.OpenReady.Candidate)
	if g.OpenReady.Candidate == "" {
		candidate = filepath.Join(shell.ProjectRoot(dir, candidateFolder, ".git"), candidateFolder)
	}
	licence := cmp.Or(g.OpenReady.Licence, intendedLicence(filepath.Dir(candidate)))
	python := cmp.Or(g.OpenReady.Python, "python3")
	subject := []string{"--candidate", candidate, "--destination", a.Destination, "--licence", cmp.Or(licence, "LICENCE")}
	record := "the owner runs `" + shell.Join(python, "-m", "openready.publisher", "record") + " " + shell.Join(subject...) + " --actor owner`"

	if _, err := os.Stat(candidate); err != nil {
		return "", fmt.Errorf("there is no approval, and no candidate at %s. Next: run `openready candidate` and `openready verify` in the project; then %s", candidate, record)
	}
	if licence == "" {
		return "", fmt.Errorf("an approval names a licence, and none is chosen. Next: the owner sets openready_licence in rtk-hook's settings; then %s", record)
	}
	report, exit, err := g.runPublisher(ctx, python, append([]string{"check", "--json"}, subject...))
	if err != nil {
		return "", cannotCheck(fmt.Errorf("%s -m openready.publisher: %w; set openready_python to a Python that has open-ready", python, err))
	}
	if exit != 0 {
		finding := cmp.Or(report.Get(`results.#(status=="FAIL").message`).Str, report.Get(`results.#(status!="PASS").message`).Str)
		return "", fmt.Errorf("there is no approval for it; Open-Ready exited %d: %.400s. Next: run `openready verify`; then %s", exit, strings.TrimSuffix(finding, "."), record)
	}
	digest = cmp.Or(report.Get("candidate_digest").Str, report.Get(`results.#(candidate_digest%"sha256:*").candidate_digest`).Str)
	if digest == "" || report.Get("exit_code").Raw != "0" || report.Get("approval_file").Str == "" {
		return "", cannotCheck(errors.New("the answer of Open-Ready names no approval file or no digest"))
	}
	return digest, nil
}

// runPublisher runs Open-Ready's publisher without the agent's credentials. It starts
// Python in an empty folder, because `python -m` would import modules from the working
// directory.
func (g Guard) runPublisher(ctx context.Context, python string, args []string) (report gjson.Result, exit int, err error) {
	if !strings.Contains(python, "/") {
		python, _ = proc.LookPath(python, g.Getenv("PATH"))
	}
	if python = g.resolve("", python); !filepath.IsAbs(python) || !proc.IsProgram(python) {
		return report, 0, errors.New("no such program, by an absolute path or on PATH")
	}
	empty, err := os.MkdirTemp("", "rtk-hook-")
	if err != nil {
		return report, 0, err
	}
	defer os.RemoveAll(empty)
	names := []string{"PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "VIRTUAL_ENV", "TMPDIR", "TMP", "TEMP", "XDG_DATA_HOME",
		"OPENREADY_APPROVAL_HOME", "OPENREADY_PRIVATE_HOME", "OPENREADY_OS"}
	out, exit, err := proc.Run(ctx, empty, proc.Environ(g.Getenv, names...), append([]string{python, "-m", "openready.publisher"}, args...)...)
	if report = gjson.Parse(out); err == nil && (!gjson.Valid(out) || report.Get("command").Str != "check") {
		err = fmt.Errorf("exit %d without a report", exit)
	}
	return report, exit, err
}

func (g Guard) resolve(dir, path string) string {
	return shell.In(dir, shell.ExpandTilde(g.Getenv, path))
}

// intendedLicence returns the licence that the project's openready.project.json names.
// An agent can edit that file, but the licence only selects which approval to look for.
func intendedLicence(project string) string {
	contract, _ := os.ReadFile(filepath.Join(project, "openready.project.json")) // The file is optional.
	if licence := gjson.GetBytes(contract, "@dig:license_intent|0").Str; licence != "UNDECIDED" {
		return licence
	}
	return ""
}
