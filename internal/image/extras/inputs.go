package extras

import (
	"slices"

	"github.com/opencontainers/go-digest"
)

// Input is a file or folder that an image was made from.
type Input struct {
	Name   string // a command's, or the path that a copy went to
	Arch   string // empty if it serves all
	URL    string // empty for a local file
	Digest digest.Digest
}

// Inputs returns the tools' files for archs, and the copies. It downloads nothing.
func (s *Set) Inputs(archs []string) []Input {
	var inputs []Input
	for i, t := range s.tools {
		for _, b := range t.Builds {
			if slices.Contains(archs, b.Arch) {
				inputs = append(inputs, Input{t.Name, b.Arch, b.URL(), s.releases[i].Digests(b.Arch)[0]})
			}
		}
	}
	for _, c := range s.copies {
		inputs = append(inputs, Input{Name: c.Dest, Digest: c.Digest})
	}
	return inputs
}
