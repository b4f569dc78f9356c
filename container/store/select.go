package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rtk-inject/rtk-inject/internal/oci"
	"github.com/rtk-inject/rtk-inject/internal/text"
	"github.com/rtk-inject/rtk-inject/internal/twintag"
)

// Selection is an open store, together with the images in it that a Ref selects.
type Selection struct {
	Store
	Images []Selected // at least one
}

func (s *Selection) origin(v1.Hash) Source { return s.Store }

// Selected is one image of a Selection.
type Selected struct {
	// Name is its tag, or REPOSITORY:TAG. It is empty if the image has none.
	Name string
	// ID is the name or the digest by which the store resolves it.
	ID string
	// Resolve looks the image up. If the Ref has a digest, the image must have it too.
	Resolve func(context.Context) (Image, error)
}

// Select opens a store and selects the image that the Ref names. In a layout or an
// archive, a Ref without a name or digest selects every image. It makes no request
// to a registry. The caller closes the Selection.
func (c *Client) Select(ctx context.Context, ref Ref) (*Selection, error) {
	if _, tag := oci.SplitName(ref.Name); twintag.IsReserved(tag) {
		return nil, fmt.Errorf("%s is not an image: rtk-inject keeps its own records under such tags", ref)
	}
	opened, err := c.Source(ctx, ref)
	if err != nil {
		return nil, err
	}
	s := &Selection{Store: opened}
	if ref.Kind == Registry {
		s.selectRemote(ref)
	} else if err := s.selectLocal(ctx, ref); err != nil {
		opened.Close()
		return nil, err
	}
	return s, nil
}

// One returns the selected image, which may have several names. If more than one
// image is selected, it fails with ErrAmbiguous.
func (s *Selection) One(ctx context.Context) (image Image, err error) {
	for i, selected := range s.Images {
		previous := image
		if image, err = selected.Resolve(ctx); err != nil {
			return Image{}, err
		} else if i > 0 && image.ID() != previous.ID() {
			return Image{}, s.Ambiguous("one image is needed")
		}
	}
	return image, nil
}

// Ambiguous returns an ErrAmbiguous that begins with the given reason why one image
// is needed, and lists the images to choose from.
func (s *Selection) Ambiguous(need string) error {
	var names []string
	for _, image := range s.Images {
		names = append(names, cmp.Or(image.Name, "@"+image.ID))
	}
	return fmt.Errorf("%s, and %s %w; name one of: %s", need, s.Ref(), ErrAmbiguous, text.List(names))
}

func (s *Selection) selectRemote(ref Ref) {
	id := cmp.Or(ref.Name, name.DefaultTag)
	if ref.Digest != (v1.Hash{}) {
		id = ref.Digest.String()
	} else {
		ref.Name = id
	}
	s.Images = []Selected{{ref.Name, id, func(ctx context.Context) (Image, error) {
		image, err := s.Resolve(ctx, id)
		if remote, ok := s.Store.(*repository); ok && errors.Is(err, ErrNotFound) {
			err = remote.ExplainMissing(ctx, id, err)
		}
		if ref.Name != "" {
			image.Name = ref.Location + ":" + ref.Name
		}
		return image, err
	}}}
}

func (s *Selection) selectLocal(ctx context.Context, ref Ref) error {
	names, err := s.Names(ctx)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, twintag.IsReserved)
	if ref.Name != "" {
		if names, err = s.match(ctx, names, ref.Name); err != nil {
			return err
		}
	} else if len(names) == 0 {
		return fmt.Errorf("%w: %s holds no image", ErrNotFound, s.Ref())
	} else if ref.Digest != (v1.Hash{}) {
		names = []string{ref.Digest.String()}
	} else if images := slices.DeleteFunc(slices.Clone(names), oci.IsAttachmentTag); len(images) > 0 {
		names = images
	}
	for _, id := range names {
		image := Selected{id, id, func(ctx context.Context) (Image, error) {
			image, err := s.Resolve(ctx, id)
			if err == nil && ref.Digest != (v1.Hash{}) && image.ID() != ref.Digest {
				return image, fmt.Errorf("%s is %s, not %s", id, image.ID(), ref.Digest)
			}
			return image, err
		}}
		if _, err := v1.NewHash(id); err == nil {
			image.Name = ""
		}
		s.Images = append(s.Images, image)
	}
	return nil
}

// match finds the image with exactly the wanted name. Failing that, it accepts the
// only image whose tag, and repository if one is given, match.
func (s *Selection) match(ctx context.Context, names []string, want string) ([]string, error) {
	if _, err := s.Resolve(ctx, want); !errors.Is(err, ErrNotFound) {
		return []string{want}, nil
	}
	wantRepository, wantTag := oci.SplitName(want)
	var matches []string
	for _, candidate := range names {
		image, _ := s.Resolve(ctx, candidate)
		repository, tag := oci.SplitName(cmp.Or(image.Name, candidate))
		inRepository := wantRepository == "" || strings.HasSuffix("/"+repository, "/"+wantRepository)
		if tag == wantTag && inRepository || candidate == want {
			matches = append(matches, candidate)
		}
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("%s: %w in %s; name one of: %s", want, ErrNotFound, s.Ref(), text.List(names))
	} else if len(matches) > 1 {
		return nil, fmt.Errorf("%s %w images named %s; name one of: %s", s.Ref(), ErrAmbiguous, want, text.List(matches))
	}
	return matches, nil
}
