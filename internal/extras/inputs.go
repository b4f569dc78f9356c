package extras

import (
	"cmp"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/verify"
)

// Input is a file or folder that an image was made from, as SLSA describes one.
type Input struct {
	Name        string                      `json:"name"`          // the name of an executable, or the destination of a copy
	URI         string                      `json:"uri,omitempty"` // empty for a local file
	Digest      map[digest.Algorithm]string `json:"digest"`
	Annotations map[string]string           `json:"annotations,omitempty"`
}

// NewInput describes one input. An empty arch means that it serves every architecture.
func NewInput(name, arch string, sum digest.Digest) Input {
	input := Input{Name: name, Digest: map[digest.Algorithm]string{sum.Algorithm(): sum.Encoded()}}
	if arch != "" {
		input.Annotations = map[string]string{"platform": "linux/" + arch}
	}
	return input
}

// RTKInput returns the provenance input for rtk's executable on one architecture. Its
// annotations say where the file was obtained, the digest of that download, and why that
// digest was trusted.
func RTKInput(arch string, executable digest.Digest, source verify.Source) Input {
	input := NewInput("rtk", arch, executable)
	input.URI = cmp.Or(source.Published, source.URL)
	input.Annotations["origin"] = cmp.Or(source.URL, "local file")
	input.Annotations["originDigest"] = source.Digest.String()
	input.Annotations["vouchedBy"] = source.VouchedBy
	return input
}

// Inputs returns the provenance inputs for the extras: each tool's build for the given
// architectures, and each copied file or folder. It downloads nothing.
func (s *Set) Inputs(archs []string) []Input {
	var inputs []Input
	for _, t := range s.tools {
		for _, b := range t.Builds {
			if slices.Contains(archs, b.Arch) {
				input := NewInput(t.Name, b.Arch, t.release.Digests(b.Arch)[0])
				input.URI = b.URL()
				inputs = append(inputs, input)
			}
		}
	}
	for _, c := range s.copies {
		inputs = append(inputs, NewInput(c.Dest, "", c.Digest))
	}
	return inputs
}
