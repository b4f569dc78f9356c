package container_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rtk-inject/rtk-inject/verify"
)

func TestContainerfileHasThePins(t *testing.T) {
	text, err := os.ReadFile("Containerfile")
	if err != nil {
		t.Fatal(err)
	}
	stage := regexp.MustCompile(`AS download-(\w+)\nARG RTK_URL\nADD \$\{RTK_URL\}/v(\S+)/(\S+) .*\nENV ARCHIVE_SHA256=(\w+) \\\n +BINARY_SHA256=(\w+)\n`)
	var got, want []string
	for _, m := range stage.FindAllStringSubmatch(string(text), -1) {
		got = append(got, strings.Join(m[1:], " "))
	}
	for _, pin := range verify.Pins() {
		if pin.Version == verify.DefaultVersion {
			want = append(want, strings.Join([]string{pin.Arch, pin.Version, pin.Asset, pin.Archive.Encoded(), pin.Binary.Encoded()}, " "))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the Containerfile has\n%s\nand the pins are\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
