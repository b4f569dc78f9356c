package container_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/rtk-inject/rtk-inject/"
	order := []string{"verify", "layer", "container"}
	for i, pkg := range order {
		out, err := exec.Command("go", "list", "-deps", module+pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, forbidden := range append(order[i+1:], "hook", "internal/testkit") {
			if slices.Contains(strings.Fields(string(out)), module+forbidden) {
				t.Errorf("%s imports %s", pkg, forbidden)
			}
		}
	}
}
