package layer_test

import (
	"errors"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	kit "github.com/rtk-inject/rtk-inject/internal/testkit"
	"github.com/rtk-inject/rtk-inject/internal/testkit/clitest"
	"github.com/rtk-inject/rtk-inject/layer"
	"github.com/rtk-inject/rtk-inject/verify"
)

func TestBuildGivesTheCommandsLayer(t *testing.T) {
	c, standIn := clitest.New(t), kit.ELF{}.Bytes()
	release := kit.Must(verify.Open(verify.Options{
		Version: kit.StandInVersion, Files: []string{c.Write("rtk", standIn)}, SHA256: []string{kit.Digest(standIn).Hex},
	}))
	rtk := kit.Must(release.Binary(t.Context(), "amd64"))
	open := func(base kit.Content) v1.Image {
		dir := t.TempDir()
		kit.WriteLayout(dir, base)
		return kit.Must(layout.Path(dir).Image(base.Digest))
	}

	for _, isDocker := range []bool{false, true} {
		base := kit.Image{Docker: isDocker, Layers: [][]kit.File{{kit.Symlink("usr/local", "/var/usrlocal")}, {kit.Dir("var").With(0o2775, 0, 50)}}}.Build()
		twin, _ := c.TwinOf(base)
		image := kit.Must(mutate.AppendLayers(open(base), kit.Must(layer.Build(t.Context(), open(base), rtk))))
		clitest.Same(t, "layers", kit.Must(image.Manifest()).Layers, twin.Manifest().Layers)
		clitest.Same(t, "validate", validate.Image(image), nil)
	}

	blocked := kit.Image{Layers: [][]kit.File{{kit.Text("usr", "")}}}.Build()
	if _, err := layer.Build(t.Context(), open(blocked), rtk); !errors.Is(err, layer.ErrBadPath) {
		t.Errorf("a file at /usr gave %v", err)
	}
}
