package container

import (
	"context"
	"errors"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
)

// Drift is what keeps an image from being the twin that Add would make. The zero
// Drift means that it is current.
type Drift struct {
	// Foreign means that it is no twin at all. Nothing else is set then.
	Foreign bool
	// Base means that it was made from another base.
	Base bool
	// Recipe means that it was made with another rtk, or other options, or has
	// since lost a variable or a label that they set.
	Recipe bool
	// Version is that of its rtk, if that is not the Injector's.
	Version string
	// Incomplete means that its layout or archive lacks one of its images.
	Incomplete bool
}

// String gives the causes in words.
func (d Drift) String() string {
	var causes []string
	if d.Foreign {
		causes = append(causes, "rtk-inject did not make it")
	}
	if d.Base {
		causes = append(causes, "the base has moved")
	}
	if d.Version != "" {
		causes = append(causes, "it has rtk "+d.Version)
	} else if d.Recipe {
		causes = append(causes, "an option or a digest of rtk has changed")
	}
	if d.Incomplete {
		causes = append(causes, "one of its images is missing")
	}
	return strings.Join(causes, "; ")
}

// Compare holds the labels of twin against base and the options. It reads no
// layer and needs no rtk.
func (in *Injector) Compare(ctx context.Context, base, twin store.Image) (Drift, error) {
	root, err := in.read(ctx, twin, nil)
	if errors.Is(err, ErrNotImage) {
		return Drift{Foreign: true}, nil
	} else if err != nil {
		return Drift{}, err
	}
	bases := map[v1.Hash]bool{}
	drift := Drift{Recipe: !in.hasRecipe(root, base), Incomplete: len(root.all(roleAbsent)) > 0}
	for _, n := range patchedImages(root) {
		bases[recordedBase(root, Record(*n.record))] = true
		if n.record.Version != in.rtk.Version() {
			drift.Version = n.record.Version
		}
	}
	// Anyone may put our images into an index of their own.
	if len(bases) != 1 || bases[v1.Hash{}] {
		return Drift{Foreign: true}, nil
	} else if bases[base.ID()] || twin.ID() == base.ID() {
		return drift, nil
	}
	// A base that is itself a twin stands for its own base.
	records, _ := in.Inspect(ctx, base)
	drift.Base = len(records) == 0 || !bases[recordedBase(root, records[0])]
	return drift, nil
}

// recordedBase returns the base of root, by the record of an image under it.
func recordedBase(root *node, record Record) v1.Hash {
	if root.role == roleIndex {
		return record.Index
	}
	return record.Base
}
