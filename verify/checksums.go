package verify

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/rtk-inject/rtk-inject/internal/text"
)

// checksum is a digest that the user supplied, with the name of the file that it is
// for, if one was given.
type checksum struct {
	digest digest.Digest
	name   string
	listed bool // it comes from a checksums file
}

const maxChecksumsMiB = 4

// vouched returns the digests that the user supplied in Options.SHA256 and
// Options.ChecksumFiles.
func vouched(opts Options) ([]checksum, error) {
	var sums []checksum
	for _, s := range opts.SHA256 {
		d, ok := parseSHA256(s)
		if !ok {
			return nil, fmt.Errorf("%w: %.80q is not a SHA-256 digest, which is 64 hex digits", ErrOptions, s)
		}
		sums = append(sums, checksum{digest: d})
	}
	for _, file := range opts.ChecksumFiles {
		data, err := text.ReadFile(file, maxChecksumsMiB)
		if err != nil {
			return nil, fmt.Errorf("read checksums: %w", err)
		}
		more, err := parseChecksums(text.Decode(data))
		if err != nil {
			return nil, fmt.Errorf("read checksums %s: %w", file, err)
		}
		sums = append(sums, more...)
	}
	return sums, nil
}

// parseChecksums reads what sha256sum writes, with or without --tag.
func parseChecksums(content string) ([]checksum, error) {
	var sums []checksum
	byName := map[string]digest.Digest{}
	for i, line := range strings.Split(content, "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		hex, name := fields[0], strings.TrimPrefix(strings.Join(fields[1:], " "), "*")
		if hex == "SHA256" {
			name, hex, _ = strings.Cut(strings.TrimPrefix(name, "("), ") = ")
		}
		d, ok := parseSHA256(strings.TrimPrefix(hex, `\`))
		if !ok {
			return nil, fmt.Errorf("line %d: want 64 hex digits and a file name, as sha256sum writes them", i+1)
		}
		if name == "" || name == "-" {
			sums = append(sums, checksum{digest: d, listed: true})
			continue
		}
		if earlier, ok := byName[name]; ok && earlier != d {
			return nil, fmt.Errorf("line %d: %.200s is listed twice, with different digests", i+1, name)
		}
		byName[name] = d
		sums = append(sums, checksum{d, path.Base(strings.ReplaceAll(name, `\`, "/")), true})
	}
	if len(sums) == 0 {
		return nil, errors.New("it lists no digest")
	}
	return sums, nil
}

func parseSHA256(s string) (digest.Digest, bool) {
	hex := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "sha256:")
	d := digest.NewDigestFromEncoded(digest.SHA256, hex)
	return d, d.Validate() == nil
}
