//go:build e2e

package signatures

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/e2e/rig"
	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
)

// The lines of docs/ci.md and docs/extras.md, as written but for the registry.
func TestCosignAttestsTheProvenance(t *testing.T) {
	s := newSigner(t)
	host := s.Registry()
	s.push(host + "/app:1.0")
	s.Write("bin/cosign", "#!/bin/sh\nexec "+rig.Tool(t, "cosign/bin/cosign")+" \"$@\"\n")
	documented := func(page, word string) string {
		text := kit.Must(os.ReadFile(filepath.Join(rig.Root(), "docs", page)))
		block := regexp.MustCompile("```sh\n([^`]*" + word + "[^`]*)```").FindSubmatch(text)
		if block == nil {
			t.Fatalf("%s has no block with %s", page, word)
		}
		return strings.ReplaceAll(string(block[1]), "registry.example.com", host)
	}

	s.Script("rm cosign.key cosign.pub\n" + documented("ci.md", "signing-config create") + documented("extras.md", "cosign attest"))

	envelope := s.Run("cosign", "verify-attestation", "--key", "cosign.pub", "--trusted-root", "no-root.json",
		"--insecure-ignore-tlog", "--type", "slsaprovenance1", host+"/app:1.0"+suffix)
	statement := string(kit.Decode[struct{ Payload []byte }]([]byte(envelope)).Payload)
	_, base, _ := strings.Cut(s.pinned(host+"/app:1.0"), "@sha256:")
	rtk := kit.Digest(kit.Must(os.ReadFile(rig.RTK(t)))).Hex
	for _, want := range []string{"https://slsa.dev/provenance/v1", base, rtk} {
		if !strings.Contains(statement, want) {
			t.Errorf("the attestation lacks %s:\n%s", want, statement)
		}
	}
}
