//go:build e2e

package serve

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// Each benchmark is one whole experiment, and fails if it misses its target:
//
//	e2e/run.sh -run '^$' -bench . -benchtime 1x ./e2e/serve

// Two hundred clients pull all of Debian's twin from a server that has yet to
// build it. None retries, and each checks every digest.
func BenchmarkTwoHundredPulls(b *testing.B) {
	const pulls, limitMiB = 200, 150
	sh := rig.NewShell(b)
	upstream := sh.Registry()
	sh.PushDebian(upstream + "/debian:12")
	s := serve(sh, upstream)

	for b.Loop() {
		all, ctx := errgroup.WithContext(b.Context())
		for range pulls {
			all.Go(func() error { return pull(ctx, "http://"+s.host+"/v2/debian", "12"+suffix) })
		}
		if err := all.Wait(); err != nil {
			b.Fatal(err)
		}
	}

	_, status, _ := strings.Cut(string(kit.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid)))), "VmHWM:")
	var peakKiB float64
	kit.Must(fmt.Sscan(status, &peakKiB))
	b.ReportMetric(peakKiB/1024, "peak-MiB")
	b.ReportMetric(float64(s.metric(`builds_total{result="built"}`)), "builds")
	if peakKiB > limitMiB<<10 {
		b.Errorf("the peak is %.0f MiB, over the target of %d", peakKiB/1024, limitMiB)
	}
}

// The same manifest, by tag, from serve and from docker-registry in turns.
func BenchmarkKnownManifest(b *testing.B) {
	const requests = 2000
	sh := rig.NewShell(b)
	upstream := sh.Registry()
	sh.PushDebian(upstream + "/debian:12")
	sh.Run("rtk-inject", "add", upstream+"/debian:12")
	s := serve(sh, upstream)

	times := map[string][]time.Duration{}
	for b.Loop() {
		for range requests {
			for _, host := range []string{s.host, upstream} {
				began := time.Now()
				if err := get(b.Context(), "http://"+host+"/v2/debian/manifests/12"+suffix, io.Discard); err != nil {
					b.Fatal(err)
				}
				times[host] = append(times[host], time.Since(began))
			}
		}
	}

	median := func(host string) float64 {
		slices.Sort(times[host])
		return float64(times[host][len(times[host])/2].Microseconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(s.host), "serve-µs")
	b.ReportMetric(median(upstream), "docker-registry-µs")
	if median(s.host) > median(upstream) {
		b.Errorf("serve takes %.0f µs, and docker-registry %.0f", median(s.host), median(upstream))
	}
}

// pull fetches the blobs side by side, as runtimes do.
func pull(ctx context.Context, repository, tag string) error {
	var raw strings.Builder
	var manifest v1.Manifest
	if err := get(ctx, repository+"/manifests/"+tag, &raw); err != nil {
		return err
	} else if err := json.Unmarshal([]byte(raw.String()), &manifest); err != nil {
		return err
	}
	var blobs errgroup.Group
	for _, blob := range append(manifest.Layers, manifest.Config) {
		blobs.Go(func() error {
			hash := sha256.New()
			err := get(ctx, repository+"/blobs/"+blob.Digest.String(), hash)
			if got := fmt.Sprintf("%x", hash.Sum(nil)); err == nil && got != blob.Digest.Hex {
				return fmt.Errorf("%s came as %s", blob.Digest, got)
			}
			return err
		})
	}
	return blobs.Wait()
}

func get(ctx context.Context, url string, w io.Writer) error {
	req := kit.Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	req.Header.Set("Accept", string(types.OCIManifestSchema1))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	_, err = io.Copy(w, resp.Body)
	return err
}
