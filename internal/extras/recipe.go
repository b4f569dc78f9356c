package extras

import (
	"maps"
	"path"
	"slices"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/oci/rawjson"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/verify"
)

// toolRecipe holds the facts about one executable that go into the hash that [Set.Recipe]
// returns.
type toolRecipe struct {
	name           string
	builds         map[string][]any // by architecture
	customLicences []string
}

// Recipe returns a hash of everything that decides which bytes the Set adds to an image, so
// that an existing twin can be checked without being rebuilt. It covers one architecture, or
// all if arch is empty. It is "" for an empty Set, and downloads nothing.
func (s *Set) Recipe(arch string) string {
	if s.Empty() {
		return ""
	}
	return s.recipe(s.files, s.toolRecipes(arch))
}

// hashFiles returns a hash of the copies and of the agents' settings.
func (s *Set) hashFiles() digest.Digest {
	return fingerprint(append(s.copied(), s.agents.defaults()...), "")
}

func (s *Set) recipe(files digest.Digest, tools []toolRecipe) string {
	parts := []any{files, s.Destinations()}
	if s.withSBOM {
		parts = append(parts, sbomFormat)
	}
	for _, t := range tools {
		parts = append(parts, t.name, t.builds)
		if s.withSBOM && len(t.customLicences) > 0 {
			parts = append(parts, t.customLicences) // so that a twin whose SBOM does not define them is made anew
		}
	}
	return digest.FromBytes(rawjson.Encode(parts)).String()
}

func (s *Set) toolRecipes(arch string) (recipes []toolRecipe) {
	for _, t := range s.tools {
		builds := map[string][]any{}
		for _, b := range t.Builds {
			if arch == "" || b.Arch == arch {
				builds[b.Arch] = s.buildRecipe(t, b, t.release.Digests(b.Arch))
			}
		}
		recipes = append(recipes, toolRecipe{t.Name, builds, t.customLicences()})
	}
	return recipes
}

func (s *Set) buildRecipe(t tool, b verify.ToolBuild, digests []digest.Digest) []any {
	parts := []any{digests, path.Clean("/" + b.Member)}
	if s.withSBOM {
		parts = append(parts, t.Version, t.License, t.PURL, b.URL())
	}
	return parts
}

// CarriedRecipe returns the [Set.Recipe] for a twin whose extras were carried over from an
// earlier one. That is the recipe that the twin would have if the same files had been given as
// options. The sets come from [Set.Carrying], one for each architecture. It returns "" if the
// earlier twin does not record enough to work that out.
func CarriedRecipe(sets map[string]*Set, arch string) string {
	archs := slices.Sorted(maps.Keys(sets))
	first := sets[archs[0]]
	files := first.hashFiles()
	var carried []toolRecipe
	for _, item := range first.carried.executables() {
		carried = append(carried, toolRecipe{name: path.Base(item.Path), builds: map[string][]any{}})
	}
	for _, arch := range archs {
		s := sets[arch]
		samePaths := slices.EqualFunc(s.carried.executables(), first.carried.executables(), func(a, b rootfs.Item) bool { return a.Path == b.Path })
		if !samePaths || s.hashFiles() != files {
			return ""
		}
		for i, item := range s.carried.executables() {
			t, b, isKnown := s.asBareTool(item)
			if !isKnown {
				return ""
			}
			carried[i].builds[arch], carried[i].customLicences = s.buildRecipe(t, b, []digest.Digest{item.Digest}), t.customLicences()
		}
	}
	tools := len(first.carried.tools) // as in Open, rtk-hook comes last
	return first.recipe(files, slices.Concat(carried[:tools], first.toolRecipes(arch), carried[tools:]))
}

// asBareTool reconstructs, for an executable that is carried over, the entry of a tools file
// that would give the same file and the same package in the SBOM. That is impossible if the
// executable came in an archive, because the SBOM does not name the archive's member.
func (s *Set) asBareTool(item rootfs.Item) (t tool, b verify.ToolBuild, isKnown bool) {
	if !s.withSBOM {
		return t, b, true
	}
	p := s.carried.spdxPackage(item)
	if p.PackageChecksums[0].Value != item.Digest.Encoded() || len(p.PackageExternalReferences) != 1 || p.PackageExternalReferences[0] == nil {
		return t, b, false
	}
	unless := func(value, fallback string) string {
		if value == fallback {
			return ""
		}
		return value
	}
	t.Version, t.License = p.PackageVersion, unless(p.PackageLicenseDeclared, unknown)
	t.PURL = unless(p.PackageExternalReferences[0].Locator, genericPURL(p.PackageName, p.PackageVersion))
	b.From = unless(p.PackageDownloadLocation, unknown)
	return t, b, true
}
