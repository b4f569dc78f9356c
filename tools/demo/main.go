// Command demo runs the built rtk-inject against an embedded registry, and
// shows what it changed. `make demo` starts it.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/verify"
)

// arch is that of the demo image, which is never run, whatever this machine has.
const arch = "amd64"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH/TO/rtk-inject")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(program string) error {
	scratch, err := os.MkdirTemp("", "rtk-inject-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	version, flags, err := chooseRTK(program, scratch)
	if err != nil {
		return err
	}

	registry := &kit.Registry{}
	server := httptest.NewServer(registry)
	defer server.Close()
	base := kit.Image{
		Platform: "linux/" + arch,
		Layers: [][]kit.File{{
			kit.Dir("usr"), kit.Symlink("usr/local", "../var/usrlocal"),
			kit.Dir("var"), kit.Dir("var/usrlocal"), kit.Dir("var/usrlocal/bin").With(0o2775, 0, 50),
		}},
		Settings: kit.Object{"User": "1000", "Env": []string{"PATH=/usr/bin:/bin"}},
	}.Build()
	registry.Put("demo:1.0", base)
	ref := server.Listener.Addr().String() + "/demo:1.0"
	fmt.Printf("\nThe base, %s, is an awkward one: /usr/local is a symlink,\nits bin is 2775 root:staff, and PATH lacks it.\n", ref)

	add := func() error {
		fmt.Printf("\n$ rtk-inject add %s\n", ref)
		cmd := exec.Command(program, slices.Concat([]string{"add", ref}, flags)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Run()
	}
	if err := add(); err != nil {
		return err
	}
	showChanges(base, registry.Get("demo:1.0-rtk"+version))

	registry.Requests()
	if err := add(); err != nil {
		return err
	}
	requests := registry.Requests()
	fmt.Printf("\nThe rerun made %d requests, of which %d wrote anything.\n", len(requests), len(kit.Matching(requests, kit.Writes)))
	return nil
}

// chooseRTK tries RTK_FILE, the cache and a download, and then a stand-in.
func chooseRTK(program, scratch string) (version string, flags []string, err error) {
	version = verify.DefaultVersion
	if file := os.Getenv("RTK_FILE"); file != "" {
		fmt.Printf("Using rtk %s from %s.\n", version, file)
		return version, []string{"--rtk-file", file}, nil
	}
	why := "OFFLINE=1 is set"
	if os.Getenv("OFFLINE") != "1" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		out, err := exec.CommandContext(ctx, program, "rtk", "fetch", "--quiet", "--platform", arch).CombinedOutput()
		if err == nil {
			fmt.Printf("Using the pinned rtk %s, from the cache or a download.\n", version)
			return version, nil, nil
		}
		reason, _, _ := strings.Cut(strings.TrimPrefix(string(out), "error: "), "\n")
		why = "the real rtk cannot be had (" + reason + ")"
	}

	fmt.Printf("Using a stand-in for rtk, under the version %s, because %s.\n", kit.StandInVersion, why)
	file := filepath.Join(scratch, "standin")
	build := exec.Command("go", "build", "-o", file, "./tools/demo/standin")
	build.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", nil, errors.Join(err, errors.New(string(out)))
	}
	data, err := os.ReadFile(file)
	return kit.StandInVersion, []string{"--rtk-version", kit.StandInVersion, "--rtk-file", file, "--rtk-sha256", kit.Digest(data).Hex}, err
}

func showChanges(base, twin kit.Content) {
	fmt.Println("\nOne layer was added, at the real path and with the base's own attributes:")
	for _, f := range twin.TopLayer() {
		fmt.Printf("  %04o %d:%-2d %9d  /%s\n", f.Mode, f.Uid, f.Gid, f.Size, f.Name)
	}
	fmt.Println("\nAnd in the config:")
	before, after := base.Config().Config, twin.Config().Config
	for _, entry := range after.Env {
		if !slices.Contains(before.Env, entry) {
			fmt.Println("  ENV  ", entry)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after.Labels)) {
		fmt.Printf("  LABEL %s=%s\n", key, after.Labels[key])
	}
}
