//go:build e2e

// Package signatures has the real cosign sign images, and verify them after
// mirror or serve has passed them on.
package signatures

import (
	"net"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

const suffix = "-rtk0.50.0"

// registries has one without the referrers API, and one with it.
var registries = map[string]func(*rig.Shell) string{
	"docker-registry": func(sh *rig.Shell) string { return sh.Registry() },
	"olareg": func(sh *rig.Shell) string {
		address := rig.FreeAddress(sh.T)
		host, port, _ := net.SplitHostPort(address)
		start(sh, address, "olareg", "serve", "--addr", host, "--port", port, "--store-type", "mem", "--api-delete")
		return address
	},
}

func start(sh *rig.Shell, address, program string, args ...string) {
	sh.T.Helper()
	if _, err := sh.Daemon(sh.Command(program, args...), "tcp", address); err != nil {
		sh.T.Fatal(err)
	}
}

// signer is a shell without a network, in which cosign has a key pair and asks no log.
type signer struct{ *rig.Shell }

func newSigner(t *testing.T) signer {
	t.Parallel()
	sh := rig.NewShell(t)
	sh.Env = append(sh.Env, "COSIGN_PASSWORD=")
	sh.Write("bin/cosign", `#!/bin/sh
command=$1; shift
case $command in
  sign|attest) set -- --use-signing-config=false --tlog-upload=false "$@" ;;
  verify*) set -- --insecure-ignore-tlog "$@" ;;
esac
exec `+rig.Cosign(t)+` "$command" "$@"
`)
	rig.Offline(t)
	sh.Run("cosign", "generate-key-pair")
	return signer{sh}
}

// The two ways in which cosign attaches: as a referrer, and under a tag of its own.
const (
	asReferrer = "--new-bundle-format=true"
	underTag   = "--new-bundle-format=false"
)

func (s signer) push(ref string) {
	dir := s.T.TempDir()
	kit.WriteLayout(dir, kit.Index(nil, kit.Image{Layers: [][]kit.File{kit.UsualLayer(ref)}}.Build()).Named("image"))
	s.Run("crane", "push", dir, ref)
}

func (s signer) pinned(ref string) string { return s.Run("crane", "digest", "--full-ref", ref) }

func (s signer) verifies(ref string, flags ...string) bool {
	s.T.Helper()
	r := s.Try("cosign", append([]string{"verify", "--key", "cosign.pub", ref}, flags...)...)
	if r.Code != 0 && !strings.Contains(r.Stderr, "no signatures found") && !strings.Contains(r.Stderr, "no matching") {
		s.T.Fatalf("cosign verify %s: %s", ref, r.Stderr)
	}
	return r.Code == 0
}

func (s signer) wantSigned(want bool, ref string) {
	s.T.Helper()
	for _, format := range []string{asReferrer, underTag} {
		if s.verifies(ref, format) != want {
			s.T.Errorf("%s, %s: verified is %t", ref, format, !want)
		}
	}
}

func TestASignedTwinCrossesAnAirGap(t *testing.T) {
	for from, to := range map[string]string{"docker-registry": "olareg", "olareg": "docker-registry"} {
		t.Run(from+" to "+to, func(t *testing.T) {
			s := newSigner(t)
			outside, inside := registries[from](s.Shell), registries[to](s.Shell)+"/app"
			twin := outside + "/twins:1" + suffix
			s.push(outside + "/bases:1")
			s.Run("rtk-inject", "mirror", outside+"/bases", outside+"/twins")
			for _, format := range []string{asReferrer, underTag} {
				s.Run("cosign", "sign", "--yes", "--key", "cosign.key", format, s.pinned(twin))
			}
			s.Run("cosign", "attest", "--yes", "--key", "cosign.key", "--predicate", s.Write("predicate.json", "{}"), s.pinned(twin))

			s.Run("rtk-inject", "mirror", "--copy-twins", "--copy-signatures", outside+"/twins", "oci:disk")
			s.Run("rtk-inject", "mirror", "--copy-twins", "oci:disk", inside)
			s.wantSigned(false, inside+":1"+suffix)

			s.Run("rtk-inject", "mirror", "--copy-twins", "--copy-signatures", "oci:disk", inside)
			s.wantSigned(true, inside+":1"+suffix)
			s.Run("cosign", "verify-attestation", "--key", "cosign.pub", inside+":1"+suffix)
			s.Run("rtk-inject", "mirror", "--copy-twins", "--copy-signatures", "--check", "oci:disk", inside)
		})
	}
}

func TestSignaturesOfBothSidesVerify(t *testing.T) {
	s := newSigner(t)
	host := s.Registry()
	s.push(host + "/src:1")
	mirror := []string{"mirror", "--copy-base", "--copy-signatures", host + "/src", host + "/dst"}
	s.Run("rtk-inject", mirror...)
	s.Run("cosign", "generate-key-pair", "--output-key-prefix", "local")
	s.Run("cosign", "sign", "--yes", "--key", "local.key", underTag, s.pinned(host+"/dst:1"))
	s.Run("cosign", "sign", "--yes", "--key", "cosign.key", underTag, s.pinned(host+"/src:1"))

	s.Run("rtk-inject", mirror...)

	for _, key := range []string{"cosign.pub", "local.pub"} {
		s.Run("cosign", "verify", "--key", key, underTag, host+"/dst:1")
	}
}

func TestPruneTakesATwinsSignatures(t *testing.T) {
	for name, registry := range registries {
		t.Run(name, func(t *testing.T) {
			s := newSigner(t)
			dst := registry(s.Shell) + "/app"
			bases := map[string]kit.Content{}
			for _, tag := range []string{"stays", "goes"} {
				bases[tag] = kit.Image{Layers: [][]kit.File{kit.UsualLayer(tag)}}.Build().Named(tag)
			}
			kit.WriteLayout(s.Path("before"), bases["stays"], bases["goes"])
			kit.WriteLayout(s.Path("after"), bases["stays"])
			s.Run("rtk-inject", "mirror", "oci:before", dst)
			stays, goes := s.pinned(dst+":stays"+suffix), s.pinned(dst+":goes"+suffix)
			for _, format := range []string{asReferrer, underTag} {
				s.Run("cosign", "sign", "--yes", "--key", "cosign.key", format, stays, goes)
			}

			s.Run("rtk-inject", "mirror", "--prune", "--prune-unrecorded", "oci:after", dst)

			s.wantSigned(true, stays)
			_, hex, _ := strings.Cut(goes, "@sha256:")
			if tags := s.Run("crane", "ls", dst); strings.Contains(tags, hex) || strings.Contains(tags, "goes") {
				t.Errorf("left of the pruned twin: %s", tags)
			}
			// The same twin again shows whether a signature of its digest is left.
			s.Run("rtk-inject", "mirror", "oci:before", dst)
			s.wantSigned(false, goes)
		})
	}
}

func TestAnUntouchedTagVerifiesThroughServe(t *testing.T) {
	for name, registry := range registries {
		t.Run(name, func(t *testing.T) {
			s := newSigner(t)
			upstream, host := registry(s.Shell), rig.FreeAddress(t)
			// One of each, as cosign falls back from one format on the other.
			for tag, format := range map[string]string{"referrer": asReferrer, "tagged": underTag} {
				s.push(upstream + "/app:" + tag)
				s.Run("cosign", "sign", "--yes", "--key", "cosign.key", format, s.pinned(upstream+"/app:"+tag))
			}
			start(s.Shell, host, "rtk-inject", "serve", "--upstream", upstream, "--listen", host)

			if !s.verifies(host+"/app:referrer") || !s.verifies(host+"/app:tagged", underTag) {
				t.Error("a signature is lost on the way")
			}
			s.wantSigned(false, host+"/app:referrer"+suffix)
		})
	}
}
