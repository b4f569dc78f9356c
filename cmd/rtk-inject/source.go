package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/container/store"
	"github.com/rtk-inject/rtk-inject/internal/image/oci"
)

// source is an opened SRC or IMAGE argument.
type source struct {
	store.Store
	images []selected
}

// selected is one of the images that an argument stands for.
type selected struct {
	name    string // its tag, or REPOSITORY:TAG; empty if it has none
	id      string // what selects it: that name, or a digest
	resolve func(context.Context) (store.Image, error)
}

func parseRef(arg string) (store.Ref, error) {
	ref, err := store.ParseRef(arg)
	if err != nil {
		return ref, usageError{err}
	}
	return ref, nil
}

// openSource selects the image that ref names or, in a layout or an archive
// with no name given, all of them. It asks no registry yet.
func openSource(ctx context.Context, a *app, client *store.Client, ref store.Ref) (*source, error) {
	if ref.Location == store.Stdio && isTerminal(a.stdin) {
		return nil, usagef("standard input is a terminal; pipe an archive in, as from `podman save IMAGE`")
	}
	s, err := client.Source(ctx, ref)
	if err != nil {
		return nil, err
	}
	src := &source{Store: s}
	if ref.Kind == store.Registry {
		src.selectRemote(ref)
	} else if err := src.selectLocal(ctx, ref); err != nil {
		s.Close()
		return nil, err
	}
	return src, nil
}

func (s *source) selectRemote(ref store.Ref) {
	id := cmp.Or(ref.Name, name.DefaultTag)
	if ref.Digest != (v1.Hash{}) {
		id = ref.Digest.String()
	} else {
		ref.Name = id
	}
	s.images = []selected{{ref.Name, id, func(ctx context.Context) (store.Image, error) {
		image, err := s.Resolve(ctx, id)
		if ref.Name != "" {
			image.Name = ref.Location + ":" + ref.Name
		}
		return image, err
	}}}
}

func (s *source) selectLocal(ctx context.Context, ref store.Ref) error {
	names, err := s.Names(ctx)
	if err != nil {
		return err
	}
	if ref.Name != "" {
		if names, err = s.match(ctx, names, ref.Name); err != nil {
			return err
		}
	} else if len(names) == 0 {
		return fmt.Errorf("%s holds no image", s.Ref())
	} else if ref.Digest != (v1.Hash{}) {
		names = []string{ref.Digest.String()}
	}
	for _, id := range names {
		image := selected{id, id, func(ctx context.Context) (store.Image, error) {
			image, err := s.Resolve(ctx, id)
			if err == nil && ref.Digest != (v1.Hash{}) && image.ID() != ref.Digest {
				return image, fmt.Errorf("%s is %s, not %s", id, image.ID(), ref.Digest)
			}
			return image, err
		}}
		if _, err := v1.NewHash(id); err == nil {
			image.name = ""
		}
		s.images = append(s.images, image)
	}
	return nil
}

// match finds a name as it is, or else by its tag or full name if that is unique.
func (s *source) match(ctx context.Context, names []string, want string) ([]string, error) {
	wantRepository, wantTag := oci.SplitName(want)
	if _, err := s.Resolve(ctx, want); !errors.Is(err, store.ErrNotFound) {
		return []string{want}, nil
	}
	var matches []string
	for _, candidate := range names {
		image, _ := s.Resolve(ctx, candidate)
		repository, tag := oci.SplitName(cmp.Or(image.Name, candidate))
		if tag == wantTag && (wantRepository == "" || strings.HasSuffix("/"+repository, "/"+wantRepository)) || candidate == want {
			matches = append(matches, candidate)
		}
	}
	if len(matches) != 1 {
		return nil, fmt.Errorf("%s has no single image named %s; name one of: %s", s.Ref(), want, listNames(names))
	}
	return matches, nil
}

func listNames(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// choices lists the selected images, for a message that asks for one.
func (s *source) choices() string {
	var names []string
	for _, image := range s.images {
		names = append(names, cmp.Or(image.name, "@"+image.id))
	}
	return listNames(names)
}
