// Package kubernetes checks deploy/kubernetes against Kubernetes' own types.
package kubernetes

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const manifests = "../../deploy/kubernetes"

// decode is as strict as the API server with --validate=strict: it refuses
// unknown, repeated and mistyped fields.
func decode(data []byte) ([]runtime.Object, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(appsv1.AddToScheme, batchv1.AddToScheme, corev1.AddToScheme, networkingv1.AddToScheme, policyv1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	decoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{Yaml: true, Strict: true})
	var objects []runtime.Object
	for documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if asJSON, _ := yaml.ToJSON(document); string(asJSON) == "null" {
			continue // only comments
		}
		object, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

func read(t *testing.T, path string) ([]byte, []runtime.Object) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	objects, err := decode(data)
	if err != nil || len(objects) == 0 {
		t.Fatalf("%s has %d objects: %v", path, len(objects), err)
	}
	return data, objects
}

func TestEveryManifestDecodesStrictly(t *testing.T) {
	paths, _ := filepath.Glob(manifests + "/*.y*ml")
	if len(paths) == 0 {
		t.Fatal("no manifests in " + manifests)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			_, objects := read(t, path)
			for _, object := range objects {
				switch o := object.(type) {
				case *batchv1.CronJob:
					checkMounts(t, o.Spec.JobTemplate.Spec.Template.Spec)
				case *appsv1.Deployment:
					checkMounts(t, o.Spec.Template.Spec)
				}
			}
		})
	}
}

func checkMounts(t *testing.T, pod corev1.PodSpec) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, mount := range container.VolumeMounts {
			if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				t.Errorf("%s mounts %s, which is no volume", container.Name, mount.Name)
			}
		}
	}
}

func TestDamagedManifestsAreRefused(t *testing.T) {
	data, _ := read(t, manifests+"/mirror.yaml")
	for good, bad := range map[string]string{
		"completionMode:":      "completionmode:",
		"parallelism: 4":       "parallelism: four",
		"apiVersion: batch/v1": "apiVersion: batch/v1beta1",
		"memory: 1Gi":          "memory: 1GB",
		"  schedule:":          "  schedule: x\n  schedule:",
	} {
		if _, err := decode([]byte(strings.Replace(string(data), good, bad, 1))); err == nil {
			t.Errorf("%q passed", bad)
		}
	}
}

func TestMirrorHasAnIndexForEachShard(t *testing.T) {
	_, objects := read(t, manifests+"/mirror.yaml")
	job := objects[len(objects)-1].(*batchv1.CronJob).Spec.JobTemplate.Spec
	container := job.Template.Spec.Containers[0]
	index := container.Env[0]

	if *job.CompletionMode != batchv1.IndexedCompletion || job.Template.Spec.RestartPolicy != corev1.RestartPolicyNever {
		t.Error("want an Indexed Job, whose retries are counted by index")
	}
	if want := fmt.Sprintf("metadata.annotations['%s']", batchv1.JobCompletionIndexAnnotation); index.ValueFrom.FieldRef.FieldPath != want {
		t.Errorf("%s is not taken from %s", index.Name, want)
	}
	if want := fmt.Sprintf("--shard=$(%s)/%d", index.Name, *job.Completions); !slices.Contains(container.Args, want) {
		t.Errorf("the arguments %q lack %s", container.Args, want)
	}
}
