package main

import (
	"cmp"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
	"github.com/rtk-inject/rtk-inject/internal/text"
)

// addResult is a line of --json.
type addResult struct {
	Reference  string           `json:"reference"`
	Digest     string           `json:"digest"`
	Status     container.Status `json:"status"`
	Platforms  []string         `json:"platforms"`
	Tags       []string         `json:"tags"`
	BaseDigest string           `json:"baseDigest"`
	Warnings   []string         `json:"warnings,omitempty"`
}

func newAddResult(r container.Result) addResult {
	tags := []string{}
	for _, target := range r.Targets {
		if target.Name != "" {
			tags = append(tags, target.Name)
		}
	}
	return addResult{
		Reference: r.Reference, Digest: r.Image.Descriptor.Digest.String(), Status: r.Status,
		Platforms: platformNames(r.Platforms), Tags: tags, BaseDigest: r.Base.ID().String(), Warnings: warnings(r.Notices),
	}
}

func platformNames(platforms []v1.Platform) []string {
	names := []string{}
	for _, p := range platforms {
		names = append(names, cmp.Or(p.String(), "unknown"))
	}
	return names
}

func (c *addCommand) print(w io.Writer, results []container.Result) (err error) {
	c.console.flush()
	var scanned int64
	for _, result := range results {
		scanned += result.Scanned
		r := newAddResult(result)
		if c.opts.Verify {
			c.noteVerified(&result)
		}
		for _, warning := range r.Warnings {
			c.console.warn(warning)
		}
		if c.json {
			err = printJSON(w, r)
		} else {
			c.console.note("%s %s for %s", r.Status, r.Reference, text.List(r.Platforms))
			_, err = fmt.Fprintf(w, "%s@%s\n", text.Escape(r.Reference), r.Digest)
		}
		if err != nil {
			return err
		}
	}
	if c.opts.CacheRef == "" {
		c.console.suggestCacheRef(scanned)
	}
	return nil
}

func (a *app) noteVerified(twin *container.Result) {
	base := cmp.Or(twin.Base.Name, twin.Base.ID().String())
	a.console.note("verified the result for %s on %s", base, text.List(platformNames(twin.Platforms)))
}
