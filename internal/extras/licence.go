package extras

import (
	"fmt"
	"slices"
	"strings"

	"github.com/github/go-spdx/v2/spdxexp"
	spdx "github.com/spdx/tools-golang/spdx/v2/v2_3"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

var (
	packageURL    = text.Pattern(`^pkg:[A-Za-z][A-Za-z0-9.+-]*/\S+$`)
	customLicence = text.Pattern(`LicenseRef-[A-Za-z0-9.-]+`)
)

// checkForSBOM refuses a licence or a package URL that would make the SBOM invalid SPDX.
func (t tool) checkForSBOM() error {
	if t.PURL != "" && !packageURL().MatchString(t.PURL) {
		return fmt.Errorf("%.200q is not a package URL; want one such as pkg:cargo/ripgrep@14.1.1", t.PURL)
	}
	if slices.Contains([]string{"", "NONE", unknown}, t.License) {
		return nil
	}
	// A DocumentRef needs another SPDX document, which a tools file cannot name.
	if valid, _ := spdxexp.ValidateLicenses([]string{t.License}); !valid || strings.Contains(t.License, "DocumentRef-") {
		return fmt.Errorf("the license %.200q is not an SPDX expression; write one such as Apache-2.0 or "+
			"\"MIT OR Unlicense\", or LicenseRef-NAME for a licence that spdx.org/licenses does not list", t.License)
	}
	return nil
}

// customLicences returns the identifiers in the tool's licence that SPDX does not list.
func (t tool) customLicences() []string { return customLicence().FindAllString(t.License, -1) }

// otherLicences defines each custom licence of the tools, as SPDX requires.
func (s *Set) otherLicences() []*spdx.OtherLicense {
	var ids []string
	for _, t := range s.tools {
		ids = append(ids, t.customLicences()...)
	}
	slices.Sort(ids)
	var licences []*spdx.OtherLicense
	for _, id := range slices.Compact(ids) {
		licences = append(licences, &spdx.OtherLicense{LicenseIdentifier: id, LicenseName: unknown, ExtractedText: unknown})
	}
	return licences
}
