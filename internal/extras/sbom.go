package extras

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // SPDX requires it; nothing is trusted by it
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/spdx/tools-golang/spdx/v2/common"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"github.com/rtk-inject/rtk-inject/internal/flight"
	"github.com/rtk-inject/rtk-inject/internal/rootfs"
	"github.com/rtk-inject/rtk-inject/internal/twin"
	"github.com/rtk-inject/rtk-inject/verify"
)

const (
	// SBOMPath is where an image holds its SPDX document. Scanners recognize the file by its
	// ending, .spdx.json.
	SBOMPath = "/usr/local/share/sbom/rtk-inject.spdx.json"

	sbomFormat = "spdx-2.3/1" // part of Set.Recipe; raise it when the document's bytes change
	unknown    = "NOASSERTION"
	documentID = "DOCUMENT"
)

// sbom returns the SPDX document for rtk and the other added items. It has a package for each
// executable, and lists every regular file. Its bytes do not depend on the clock, the machine
// or the version of rtk-inject.
func (s *Set) sbom(ctx context.Context, rtk *verify.Binary, items []rootfs.Item) (rootfs.Item, error) {
	doc := &spdx.Document{
		SPDXVersion: spdx.Version, DataLicense: spdx.DataLicense, SPDXIdentifier: documentID,
		DocumentName: "rtk-inject-linux-" + rtk.ELF().Arch,
		CreationInfo: &spdx.CreationInfo{
			Creators: []common.Creator{{CreatorType: "Tool", Creator: "rtk-inject"}},
			Created:  cmp.Or(s.created, time.Unix(0, 0)).UTC().Format(time.RFC3339),
		},
	}
	own, licences := []rootfs.Item{rootfs.Executable(rtk)}, rtk.Licences()
	for _, name := range slices.Sorted(maps.Keys(licences)) {
		own = append(own, rootfs.Document(path.Join(twin.LicenceDir, name), []byte(licences[name])))
	}
	for _, item := range slices.Concat(own, items) {
		if item.Type != tar.TypeReg {
			continue
		}
		file, err := s.spdxFile(ctx, item, len(doc.Files))
		if err != nil {
			return rootfs.Item{}, err
		}
		doc.Files = append(doc.Files, file)
		p := s.carried.spdxPackage(item)
		if item.Binary != nil {
			p = s.spdxPackage(item.Binary)
		} else if p == nil {
			relate(doc, documentID, common.TypeRelationshipDescribe, file.FileSPDXIdentifier)
			continue
		}
		p.PackageSPDXIdentifier = common.ElementID(fmt.Sprint("Package-", len(doc.Packages)))
		doc.Packages = append(doc.Packages, p)
		relate(doc, documentID, common.TypeRelationshipDescribe, p.PackageSPDXIdentifier)
		// Not GENERATED_FROM: syft would take the package for source code, and leave it out.
		kind := common.TypeRelationshipExpandedFromArchive
		if p.PackageChecksums[0].Value == item.Digest.Encoded() {
			kind = common.TypeRelationshipCopyOf
		}
		relate(doc, file.FileSPDXIdentifier, kind, p.PackageSPDXIdentifier)
	}

	if doc.OtherLicenses = s.otherLicences(); len(s.carried.tools) > 0 {
		doc.OtherLicenses = s.carried.sbom.OtherLicenses
	}

	// The namespace must be unique to the content, so it is a hash of the rest.
	content, err := json.Marshal(doc)
	if err == nil {
		doc.DocumentNamespace = "https://spdx.org/spdxdocs/rtk-inject-" + digest.FromBytes(content).Encoded()
		content, err = json.MarshalIndent(doc, "", "  ")
	}
	return rootfs.Document(SBOMPath, append(content, '\n')), err
}

func relate(doc *spdx.Document, from common.ElementID, kind string, to common.ElementID) {
	doc.Relationships = append(doc.Relationships, &spdx.Relationship{
		RefA: common.DocElementID{ElementRefID: from}, Relationship: kind, RefB: common.DocElementID{ElementRefID: to},
	})
}

func (s *Set) spdxFile(ctx context.Context, item rootfs.Item, number int) (*spdx.File, error) {
	weak, err := s.sha1s.Do(ctx, item.Digest, func() (string, error) {
		content, err := item.Open()
		if err != nil {
			return "", err
		}
		defer content.Close()
		sum := sha1.New() //nolint:gosec // as above
		_, err = io.Copy(sum, flight.Reader(ctx, content))
		return fmt.Sprintf("%x", sum.Sum(nil)), err
	})
	return &spdx.File{
		FileName: "." + item.Path, FileSPDXIdentifier: common.ElementID(fmt.Sprint("File-", number)), FileCopyrightText: unknown,
		Checksums: []common.Checksum{{Algorithm: common.SHA1, Value: weak}, {Algorithm: common.SHA256, Value: item.Digest.Encoded()}},
	}, err
}

// spdxPackage returns the SBOM's package for an executable. Its location and checksum are
// those of the download, which may be an archive.
func (s *Set) spdxPackage(bin *verify.Binary) *spdx.Package {
	about := s.about(bin)
	generic := genericPURL(bin.Name(), bin.Version())
	return &spdx.Package{
		PackageName: bin.Name(), PackageVersion: bin.Version(), PrimaryPackagePurpose: "APPLICATION",
		PackageDownloadLocation: cmp.Or(bin.Origin().URL, unknown),
		PackageChecksums:        []common.Checksum{{Algorithm: common.SHA256, Value: bin.Origin().Digest.Encoded()}},
		PackageLicenseDeclared:  cmp.Or(about.License, unknown), PackageLicenseConcluded: unknown, PackageCopyrightText: unknown,
		PackageExternalReferences: []*spdx.PackageExternalReference{
			{Category: common.CategoryPackageManager, RefType: common.TypePackageManagerPURL, Locator: cmp.Or(about.PURL, generic)},
		},
	}
}

// about returns an executable's licence and package URL, as far as they are known.
func (s *Set) about(bin *verify.Binary) tool {
	if i := slices.IndexFunc(s.tools, func(t tool) bool { return t.Name == bin.Name() }); i >= 0 {
		return s.tools[i]
	}
	// The executable is rtk. Its package URL has the type cargo, because Trivy lists only
	// packages of a language ecosystem. The vcs_url distinguishes it from an unrelated crate of
	// the same name.
	rtk := tool{PURL: "pkg:cargo/rtk@" + escapePURL(bin.Version()) + "?vcs_url=" + escapePURL("git+https://github.com/rtk-ai/rtk")}
	if bin.Origin().URL != "" { // only a pinned release is known to have this licence
		rtk.License = "Apache-2.0"
	}
	return rtk
}

// genericPURL returns the package URL of a tool that was given none.
func genericPURL(name, version string) string {
	return strings.TrimSuffix("pkg:generic/"+strings.ReplaceAll(name, "+", "%2B")+"@"+escapePURL(version), "@")
}

func escapePURL(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
