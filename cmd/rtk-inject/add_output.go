package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container"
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

func newAddResult(job container.Job, result *container.Result) addResult {
	return addResult{
		Reference: reference(job.To.Ref(), job.Names[0]), Digest: result.Image.Descriptor.Digest.String(),
		Status: result.Status, Platforms: platformNames(result.Platforms),
		Tags:       slices.DeleteFunc(slices.Clone(job.Names), func(name string) bool { return name == "" }),
		BaseDigest: result.Base.ID().String(), Warnings: result.Warnings,
	}
}

func platformNames(platforms []v1.Platform) []string {
	names := []string{}
	for _, p := range platforms {
		names = append(names, cmp.Or(p.String(), "unknown"))
	}
	return names
}

func (c *addCommand) print(w io.Writer, results []addResult) (err error) {
	c.console.flush()
	for _, r := range results {
		if c.json {
			err = printJSON(w, r)
		} else {
			c.console.note("%s %s for %s", r.Status, r.Reference, listNames(r.Platforms))
			_, err = fmt.Fprintf(w, "%s@%s\n", r.Reference, r.Digest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
