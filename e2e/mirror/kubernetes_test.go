//go:build e2e

package mirror

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

func TestManifestsFitKubernetesTypes(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("go", "test", "-count=1", "./...")
	cmd.Dir = filepath.Join(rig.Root(), "e2e/kubernetes")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// Processes stand in for the pods: no cluster runs here.
func TestCronJobShardsEqualOneRun(t *testing.T) {
	t.Parallel()
	sh := rig.NewShell(t)
	hub, own := sh.Registry(), sh.Registry()
	for _, tag := range []string{"3.9-slim", "3.10", "3.10-slim", "3.11-slim", "3.12-slim", "3.13-slim"} {
		push(sh, hub+"/library/python:"+tag)
	}
	push(sh, own+"/team/app:1.0")

	documents := yaml.NewDecoder(bytes.NewReader(kit.Must(os.ReadFile(filepath.Join(rig.Root(), "deploy/kubernetes/mirror.yaml")))))
	next := func(path string) gjson.Result {
		var document any
		if err := documents.Decode(&document); err != nil {
			t.Fatal(err)
		}
		return gjson.GetBytes(kit.JSON(document), path)
	}
	config := strings.NewReplacer("docker.io", hub, "registry.example.com", own).Replace(next(`data.mirror\.yaml`).String())
	if strings.Count(config, ": 127.0.0.1:") != 2*strings.Count(config, "source:") {
		t.Fatalf("a repository is not on loopback:\n%s", config)
	}
	job, path := next("spec.jobTemplate.spec"), sh.Write("mirror.yaml", config)

	var pods []*exec.Cmd
	for index := range int(job.Get("completions").Int()) {
		inPod := strings.NewReplacer("$(SHARD)", strconv.Itoa(index), "/etc/rtk-mirror/mirror.yaml", path, "/tmp", t.TempDir(),
			"registry.example.com", own)
		var args []string
		for _, arg := range job.Get("template.spec.containers.0.args").Array() {
			args = append(args, inPod.Replace(arg.String()))
		}
		pod := sh.Command("rtk-inject", args...)
		pod.Stderr = new(bytes.Buffer)
		if err := pod.Start(); err != nil {
			t.Fatal(err)
		}
		pods = append(pods, pod)
	}
	for _, pod := range pods {
		if err := pod.Wait(); err != nil {
			t.Errorf("%q: %v\n%s", pod.Args, err, pod.Stderr)
		}
	}

	sh.Run("skopeo", "inspect", "--raw", "--tls-verify=false", "docker://"+own+"/tools/rtk-scans:rtk-inject-cache")
	mirror(sh, map[string]int{"unchanged": 5, "skipped": 1}, "--config", path)
	mirror(sh, map[string]int{"created": 4}, hub+"/library/python", own+"/alone", "--include", "3.1?-slim")
	if sharded, alone := digests(sh, own+"/agents/python"), digests(sh, own+"/alone"); !maps.Equal(sharded, alone) {
		t.Errorf("the shards made %v, and one run %v", sharded, alone)
	}
}
